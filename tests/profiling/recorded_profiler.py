"""Gives the CPU device a profiler that answers with a GPU's counters, to test the code above."""

from contextlib import contextmanager

import pytest

import workbench as wb
from workbench.devices.interfaces.profiler import (
    InstructionCounter,
    LaunchedKernel,
    Profiler,
    SampledStalls,
)
from workbench.errors import DeviceError


class FailingCounter(InstructionCounter):
    closed = 0

    def open_device(self):
        pass

    def count(self, call, image, regions, timeout):
        raise DeviceError("no room for a copy")

    def close(self):
        FailingCounter.closed += 1


class RecordedProfiler(Profiler):
    """Each pass calls `during`. `launched` is how many kernels a pass is said to have had."""

    def __init__(self):
        self.profile = wb.library["transpose_naive"].recorded_profile()
        self.during, self.launched, self.is_on = lambda: None, None, False
        self.shared = False

    def is_shared(self):
        return self.shared

    def metric_names(self, required, optional=()):
        return [*(name for name in optional if name in self.profile.metrics), *required]

    @contextmanager
    def counters(self, names):
        def read(prepare, run, most):
            for _ in range(3):
                prepare()
                run()
                self.during()
            values = {
                name: self.profile.metrics[name] for name in names if name in self.profile.metrics
            }
            return [dict(values) for _ in range(self.launched or most - 1)]

        self.is_on = True
        try:
            yield read
        finally:
            self.is_on = False

    def launched_by(self, run):
        run()
        return [LaunchedKernel("_Z1kPf", (8, 2, 1), (64, 1, 1), 16, 0, 0)] * self.launched

    def sample_stalls(self, call, image, prepare, seconds):
        stalls = {each.offset: each.stalls for each in self.profile.instructions}
        cycles = self.profile.metrics["sm__cycles_active.avg"] * 132
        return SampledStalls(stalls, self.profile.samples / cycles)

    def instruction_counter(self):
        return FailingCounter()


@pytest.fixture
def recorded(monkeypatch):
    monkeypatch.setattr(wb.set_device("cpu"), "profiler", profiler := RecordedProfiler())
    return profiler
