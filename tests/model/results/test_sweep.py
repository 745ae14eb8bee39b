import pytest

import workbench as wb


def sweep_of(*samples):
    trials = tuple(wb.Trial(wb.Config({"A": n}), "ok", samples=s) for n, s in enumerate(samples))
    return wb.Sweep(trials, "k", "a GPU", False, "made up for a test", "expected")


def test_ties_are_those_that_noise_cannot_tell_apart():
    sweep = sweep_of((1.2,) * 5, (1.0,) * 5, (1.01,) * 5, (0.9, 1.1, 1.3, 1.3, 1.4))
    assert [trial.config.kwargs["A"] for trial in sweep.ties] == [1, 2, 3]
    assert "A=1, at 1.00 s.\n2 other configs are tied for fastest." in repr(sweep)
    assert sweep.to_frame().tie.tolist() == [False, True, True, True]


def test_an_empty_sweep_has_no_winner():
    assert (sweep_of().best, len(sweep_of().to_frame())) == (None, 0)


GAINS = "GFLOP/s,GFLOPS/W,Elem/s,BWUtil (%),TOPS,gbs,items per second,tokensPerSec,GB_per_s,speedup"
COSTS = "ms_per_iter,cycles_per_item,J/GFLOP,energy_per_flop,coefficient,GB/s std,power (J/s),loops"


@pytest.mark.parametrize("name", f"{GAINS},{COSTS}".split(","))
def test_a_metrics_name_says_which_way_is_better(name):
    trial = wb.Trial(wb.Config(), "ok", reported_time=1.0, metrics={name: 1})
    sweep = wb.Sweep((trial,), "k", "GPU", False, "events", "unknown")
    assert sweep.ranked_by(name).maximize == (name in GAINS.split(","))


def test_the_verdict_of_no_trials_and_of_a_float_setting():
    trial = wb.Trial(wb.Config({"F": 3 * 0.0001}), "ok", reported_time=1.0)
    empty, one = (wb.Sweep(each, "k", "GPU", False, "", "unknown") for each in ((), (trial,)))
    assert "There are no trials." in repr(empty)
    assert "F=0.0003, at" in repr(one)
