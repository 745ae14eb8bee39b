"""A sweep as CSV, T4, Triton configs and a report."""

import csv
import gzip
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

import workbench as wb
from workbench import errors

HOSTILE = '=HYPERLINK("x")\n<script>alert(1)</script>'
SWEEP = wb.Sweep(
    (
        wb.Trial(wb.Config({"N": -1, "T": "+a"}, num_warps=8), "ok", samples=(2e-3, 1e-3, 3e-3)),
        wb.Trial(
            wb.Config({"N": 2, "T": "'é,"}, num_warps=4), "ok", samples=(5e-4,), metrics={"@x": 1.5}
        ),
        wb.Trial(wb.Config({"N": 3, "T": "-"}, num_warps=4), "wrong", HOSTILE),
    ),
    HOSTILE,
    "GPU",
    False,
    "events",
    "expected",
)


@pytest.mark.parametrize("emulated", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.t4.json", "a.csv.gz", "a.t4.json.GZ"])
def test_it_loads_again(tmp_path, name, emulated):
    wb.save(replace(SWEEP, emulated=emulated), tmp_path / name)
    loaded = wb.load(tmp_path / name)
    for field in ("config", "status", "reason"):
        assert [getattr(t, field) for t in loaded.trials] == [
            getattr(t, field) for t in SWEEP.trials
        ]
    assert [t.time for t in loaded.trials[:2]] == pytest.approx([2e-3, 5e-4])
    assert (loaded.best.metrics["@x"], loaded.emulated) == (1.5, emulated)


def test_no_cell_is_a_formula_and_numbers_stay_numbers(tmp_path):
    wb.save(SWEEP, tmp_path / "a.CSV")
    with (tmp_path / "a.CSV").open(encoding="utf-8-sig", newline="") as file:
        head, first, second, third = csv.reader(file)
    assert head == ["N", "T", "num_warps", "status", "time (ms)", "reason", "'@x"]
    assert (first[:2], second[1], third[4:6]) == (["-1", "'+a"], "''é,", ["", "'" + HOSTILE])


def test_t4_has_the_formats_own_words(tmp_path):
    wb.save(SWEEP, tmp_path / "a.json", format="t4")
    first, _, failed = json.loads((tmp_path / "a.json").read_text())["results"]
    assert (first["invalidity"], first["times"]["runtimes"]) == ("correct", [2, 1, 3])
    assert (failed["invalidity"], failed["correctness"]) == ("correctness", 0)


def test_triton_configs_are_python_with_the_best_first(tmp_path):
    names = {"triton": SimpleNamespace(Config=wb.Config)}
    assert eval(SWEEP.triton_configs(), names) == [SWEEP.trials[n].config for n in (1, 0)]
    assert len(eval(SWEEP.triton_configs(top=1), names)) == 1
    wb.save(SWEEP, tmp_path / "best.py")
    assert SWEEP.triton_configs() in (tmp_path / "best.py").read_text(encoding="utf-8")
    with pytest.raises(errors.ArgumentValueError, match="none to list"):
        replace(SWEEP, trials=SWEEP.trials[2:]).triton_configs()


@pytest.mark.parametrize("subject", [SWEEP, wb.compare(SWEEP, SWEEP)], ids=["sweep", "comparison"])
def test_a_report_needs_nothing_else_and_keeps_text_as_text(tmp_path, subject):
    bs4 = pytest.importorskip("bs4")
    wb.save(subject, tmp_path / "r.html")
    page = bs4.BeautifulSoup((tmp_path / "r.html").read_bytes(), "html.parser")
    assert not page.select("script, link, [href], [src]:not([src^='data:']), [role=alert]")
    assert HOSTILE in page.body.get_text()
    assert page.select("svg")


def test_a_format_that_does_not_fit_is_refused_and_nothing_is_written(tmp_path):
    for subject, name, kind, message in (
        (SWEEP, "a", "xlsx", "format must be one of"),
        (wb.compare(SWEEP, SWEEP), "a.csv", None, "only as a report"),
        (replace(SWEEP, checked_against="unknown"), "a.json", None, "End the name in .csv"),
    ):
        with pytest.raises(errors.ArgumentValueError, match=message):
            wb.save(subject, tmp_path / name, kind)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "a.t4.json", "a.jsonl"])
def test_a_name_that_ends_in_gz_is_gzipped(tmp_path, name):
    sweep = replace(SWEEP, trials=SWEEP.trials[:1])
    for each in (name, f"{name}.gz"):
        wb.save(sweep, tmp_path / each)
    assert gzip.decompress((tmp_path / f"{name}.gz").read_bytes()) == (tmp_path / name).read_bytes()


def test_t4_keeps_a_spread(tmp_path):
    trial = wb.Trial(wb.Config({"N": 1}), "ok", reported_time=2e-3, spread=(1e-3, 4e-3))
    wb.save(replace(SWEEP, trials=(trial,)), tmp_path / "a.t4.json")
    assert wb.load(tmp_path / "a.t4.json").best.spread == pytest.approx(trial.spread)


def test_triton_configs_say_what_they_are_best_by():
    assert "on GPU, by @x" in SWEEP.ranked_by("@x").triton_configs()


def test_text_stays_text_and_only_what_needs_it_is_guarded(tmp_path):
    guarded = ["true", "1e3", "1.0", "3-4", "1/2", "007", "12:30", "5%", "MAR1", "(5)", "1'000"]
    guarded += ["inf", "none", "#N/A", "", " x", "'1"]
    plain = ["float4", "16x16", "e4m3", "T4", "(1, 2)", 1, 1.5, True]
    trials = (
        wb.Trial(wb.Config({"T": each}), "ok", reported_time=1.0, metrics={"m": each})
        for each in guarded + plain
    )
    wb.save(replace(SWEEP, trials=tuple(trials)), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [row[0] for row in csv.reader(file)][1:]
    assert written == [f"'{each}" for each in guarded] + list(map(str, plain))
    loaded = [(t.config.kwargs["T"], t.metrics["m"]) for t in wb.load(tmp_path / "a.csv").trials]
    assert repr(loaded) == repr([(each, each) for each in guarded + plain])
