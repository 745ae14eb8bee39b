"""A search that starts from other sweeps."""

import pytest

import workbench as wb
from workbench import errors


def recorded(best, **fixed):
    configs = wb.Space(A=range(20), B=range(20), C=range(5), **fixed)
    trials = (
        wb.Trial(x, "ok", samples=(1 + 0.1 * sum(abs(x.kwargs[n] - best[n]) for n in best),))
        for x in configs
    )
    return wb.Sweep(tuple(trials), "kernel", "GPU", False, "events", "expected")


@pytest.mark.parametrize("seed", range(3))
def test_a_near_optimum_of_another_gpu_leads_to_this_ones(seed):
    here, there = recorded({"A": 4, "B": 15, "C": 2}), recorded({"A": 5, "B": 15, "C": 2}, D=[1])
    guided = wb.simulate(here, 16, seed, prior=there)
    assert guided.trials[0].config.kwargs == {"A": 5, "B": 15, "C": 2}
    assert guided.best.time <= 1.1


def test_a_prior_that_cannot_help_is_refused(cmd):
    other, space = recorded({"A": 1}), wb.Space(num_warps=[1, 2])
    for options, words in (
        ({"prior": other}, "needs budget="),
        ({"prior": other, "budget": 1}, "no config in common"),
        ({"prior": "old.jsonl", "budget": 1}, "wb.load"),
    ):
        with pytest.raises(errors.WorkbenchError, match=words):
            wb.tune(cmd, space, **options)
