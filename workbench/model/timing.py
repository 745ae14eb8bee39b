"""The result of a measurement."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from workbench.model.hops import Displayable
from workbench.model.intervals import median_interval
from workbench.model.text import duration

EMULATION_NOTE = "emulation time on the CPU device, not GPU time"


@dataclass(frozen=True, repr=False)
class Timing(Displayable):
    """Device times of one launch, in seconds. `host` is what queueing it cost the host."""

    samples: tuple[float, ...]
    host: float
    method: str
    emulated: bool
    warnings: tuple[str, ...] = ()

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for the median, if the samples are independent."""
        return median_interval(self.samples)

    def __repr__(self) -> str:
        low, high = map(duration, self.interval)
        note = f"; {EMULATION_NOTE}" if self.emulated else ""
        return f"Timing({duration(self.median)}, {low} to {high}, n={len(self.samples)}{note})"
