"""A comparison weighs its configs together."""

import numpy as np
import pytest

import workbench as wb


def run(rng, times, between, within=None):
    """`between` is each config's noise from run to run, and `within` that of its samples."""
    trials = []
    for n, time in enumerate(times * np.exp(rng.normal(0, between, len(times)))):
        if within is None:
            facts = {"reported_time": float(time)}
        else:
            facts = {"samples": tuple(time * np.exp(rng.normal(0, within, 7)))}
        trials.append(wb.Trial(wb.Config({"N": n}), "ok", **facts))
    return wb.Sweep(tuple(trials), "k", "GPU", False, "events", "expected")


def comparisons(rounds, factors, between, within=None):
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        times = rng.uniform(1, 10, len(factors))
        yield wb.compare(
            *(run(rng, times * each, between, within) for each in (1, np.array(factors)))
        )


NOISES = [(0.002, None), (0.05, None), (0, 0.002), (0, 0.08), (0.02, 0.002)]


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("configs", [30, 120])
def test_two_runs_of_the_same_code_pass(configs, noise):
    found = [each.verdict for each in comparisons(20, [1] * configs, *noise)]
    assert set(found) <= {"same", "undecided"}


@pytest.mark.parametrize("noise", NOISES)
def test_all_configs_slower_by_a_tenth_are_a_regression(noise):
    for each in comparisons(5, [1.1] * 120, *noise):
        assert (each.verdict, each.overall, len(each.regressions) > 90) == (
            "slower",
            "slower",
            True,
        )
        assert each.interval == pytest.approx((1.1, 1.1), abs=0.035)
        assert wb.compare(*each.subjects[::-1]).verdict == "faster"


@pytest.mark.parametrize(
    ("factors", "overall"),
    [
        ([1.1] * 4, "slower"),
        ([1.1] * 9, "slower"),
        ([1.1] * 3000, "slower"),
        ([1.1] * 119 + [0.001], "slower"),
        ([1.1] * 60 + [1] * 60, "slower"),
        ([1.01] * 120, "same"),
        ([1.05], "undecided"),
    ],
)
def test_with_no_samples(factors, overall):
    (found,) = comparisons(1, factors, 0.002)
    assert (found.overall, bool(found.regressions)) == (overall, overall == "slower")


@pytest.mark.parametrize(
    ("factors", "between", "slower"),
    [([1.05] + [1] * 119, 0.002, 1), ([1.4] + [1] * 119, 0.04, 1), ([1.1, 0.9] * 60, 0.002, 60)],
)
def test_the_others_do_not_hide_a_config_that_is_slower(factors, between, slower):
    for each in comparisons(5, factors, between, 0.002):
        assert len(each.regressions) == slower
