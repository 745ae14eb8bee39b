"""A kernel's arithmetic against its GPU's peaks, all from counters."""

from __future__ import annotations

from typing import NamedTuple

from workbench.analysis.estimate import TENSOR
from workbench.analysis.readings import Readings
from workbench.errors import ArgumentValueError
from workbench.model.results import metrics
from workbench.model.results.profile import Profile

# A type with less than this share of the operations is only noise, such as a constant's set-up.
_NOTABLE = 0.02


class Arithmetic(NamedTuple):
    """One kind of arithmetic: the operations that the kernel did, and the GPU's peak per second."""

    name: str
    operations: float
    peak: float


class Roofline(NamedTuple):
    """`bandwidth` is DRAM's peak in bytes per second."""

    seconds: float
    dram_bytes: float
    bandwidth: float
    kinds: list[Arithmetic]


def roofline_of(profile: Profile) -> Roofline:
    readings = Readings(profile)
    names = metrics.TIME, metrics.CLOCK, metrics.DRAM_WIDTH, metrics.DRAM_CLOCK
    time, clock, width, dram_clock = map(readings.get, names)
    if not (time and clock and width and dram_clock) or readings.dram_bytes is None:
        raise ArgumentValueError("A roofline needs counters that this profile does not have.")
    seconds = 1e-9 * time
    kinds = [*_plain(readings, clock, seconds), *_tensor(readings, clock, seconds)]
    least = _NOTABLE * sum(each.operations for each in kinds)
    kinds = [each if each.operations >= least else each._replace(operations=0) for each in kinds]
    # Only the usual roofs are drawn for a kind that the kernel does not use.
    shown = [each for each in kinds if each.operations or each.name != "float16"]
    return Roofline(seconds, readings.dram_bytes, width * dram_clock, shown)


def _plain(readings: Readings, clock: float, seconds: float) -> list[Arithmetic]:
    def done(name: str) -> float:
        """Nsight Compute's reports have only the rate."""
        rate = readings.get(f"{name}.per_cycle_elapsed") or 0
        return readings.get(name) or rate * clock * seconds

    found = []
    for name, letter in metrics.FLOAT_TYPES.items():
        if peak := readings.get(metrics.float_peak(letter)):
            # A float16 instruction works on two values.
            width = 2 if name == "float16" else 1
            add, mul, fma = (done(metrics.float_operations(letter, op)) for op in metrics.FLOAT_OPS)
            found.append(Arithmetic(name, width * (add + mul + 2 * fma), 2 * width * peak * clock))
    return found


def _tensor(readings: Readings, clock: float, seconds: float) -> list[Arithmetic]:
    done = {
        name: readings.total(map(metrics.tensor_operations, suffixes))
        for name, suffixes in metrics.TENSOR_TYPES.items()
    }
    name = max(done, key=lambda each: done[each])
    if done[name] and (busy := readings.units.get(TENSOR)):
        # The counter's own peak is that of sparse matrices, so this is the rate with no idle cycle.
        return [Arithmetic(f"{name} tensor cores", done[name], done[name] / seconds / busy)]
    peaks = (metrics.tensor_peak(each) for each in metrics.TENSOR_TYPES["float16"])
    sparsity = 1 if readings.profile.arch == "sm_75" else 2
    peak = readings.get(*peaks)
    return [Arithmetic("float16 tensor cores", 0, peak * clock / sparsity)] if peak else []
