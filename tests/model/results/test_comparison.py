"""`wb.compare`, and ranking by a metric."""

import math
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench import errors


def noisy(time, noise=0.002, seed=0, count=25):
    return tuple(time * (1 + noise * np.random.default_rng(seed).standard_normal(count)))


def timing(*args, **named):
    return wb.Timing(noisy(*args, **named), 0, "events", False)


def sweep(times, device="GPU", samples=True, **fixed):
    def trial(n, time):
        config = wb.Config({"N": n, **fixed})
        if time is None:
            return wb.Trial(config, "crashed", "it fell over")
        return wb.Trial(config, "ok", samples=noisy(time, seed=n) * samples, reported_time=time)

    trials = tuple(trial(n, time) for n, time in enumerate(times) if time != 0)
    return wb.Sweep(trials, "k", device, False, "events", "expected")


def single(**settings):
    trial = wb.Trial(wb.Config(settings), "ok", samples=noisy(1 / 3, 0.2))
    return replace(sweep([]), trials=(trial,))


@pytest.mark.parametrize(
    ("time", "noise", "verdict"),
    [
        (1, 0.002, "same"),
        (1.01, 0.002, "same"),
        (1.04, 0.002, "slower"),
        (0.8, 0.002, "faster"),
        (1.04, 0.2, "undecided"),
        (1, 0.2, "undecided"),
        (2, 0.2, "slower"),
    ],
)
def test_two_timings(time, noise, verdict):
    a, b = timing(1, noise), timing(time, noise, seed=1)
    found = wb.compare(a, b)
    assert (found.verdict, found.ratio) == (verdict, pytest.approx(b.median / a.median))
    assert wb.compare(b, a).verdict == {"slower": "faster", "faster": "slower"}.get(
        verdict, verdict
    )
    assert verdict in str(found).lower()


def test_equal_times_are_hardly_ever_called_different():
    pairs = ((timing(1, 0.05, seed), timing(1, 0.05, seed + 500)) for seed in range(500))
    assert {wb.compare(*pair).verdict for pair in pairs} <= {"same", "undecided"}


def test_sweeps_are_compared_config_by_config():
    a = sweep([1, 1, 1, 1, None, None, 1, 0], TILE=16)
    found = wb.compare(a, sweep([1, 1.5, 0.5, None, 1, None, 0, 1]))
    frame = found.to_frame().set_index("N")
    assert frame.verdict.sort_index().tolist() == [
        "same",
        "slower",
        "faster",
        "undecided",
        "undecided",
        "same",
    ]
    assert [each.config.kwargs["N"] for each in found.regressions] == [3, 1]
    assert (found.verdict, frame.reason[3]) == ("slower", "In B, crashed: it fell over")
    assert found.warnings == ("1 config is only in A.", "1 config is only in B.")
    assert [config.kwargs["N"] for config in found.missing] == [6]
    assert "\nfailed in B " in str(found)
    assert wb.compare(a, a).counts["same"] == 7
    assert wb.compare(a, sweep([1.5]), margin=0.6).verdict == "same"


def test_with_no_samples_only_large_differences_count():
    a, b = (sweep(times, samples=False) for times in ([1, 1, 1], [1.3, 1.05, 1]))
    found = wb.compare(a, b)
    assert [each.verdict for each in found.differences] == ["slower", "undecided", "same"]
    assert "noise is taken to be 10%" in found.warnings[0]
    assert wb.compare(a, b, noise=0).counts["slower"] == 2


def test_the_portability_table_and_the_compromise():
    times = {"X": [1, 4, 1.5, 1.1], "Y": [6, 2, 3.2, 2.2], "Z": [3, 9, 4.5, None]}
    table = wb.compare(*(sweep(each, name) for name, each in times.items())).portability
    assert table.slowdowns == ((1, 3, 1), (4, 1, 3), (1, 3, 1))
    assert (table.compromise, table.compromise_slowdowns) == (wb.Config({"N": 2}), (1.5, 1.6, 1.5))
    assert table.to_frame().loc["best of X", "Y"] == 3
    apart = wb.compare(sweep([1, None], "X"), sweep([None, 1], "Y")).portability
    assert (apart.compromise, math.isnan(apart.slowdowns[0][1])) == (None, True)


def test_the_a100s_winner_on_the_a4000(shared):
    a, b = (wb.load(shared / "sweeps" / f"kt_convolution_{n}.json.gz") for n in ("A100", "A4000"))
    assert wb.compare(a, b).portability.slowdowns[0][1] == pytest.approx(1.66, abs=0.005)


