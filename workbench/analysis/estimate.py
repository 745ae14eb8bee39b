"""Estimates the speed-up that removing a cause would give.

A kernel's time has two parts: what its busiest unit needs, and the rest, in which warps wait. A
remedy takes some load off the units, after which another may be the busiest, and it removes some
share of the waiting. So fixing a fault gains nothing while another unit is the limit.
"""

from __future__ import annotations

from collections.abc import Mapping

from workbench.analysis.readings import Readings
from workbench.model.results import metrics

DRAM, L2, L1 = metrics.MEMORY_UNITS
ISSUE, FLOAT32, FLOAT64, INTEGER, TENSOR, SPECIAL, LOAD_STORE = metrics.COMPUTE_UNITS
ATOMICS = "atomics of the busiest L2 slice"
MEMORY_STALLS = "long_scoreboard", "lg_throttle", "drain"

# The share of its peak that a unit reaches in a well-written kernel.
_ATTAINABLE = {DRAM: 0.87}
_USUALLY_ATTAINABLE = 0.9
# What any launch takes under the profiler, and what a wave takes that loads and then stores.
LAUNCH_SECONDS, _WAVE_SECONDS = 2.5e-6, 0.95e-6

# By a unit's name, the share of its load that is left after a remedy.
Loads = Mapping[str, float]


def needed(readings: Readings, left: Loads | None = None) -> float:
    """Return the share of the present time that the busiest unit needs."""
    units = readings.units | {ATOMICS: (readings.get(metrics.BUSIEST_ATOMICS) or 0) / 100}
    shares = (
        busy * (left or {}).get(name, 1) / _ATTAINABLE.get(name, _USUALLY_ATTAINABLE)
        for name, busy in units.items()
    )
    return min(max(shares), 1)


def gain(readings: Readings, left: Loads, waiting_removed: float) -> float | None:
    """Return the speed-up of a remedy that keeps the launch's shape."""
    if not (readings.measured and readings.units):
        return None
    least = _least(readings, readings.get(metrics.WAVES) or 0)
    before, after = max(needed(readings), least), max(needed(readings, left), least)
    return 1 / (after + (1 - before) * (1 - min(waiting_removed, 1)))


def gain_from_more_warps(readings: Readings, times_as_many: float) -> float | None:
    """Return the speed-up of having more warps at work. It ends where a unit becomes the limit."""
    if not (readings.measured and readings.units):
        return None
    limit = max(needed(readings), _least(readings, 1))
    # Near the point where the two meet, each holds the kernel back a little.
    return max(float((limit**4 + times_as_many**-4) ** -0.25), 1)


def _least(readings: Readings, waves: float) -> float:
    seconds = 1e-9 * (readings.get(metrics.TIME) or 0)
    reads = any(each.action == "read" for each in readings.in_space("global"))
    least = LAUNCH_SECONDS + waves * _WAVE_SECONDS / (1 if reads else 2)
    return min(least / seconds, 1) if seconds else 0.001
