"""The rules for stopping, dropping and tying, on seeded made-up times."""

import random

import pytest

import workbench as wb
from workbench.devices.interfaces.timer import Conditions
from workbench.model.results.sweep import Sweep, Trial, as_finalist
from workbench.timing import sampling, stopping_rule
from workbench.tuning.sweep.pruning_and_finals import PruningThresholds, race

GPU = PruningThresholds.of(emulated=False)


def finals(true_times, seed, noise, drift=0.0):
    """Samples have noise and a few outliers, and the whole device speeds up as it warms."""
    rng, taken = random.Random(seed), 0

    def sample(true):
        nonlocal taken
        taken += 1
        outlier = 3 if rng.random() < 0.03 else 1
        return true * rng.lognormvariate(0, noise) * outlier * (1 + drift * 0.99**taken)

    samples = race([lambda t=t: sample(t) for t in true_times], GPU, len(true_times))
    trials = (
        as_finalist(Trial(wb.Config({"N": n}), "ok"), tuple(each)) for n, each in enumerate(samples)
    )
    sweep = Sweep(tuple(trials), "k", "a device", False, "made up", "expected")
    return [trial.config.kwargs["N"] for trial in sweep.ties]


@pytest.mark.parametrize("drift", [0, 0.2])
def test_twins_tie_in_any_order_and_one_3_percent_slower_does_not(drift):
    right = 0
    for seed in range(40):
        slow = seed % 9
        ties = finals([1.03e-4 if n == slow else 1e-4 for n in range(9)], seed, 0.005, drift)
        right += set(ties) == set(range(9)) - {slow}
    assert right >= 39


def test_one_20_percent_slower_never_wins_even_in_much_noise():
    for seed in range(40):
        assert finals([1.2e-4, 1e-4], seed, noise=0.1, drift=0.5)[0] == 1


def test_only_a_clear_and_costly_loser_is_dropped():
    assert GPU.lost([2e-3, 2e-3], best=1e-3)
    assert not GPU.lost([2e-3], best=1e-3)
    assert not GPU.lost([2e-3, 1.1e-3], best=1e-3)
    assert not GPU.lost([2e-5, 2e-5], best=1e-5)


def test_clear_losers_are_pruned_unless_that_is_turned_off(device, xp):
    source = """__global__ void k(volatile int* y) {
        for (int i = 0; i < STEPS; ++i) *y = *y + 1;
        *y = 1;
    }"""
    steps = 4_000_000 if device.emulated else 5_000
    kernel = wb.kernel(source, defines={"STEPS": steps // 10})
    cmd = wb.launch(kernel, 1, [xp.zeros(1, "i4")], block_dim=1, record_cmd=True)
    space = wb.Space(STEPS=[1, steps])
    sweep = wb.tune(cmd, space, isolate=False)
    best, loser = sweep.trials
    assert (best.status, best.finalist, loser.status, loser.finalist) == (
        "ok",
        True,
        "pruned",
        False,
    )
    assert "times as long as the best" in loser.reason
    assert sweep.gain > 3
    assert "times as fast as the starting config" in repr(sweep)
    assert best.compile_time > 0
    assert (best.registers is None, best.spills is None) == (device.emulated, device.emulated)
    assert wb.tune(cmd, space, isolate=False, prune=False).trials[1].status == "ok"


def taken(noise):
    rng, samples = random.Random(0), []
    while not stopping_rule.enough(samples, elapsed=0):
        samples.append(1e-4 * rng.lognormvariate(0, noise))
    return samples


def test_noisier_work_gets_more_samples_and_a_warning_if_they_do_not_help():
    quiet, noisy, hopeless = taken(0.001), taken(0.03), taken(0.5)
    assert len(quiet) == stopping_rule.ENOUGH_SAMPLES
    assert len(quiet) < len(noisy) < len(hopeless) == stopping_rule.MAX_SAMPLES
    assert stopping_rule.sample_warnings(quiet) == stopping_rule.sample_warnings(noisy) == []
    assert "noisy" in stopping_rule.sample_warnings(hopeless)[-1]


def test_drift_and_a_moving_clock_are_reported():
    assert (
        "10% longer"
        in stopping_rule.sample_warnings([1e-4] * 10 + [1.05e-4] * 10 + [1.1e-4] * 10)[0]
    )
    assert sampling.condition_warnings([Conditions(1.98e9), Conditions(1.97e9)]) == []
    hot, moved = sampling.condition_warnings(
        [Conditions(1.98e9, ("hot",)), Conditions(1.4e9, ("hot",))]
    )
    assert hot == "hot"
    assert "between 1,400 and 1,980 MHz" in moved
