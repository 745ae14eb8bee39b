"""The tour, the docs' examples and the docstrings run as they are written."""

import doctest
import importlib
import json
import re
import runpy

import pytest
from sources import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def test_the_tour_runs_top_to_bottom(device, monkeypatch, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("WORKBENCH_DEVICE", device.name)
    notebook = nbformat.read(ROOT / "notebooks" / "00-tour.ipynb", as_version=4)
    # Where the CPU device's compiler is missing, the cell that asks for it prints that error.
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    text = json.dumps(outputs)
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert text.count("application/vnd.jupyter.widget-view+json") == 7
    assert ("emulation time" in text) == device.emulated
    for expected in ("Fastest of 7 configs", "[301, 301", "RELAXED allows it", "float64"):
        assert expected in text


def test_what_a_kernel_prints_is_in_its_own_cell(device, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("WORKBENCH_DEVICE", device.name)
    # Under pytest, ipykernel would leave the process's own output alone.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    source = r'__global__ void k() { printf("thread %d\n", threadIdx.x); }'
    texts = f"import workbench as wb; k = wb.kernel({source!r})", "k[1](block_dim=2)", "pass"
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, texts)))
    nbclient.execute(notebook, timeout=120)
    printed = ["".join(each.text for each in cell.outputs) for cell in notebook.cells]
    assert printed == ["", "thread 0\nthread 1\n", ""]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_docs_examples_run(device, page, monkeypatch, tmp_path):
    """Each page's examples run in order, with no other page's, and check themselves with assert."""
    monkeypatch.chdir(tmp_path)
    if page.stem in ("triton", "warp"):
        pytest.importorskip(page.stem)
    if page.stem == "debugging":
        pytest.importorskip("ziglang")
    # Triton and Warp read a kernel's source from its file.
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text("\n".join(examples(page)), "utf-8")
    names = runpy.run_path(str(script))
    assert names["wb"].get_device() is device


@pytest.mark.parametrize(
    "module",
    [
        "model.launch.config",
        "model.launch.occupancy",
        "runtime.registration",
        "tuning.search.space",
    ],
)
def test_docstring_examples(device, module):
    results = doctest.testmod(importlib.import_module("workbench." + module))
    assert (results.failed, results.attempted > 0) == (0, True)


def test_a_notebooks_own_kernel_lambdas_and_hooks_reach_the_worker(device, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        f"import workbench as wb; xp = wb.set_device({device.name!r}).xp",
        'k = wb.kernel("__global__ void k(int* y) { y[threadIdx.x * 1ll * STEP] += 1; }")',
        "level = 5\ndef clear(y): wb.fill(y, level)\ndef hook(meta): clear(meta['y'])",
        "y, start = xp.zeros(32, 'i4'), wb.Config({'STEP': 1}, pre_hook=hook)",
        "cmd = k[lambda m: 1](y, block_dim=lambda m: len(y), config=start, record_cmd=True)",
        "sweep = wb.tune(cmd, wb.Space(STEP=[2**40, 1]), expected={'y': y + 6})",
        "assert [t.status for t in sweep.trials] == ['crashed', 'ok']",
        "cmd.launch(); print(int(y.sum()))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    assert notebook.cells[-1].outputs[0].text == "192\n"
