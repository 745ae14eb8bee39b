"""The part of a sweep that adds counters and energy to the trials that passed.

It comes after they have all been timed, since times are not to be trusted under a profiler.
"""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import DeviceError, KernelFaultError
from workbench.model.results.sweep import ENERGY, RIGHT
from workbench.support.text import count
from workbench.tuning.sweep.device_pool import SweepAbortedError
from workbench.tuning.sweep.progress import counting_bar
from workbench.tuning.sweep.scheduler import Scheduler

# Starting the profiler costs as much as some thirty configs do. Energy takes a second for each.
_COUNTERS_BATCH, _ENERGY_BATCH = 256, 1


def add_metrics(scheduler: Scheduler, names: Sequence[str], progress: bool) -> None:
    """`names` are full names. A trial from a file may have them already."""
    counters = [name for name in names if name != ENERGY]
    if counters:
        _add(scheduler, counters, _COUNTERS_BATCH, "Reading counters", progress)
    if ENERGY in names:
        _add(scheduler, [ENERGY], _ENERGY_BATCH, "Measuring energy", progress)


def _add(scheduler: Scheduler, names: list[str], batch: int, doing: str, progress: bool) -> None:
    def lacking(indices: Sequence[int]) -> list[int]:
        trials = ((index, scheduler.trials[index]) for index in indices)
        return [
            index
            for index, trial in trials
            if trial.status in RIGHT
            and all(trial.grid or ())
            and not trial.metrics.keys() >= set(names)
        ]

    due = lacking(range(len(scheduler.trials)))
    with counting_bar(doing, len(due), progress) as advance:
        for start in range(0, len(due), batch):
            indices = due[start : start + batch]
            try:
                while not scheduler.add_metrics(lacking(indices), names):
                    pass
            except KernelFaultError:
                raise
            except DeviceError as error:
                raise SweepAbortedError(str(error)) from None
            advance(len(indices))
    if left := lacking(due):
        scheduler.notes[f"Not all metrics were collected for {count(len(left), 'config')}."] = None
