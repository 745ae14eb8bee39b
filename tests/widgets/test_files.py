"""Save and Export."""

import io

import pandas as pd
import pytest
from sources import factor

import workbench as wb


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_launch_is_saved_and_a_file_is_replaced_only_when_asked(use, cmd, tmp_path):
    (path := tmp_path / "saxpy.wbl").write_text("mine")
    user = use(cmd)
    user.type("a", "7")
    user.press("Save")
    user.press("Save file")
    assert (path.read_text(), "already a file" in user.text) == ("mine", True)
    user.press("Replace")
    assert f"Saved as {path}" in user.text
    (loaded := wb.load(path)).launch()
    assert factor(loaded) == 7
    for name, message in (("k.cubin", "promises a .cubin"), ("absent/k.wbl", "absent")):
        user.type("file", name)
        user.press("Save file")
        assert (message in user.errors, "Saved as" in user.text) == (True, False)


def test_with_the_sweep_in_view_that_is_what_is_saved(use, cmd):
    user = use(cmd, wb.Space(num_warps=[1, 2]))
    user.press("Tune")
    user.press("Save")
    user.press("Save file")
    assert len(wb.load(user.control("file")["value"]).trials) == 2
    user.type("file", "launch.wbl")
    user.press("Save file")
    assert wb.load("launch.wbl").args["n"] == 1000
    user.press("Export")
    user.press("T4 results")
    assert b'"results"' in user.downloads.popitem()[1]


@pytest.mark.cpu
def test_every_result_is_saved_and_exported(use, cmd, tmp_path):
    with wb.record() as log, wb.capture() as graph:
        cmd.launch()
    timing, sweep = wb.measure(cmd), wb.tune(cmd, wb.Space(num_warps=[1, 2]), progress=False)
    comparison = wb.compare(sweep, sweep)
    results = [cmd, graph, log, timing, sweep, comparison, wb.check(cmd), wb.trace(cmd)]
    for number, result in enumerate([*results, comparison.portability, cmd.packet]):
        user = use(result)
        user.press("Save")
        user.type("file", name := f"{number}-{user.control('file')['value']}")
        user.press("Save file")
        assert (tmp_path / name).stat().st_size > 100, user.errors
        user.press("Export")
        user.press("Web page")
        page = user.downloads.popitem()[1].decode()
        assert (page.startswith("<!doctype html>"), "<button" in page) == (True, False)
        if result is not timing:
            user.press("Export")
            user.press("Table, as CSV")
            assert len(pd.read_csv(io.BytesIO(user.downloads.popitem()[1]))) == len(
                result.to_frame()
            )


def test_the_plot_on_show_is_exported_or_the_lack_of_one_is_named(use, cmd):
    user = use(cmd)
    user.press("Export")
    user.press("Plot, as PNG")
    assert user.downloads["saxpy.png"].startswith(b"\x89PNG")
    user.press("Code")
    user.press("Export")
    user.press("Plot, as PNG")
    assert "No plot is on show" in user.errors


def test_users_text_stays_text_in_a_name_and_in_a_spreadsheet(use):
    trials = (wb.Trial(wb.Config({"A": "=1+1"}), "ok", samples=(1.0,)),)
    sweep = wb.Sweep(trials, "../../k<b>", "A GPU", False, "", "")
    other = wb.Sweep((*trials, wb.Trial(wb.Config({"A": 2}), "wrong")), "k", "A GPU", False, "", "")
    for result in (sweep, wb.compare(other, other)):
        user = use(result)
        user.press("Export")
        user.press("Table, as CSV")
        ((name, data),) = user.downloads.items()
        assert (set(name) & set("/<>"), b"'=1+1" in data) == (set(), True)