def test_what_cannot_be_compared_is_refused():
    emulated = wb.Timing((1.0,), 0, "clock", True)
    for subjects, options, message in (
        ((timing(1), sweep([1])), {}, "two profiles, timelines"),
        (("a.json", "b.json"), {}, "wb.load"),
        ((timing(1), emulated), {}, "emulation"),
        ((sweep([1, 0]), sweep([0, 1])), {}, "no config in common"),
        ((timing(1), timing(1)), {"margin": 5}, "0.05 is for 5%"),
        ((timing(1), timing(1)), {"names": ["one"]}, "list of 2"),
        ((timing(1), timing(1)), {"names": 2}, "list of 2"),
        ((sweep([1]), sweep([1])), {"names": ["x", "x"]}, "different names"),
        ((single(TILE=8), single(BLOCK=8)), {}, "no config in common"),
    ):
        with pytest.raises((errors.ArgumentTypeError, errors.ArgumentValueError), match=message):
            wb.compare(*subjects, **options)


def test_a_metric_can_be_the_objective():
    def trial(n, status, **metrics):
        return wb.Trial(wb.Config({"N": n}), status, reported_time=n + 1.0, metrics=metrics)

    trials = [trial(n, "ok", energy=abs(n - 3) - 1, **{"GB/s": 10 * (n % 5)}) for n in range(6)]
    trials += [trial(6, "wrong", energy=-9, **{"GB/s": 99}), trial(7, "ok", energy="n/a")]
    made = wb.Sweep(tuple(trials), "k", "GPU", False, "events", "unknown")
    rankings = (("time",), ("energy",), ("GB/s",), ("GB/s", False), ("energy", True))
    assert [made.ranked_by(*each).best.config.kwargs["N"] for each in rankings] == [0, 3, 4, 0, 0]
    ranked = made.ranked_by("GB/s")
    assert "Highest GB/s of 8 configs: N=4, at 40." in repr(ranked)
    assert wb.simulate(ranked, budget=8).best is ranked.best
    for each in (ranked, made.ranked_by("energy")):
        for kind in ("ranking", "importance", "effects", "progress", "metrics"):
            assert wb.plot(each, kind).axes
    with pytest.raises(errors.UnknownNameError, match="Did you mean 'energy'"):
        made.ranked_by("Energy")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"warnings": ("It was cut.",)}, "B: It was cut."),
        ({"method": "cold"}, "A: events. B: cold."),
        ({"trials": sweep([1]).trials * 2}, "B repeats configs"),
        ({"trials": sweep([None]).trials}, "No config has a time in both"),
        ({"objective": "energy"}, "Times are compared, and not energy"),
    ],
)
def test_what_casts_doubt_on_a_verdict_is_said(changes, words):
    (warning,) = wb.compare(sweep([1]), replace(sweep([1]), **changes)).warnings
    assert words in warning


def test_an_unknown_device_may_be_the_same_or_another():
    a, b = sweep([1, 2], "unknown device"), sweep([2, 1], "unknown device")
    alike = wb.compare(sweep([1, 2]), a)
    assert (alike.warnings, "compromise" in str(alike)) == ((), False)
    assert "compromise" in str(wb.compare(a, b))


def test_a_sweep_matches_its_own_exports(tmp_path):
    made = single(SHAPE=(16, 16), F=3 * 0.0001)
    for name, verdict in (("a.t4.json", "same"), ("a.csv", "undecided")):
        wb.save(made, tmp_path / name)
        assert wb.compare(made, wb.load(tmp_path / name)).verdict == verdict
    assert wb.compare(made, single(SHAPE=(16, 16), F=0.0003)).verdict == "same"
    both = replace(made, trials=made.trials + single(SHAPE=(16, 16), F=0.5).trials)
    assert "0.0003\n" in str(wb.compare(both, both))


def test_a_pruned_trial_gets_the_assumed_noise_and_that_is_said():
    def pruned(time):
        made = sweep([time])
        return replace(made, trials=(replace(made.trials[0], status="pruned"),))

    assert wb.compare(sweep([1.0]), sweep([1.06])).verdict == "slower"
    comparison = wb.compare(pruned(1.0), pruned(1.06))
    assert comparison.verdict == "undecided"
    assert any("noise is taken to be 10%" in each for each in comparison.warnings)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "same"), (0.18, "undecided"), (0.4, "slower")])
def test_a_shift_within_the_timers_error_is_no_change(shift, verdict):
    def pair(shift):
        times = np.linspace(1.2e-6, 1.5e-6, 40) + shift * 1e-6
        return timing(times[0]), sweep(times[:3]), sweep(times)

    for a, b in zip(pair(0), pair(shift), strict=True):
        assert wb.compare(a, b).verdict == wb.compare(a, b).overall == verdict
        assert wb.compare(b, a).verdict == verdict.replace("slower", "faster")


def test_a_sweep_that_ended_early_still_has_as_a_frame():
    whole = sweep([1, 2])
    loaded = wb.load(replace(whole, ended_early=True).to_frame())
    assert (wb.compare(whole, loaded).ended_early, loaded.metrics) == (("B",), ())
    assert not wb.load(whole.to_frame()).ended_early
