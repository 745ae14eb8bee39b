"""Headlines agree with the tables under them."""

from dataclasses import replace

import pytest

import workbench as wb
from workbench.model.display import report_text


def sweep_of(times, **more):
    def trial(number, time):
        if time is None:
            return wb.Trial(wb.Config({"N": number}), "crashed", f"Config {number} fell over.")
        samples = tuple(time * 1e-3 * (1 + step / 1000) for step in range(-3, 4))
        return wb.Trial(wb.Config({"N": number}), "ok", samples=samples)

    return wb.Sweep(
        tuple(map(trial, range(len(times)), times)), "k", "A GPU", False, "", "", **more
    )


@pytest.mark.parametrize(
    ("times", "headline"),
    [
        ([0.5] * 9 + [3], "B is faster in 9 of 10 configs, and slower in 1."),
        ([2] * 9 + [0.3], "B is slower in 9 of 10 configs, and faster in 1."),
        ([0.5] * 9 + [None], "B is faster in 9 of 10 configs, and slower in none. It fails in 1 "),
        ([1] * 8 + [None] * 2, "B fails in 2 of 10 configs, which ran in A."),
        ([1] * 10, "B is the same in all 10 configs."),
    ],
)
def test_a_comparison_leads_with_what_most_configs_did(times, headline):
    assert headline in str(wb.compare(sweep_of([1] * 10), sweep_of(times)))


def test_reports_and_text_list_rows_of_each_kind_that_is_counted():
    b = sweep_of([None] * 250 + [0.5] * 300 + [4] * 3)
    comparison = wb.compare(sweep_of([1] * 553), b)
    page = report_text(comparison)
    rows = [page.count(f">{kind}</span>") for kind in ("failed in B", "faster", "slower")]
    assert rows == [200, 200, 3]
    assert "first 200 of 250 failed in B and of 300 faster" in page
    assert ">In B, crashed: Config 0 fell over.<" in page
    assert {line.split()[0] for line in str(comparison).splitlines()} >= {
        "failed",
        "faster",
        "slower",
    }
    assert (
        "Config 0 fell over" in report_text(b),
        "Config 0 fell over" in str(b),
    ) == (True, True)
    assert repr(b).splitlines()[1].endswith("250 failed.")


def test_a_stopped_sweep_claims_no_gain_from_the_starts_first_timing():
    sweep = sweep_of([1, 1.001, 2], ended_early=True)
    cold = replace(sweep.trials[2], config=sweep.trials[1].config)
    tied = replace(sweep, start=cold)
    assert (sweep.trials[1] in tied.ties, tied.gain) == (True, pytest.approx(1.001))
    assert "not significantly faster" in repr(tied)
    unlisted = replace(sweep, start=replace(cold, config=wb.Config()))
    assert (unlisted.gain, "starting config" in repr(unlisted)) == (None, False)


def test_a_file_that_names_no_kernel_is_known_by_its_own_name(tmp_path):
    for name in ("before.csv", "after.csv"):
        (tmp_path / name).write_text("N,time_us\n1,5\n2,4\n")
    before, after = wb.load(tmp_path / "before.csv"), wb.load(tmp_path / "after.csv")
    comparison = wb.compare(before, after)
    assert (repr(before).splitlines()[0], comparison.names) == (
        "Sweep of before.csv",
        ("before.csv", "after.csv"),
    )
    assert "unknown kernel" not in report_text(before) + report_text(comparison)
