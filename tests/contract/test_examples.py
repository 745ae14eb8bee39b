"""The tour, the docs' examples and the docstrings run as they are written."""

import doctest
import importlib
import json
import re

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
    assert text.count("application/vnd.jupyter.widget-view+json") == 5
    assert ("emulation time" in text) == device.emulated
    for expected in ("Fastest of 7 configs", "[301, 301", "RELAXED allows it", "float64"):
        assert expected in text


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_docs_examples_run(device, page, monkeypatch, tmp_path):
    """Each page goes on from the README's example. They check themselves with assert."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in dict.fromkeys(examples(PAGES[0]) + examples(page)):
        exec(compile(example, page.name, "exec"), names)
    assert names["cmd"].device is device


@pytest.mark.parametrize(
    "module", ["model.config", "model.occupancy", "kernels.registration", "tuning.space"]
)
def test_docstring_examples(device, module):
    results = doctest.testmod(importlib.import_module("workbench." + module))
    assert (results.failed, results.attempted > 0) == (0, True)
