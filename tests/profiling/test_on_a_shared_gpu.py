"""Another process's fault ends whichever process is reading counters, so a helper reads them."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from profiling.recorded_profiler import RecordedProfiler

import workbench as wb
from workbench.errors import DeviceError, KernelFaultError, UnknownNameError
from workbench.model.results.metrics import INSTRUCTIONS
from workbench.profiling import isolation
from workbench.tuning.worker import channels, main

pytestmark = pytest.mark.cpu


def serve(parent, device, *path):
    """A helper's program, or else a worker's. Each start meets the next planned failure."""
    plan = Path(os.environ["FAILURES"])
    failure, _, rest = plan.read_text().partition(" ")
    plan.write_text(rest)
    profiler = wb.set_device(device).profiler = RecordedProfiler()

    def fail():
        if failure == "crash":
            os._exit(3)
        if failure == "name":
            raise UnknownNameError("This GPU has no such metric.")
        if failure == "memory":
            raise DeviceError("It has no room.")
        if failure == "fault":
            wb.get_device().executor.wait = fault
            fault()

    profiler.during = fail
    (isolation if path else main).serve(parent, device, *path)


def fault():
    raise KernelFaultError("The GPU faulted.")


@pytest.fixture
def failures(recorded, monkeypatch, tmp_path):
    recorded.shared, recorded.during = True, fault
    monkeypatch.setattr(isolation, "_PROGRAM", f"{__name__}:serve")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("FAILURES", str(plan := tmp_path / "failures"))
    yield plan
    assert not list(tmp_path.glob("workbench-profile-*"))


@pytest.mark.nvrtc
def test_a_helper_gives_the_same_profile_and_is_replaced_after_a_fault(recorded, failures):
    cmd = wb.library["transpose_naive"].record()
    before = {name: np.copy(value) for name, value in cmd.args.items()}
    failures.write_text("fault")
    apart = wb.profile(cmd)
    recorded.shared, recorded.during = False, lambda: None
    here = wb.profile(cmd)
    assert (apart.measured, apart.samples > 0, failures.read_text()) == (True, True, "")
    assert (apart.verdict, apart.metrics) == (here.verdict, here.metrics)
    assert apart.instructions == here.instructions
    np.testing.assert_equal(dict(cmd.args), before)


@pytest.mark.parametrize(
    ("planned", "reason"),
    [
        ("fault fault fault", "a fault in any other process on this GPU"),
        ("memory", "That failed. It has no room."),
        ("crash", "It ended, with exit code 3."),
    ],
)
def test_a_helper_that_cannot_read_them_leaves_the_model(failures, planned, reason):
    failures.write_text(planned)
    profile = wb.profile(wb.library["saxpy"].record(64))
    assert not profile.measured
    assert reason in profile.why_not_measured


def test_only_the_helper_asks_which_metrics_there_are(recorded, failures):
    cmd, recorded.metric_names = wb.library["saxpy"].record(64), lambda *_: fault()
    failures.write_text("")
    assert "extra.sum" in wb.profile(cmd, ["extra.sum"]).warnings[0]
    failures.write_text("name")
    with pytest.raises(UnknownNameError, match=r"^This GPU has no such metric\.$"):
        wb.profile(cmd, ["extra.sum"])
    with pytest.raises(KernelFaultError, match="a fault in any other process"):
        wb.profile(lambda: None)


def test_work_that_cannot_be_copied_is_not_blamed_for_a_fault(recorded, failures):
    cmd, recorded.launched = wb.library["saxpy"].record(64), 1
    cmd.set_config(cmd.config.replace(pre_hook=lambda meta: None))
    for work in (cmd, lambda: None):
        with pytest.raises(KernelFaultError, match="a fault in any other process"):
            wb.profile(work)
    recorded.shared = False
    with pytest.raises(KernelFaultError, match=r"^The GPU faulted\.$"):
        wb.profile(cmd)


def test_a_config_is_not_blamed_for_a_fault_while_its_counters_are_read(failures, monkeypatch):
    monkeypatch.setattr(channels, "_PROGRAM", __name__)
    failures.write_text("fault")
    cmd, space = wb.library["saxpy"].record(64), wb.Space(num_warps=[1, 2])
    sweep = wb.tune(cmd, space, metrics=[INSTRUCTIONS], prune=False, progress=False)
    assert [(each.status, list(each.metrics)) for each in sweep.trials] == [
        ("ok", [INSTRUCTIONS])
    ] * 2
