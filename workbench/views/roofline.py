"""The work that each trial of a sweep declares, and the peaks of the GPU that it ran on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.devices import capture_rules
from workbench.errors import ArgumentValueError
from workbench.model.results.sweep import RIGHT, Sweep, Trial
from workbench.runtime.launch.launch import Launch
from workbench.runtime.work import as_work
from workbench.timing.measure import declared_by, peak_above, precision_of


class Rates(NamedTuple):
    """A roofline's data. `flops` and `bytes` have a number per trial, 0 for one that failed."""

    flops: np.ndarray[Any, Any]
    bytes: np.ndarray[Any, Any]
    peak_bytes_per_second: float | None
    peak_flops_per_second: float | None
    precision: str


def declares_work(sweep: Sweep) -> bool:
    launch: Launch | None = sweep.launch
    if launch is None or launch.adjoint:
        return False
    return None not in (launch.kernel.flops, launch.kernel.bytes)


def rates_of(sweep: Sweep, trials: Sequence[Trial]) -> Rates:
    if not declares_work(sweep):
        raise ArgumentValueError(
            "A roofline needs a sweep that was run here, of a forward kernel registered with "
            "wb.kernel(..., flops=, bytes=)."
        )
    launch: Launch = sweep.launch
    amounts = np.zeros((2, len(trials)))
    for place, trial in enumerate(trials):
        if trial.status in RIGHT:
            meta = {**launch.args, **launch.state.settle(trial.config).all_kwargs()}
            amounts[:, place] = [declared_by(launch.kernel, n, meta) for n in ("flops", "bytes")]
    speeds = (
        done / each.time for done, each in zip(amounts[0], trials, strict=True) if each.time > 0
    )
    timer, precision = launch.device.timer, precision_of(as_work(launch))
    with (
        capture_rules.outside_captures("Measuring the GPU's peaks"),
        launch.device.executor.use_stream(None),
    ):
        peaks = timer.peak_bandwidth(), peak_above(timer, precision, max(speeds, default=0))
    return Rates(amounts[0], amounts[1], *peaks, precision)
