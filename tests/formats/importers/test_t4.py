"""T4 results."""

import pytest
from formats.importers.documents import RICH, result, t4

import workbench as wb
from workbench import errors


def test_t4_keeps_samples_metrics_and_our_extras(file):
    pruned = result(2, 9.0, status="pruned", reason="It lost.")
    sweep = wb.load(file(t4(RICH, pruned, kernel_name="k", device_name="G", emulated=True)))
    first, second = sweep.trials
    assert (sweep.kernel_name, sweep.device_name, sweep.emulated) == ("k", "G", True)
    assert (first.time, first.samples, first.compile_time) == (2e-3, (1e-3, 2e-3, 4e-3), 0.5)
    assert first.metrics == {"power (W)": 70, "framework_time (s)": 0.02}
    assert (second.status, second.reason, second.time) == ("pruned", "It lost.", 9 * 1e-3)


@pytest.mark.parametrize(
    ("failed", "status", "reason"),
    [
        (result(1, 0, "compile"), "compile_error", "compile"),
        (result(1, 0.1, "correctness"), "wrong", "wrong"),
        (result(1, 0.1, "runtime", status="ok"), "crashed", "runtime"),
        (result(1, "RuntimeFailedConfig", "runtime"), "invalid", "refused"),
        (result(1, 0.1, "odd"), "invalid", "odd"),
        (result(1, 0, status="pruned"), "invalid", "in place of a time"),
        (result(1, None, "constraints", status="timeout", reason="Slow."), "timeout", "Slow."),
    ],
)
def test_a_failed_t4_result_never_wins(file, failed, status, reason):
    sweep = wb.load(file(t4(failed, result(2, 5.0))))
    assert (sweep.trials[0].status, sweep.ties) == (status, sweep.trials[1:])
    assert reason in sweep.trials[0].reason
    assert "Ties are unknown" in repr(sweep)


def test_a_t4_result_with_no_correctness_beside_checked_ones_is_wrong(file):
    unchecked = result(1, 1.0, correctness=0)
    assert wb.load(file(t4(unchecked, result(2, 5.0)))).trials[0].status == "wrong"
    assert "no answer was checked" in wb.load(file(t4(unchecked))).warnings[0]


def test_a_t4_rate_is_not_a_time(file):
    rate = result(1, 0, measurements=[{"name": "speed", "value": 900, "unit": "GB/s"}])
    with pytest.raises(errors.FormatError, match="'speed' is not a time"):
        wb.load(file(t4(rate)), time="speed")
    with pytest.raises(errors.FormatError, match="the unit 'cycles'"):
        wb.load(file(t4(result(1, 900, unit="cycles"))))


def test_t4_needs_a_unit_from_somewhere(file):
    assert wb.load(file(t4(result(1, 2, unit="us"), timeunit=None))).best.time == 2e-6
    path = file(t4(result(1, 2), timeunit=None))
    with pytest.raises(errors.FormatError, match="unit="):
        wb.load(path)
    assert wb.load(path, unit="s").best.time == 2


def test_public_t4_results_match_their_cache(shared):
    ours, cache = (wb.load(shared / f"sweeps/{k}_convolution_A100.json.gz") for k in ("t4", "kt"))
    for field in ("config", "status", "reported_time", "samples", "compile_time"):
        assert [getattr(t, field) for t in ours.trials] == [getattr(t, field) for t in cache.trials]


def test_a_t4_time_may_have_another_name(file):
    def path(objectives, **units):
        taken = [{"name": n, "value": 2, "unit": unit} for n, unit in units.items()]
        return file(t4(result(1, 0, measurements=taken, objectives=objectives), timeunit=None))

    sweep = wb.load(path(["runtime"], latency="s", runtime="ms"))
    assert (sweep.best.time, sweep.best.metrics, sweep.warnings) == (2e-3, {"latency (s)": 2}, ())
    assert wb.load(path([], duration_us="", power="W")).best.time == 2e-6
    both = path([], gpu="us", cpu="ms")
    with pytest.raises(errors.FormatError, match="time= with one of 'gpu', 'cpu'"):
        wb.load(both)
    with pytest.raises(errors.ArgumentValueError, match="are 'gpu', 'cpu'"):
        wb.load(both, time="gup")
    assert wb.load(both, time="gpu").best.time == 2e-6
