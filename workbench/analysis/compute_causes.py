"""Causes that lie in a kernel's arithmetic and control flow. A rule returns its cause, or None."""

from __future__ import annotations

from itertools import pairwise

from workbench.analysis import estimate
from workbench.analysis.estimate import FLOAT64, L1, MEMORY_STALLS, SPECIAL
from workbench.analysis.readings import Readings, worst_lines
from workbench.analysis.wording import amount, at_lines
from workbench.model.launch.bounds import WARP_SIZE
from workbench.model.results import metrics
from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Cause
from workbench.support.numbers import ceil_div
from workbench.support.text import count

DIVERGENT_LANES = 24
# Warps also wait at a barrier while others wait for memory, which is no fault of the barrier.
_LONG_BARRIER_SHARE = 0.45
# What is left of float64 code in float32, where division and functions are far shorter.
_IN_FLOAT32 = 0.3


def _waits_for_memory(instruction: Instruction) -> int:
    return sum(instruction.stalls.get(each, 0) for each in (*MEMORY_STALLS, "barrier"))


def fp64(readings: Readings) -> Cause | None:
    code, doubles = readings.profile.instructions, readings.in_float64()
    lines = worst_lines((each.line, readings.executed(each)) for each in doubles)
    # Code that only ever has doubles is meant to.
    converts = any(each.opcode == "F2F" for each in doubles)
    if not (converts if code else readings.units.get(FLOAT64)):
        return None
    advice = "If float32 is precise enough, keep to it. " + readings.advice(
        "Write literals as 0.5f and not 0.5, and call sqrtf, powf and expf.",
        "Look for a cast, a constant or an array of float64.",
    )
    if not readings.measured:
        if not any(each.opcode.startswith("D") for each in doubles):
            return None
        evidence = f"The code mixes float32 with arithmetic in float64{at_lines(lines)}."
        return Cause("fp64", lines, evidence, advice)
    own = {each.line for each in doubles}
    issued = readings.share_of(readings.executed, lambda each: each.line in own) if code else 0.8
    waiting = 1 - readings.stalled(*MEMORY_STALLS, "barrier")
    if readings.profile.samples:
        there = (each.samples - _waits_for_memory(each) for each in code if each.line in own)
        waiting = sum(there) / readings.profile.samples
    loads = dict.fromkeys(metrics.COMPUTE_UNITS, 1 - issued * (1 - _IN_FLOAT32))
    # Conversions go through the special function pipe.
    loads |= {FLOAT64: 0, SPECIAL: 0.1}
    unit = max((FLOAT64, SPECIAL), key=lambda each: readings.units.get(each, 0))
    what = "converting to and from it keeps" if unit == SPECIAL else "that keeps"
    return Cause(
        "fp64",
        lines,
        f"The kernel computes in float64{at_lines(lines)}, and {what} the {unit} "
        f"{readings.units.get(unit, 0):.0%} busy.",
        advice,
        estimate.gain(readings, loads, waiting),
    )


def _idle_lanes(instruction: Instruction) -> float:
    """Return how many of its executions full warps would have saved."""
    counts = instruction.counts
    return counts.executed - counts.lanes / WARP_SIZE if counts and counts.lanes else 0


def _with_full_warps(lanes: float) -> dict[str, float]:
    return dict.fromkeys((*metrics.COMPUTE_UNITS, L1), min(lanes / 30, 1))


def divergence(readings: Readings) -> Cause | None:
    profile = readings.profile
    lanes = readings.get(metrics.ACTIVE_LANES) or profile.mean_active_lanes
    if lanes is None or lanes > DIVERGENT_LANES:
        return None
    advice = (
        "A warp runs each branch that any of its lanes takes, and each loop as often as its "
        "slowest lane. Give threads that do the same work the same warp, by sorting or by indexing."
    )
    threads = int(readings.get(metrics.BLOCK) or WARP_SIZE)
    if threads <= DIVERGENT_LANES * ceil_div(threads, WARP_SIZE):
        advice = (
            f"A block of {count(threads, 'thread')} leaves part of a warp idle. Use 128 or 256."
        )
    lines, waiting = readings.lines_by(_idle_lanes), 0.0
    if not readings.measured:
        by_line = profile.active_lanes.items()
        lines = worst_lines((n, WARP_SIZE - each) for n, each in by_line if each <= DIVERGENT_LANES)
    elif readings.is_counted and profile.samples:
        for each in profile.instructions:
            if each.counts and each.counts.executed:
                busy = each.samples - _waits_for_memory(each)
                waiting += busy * _idle_lanes(each) / each.counts.executed / profile.samples
    return Cause(
        "divergence",
        lines,
        f"Only {amount(lanes)} of a warp's 32 lanes are active on average{at_lines(lines)}.",
        advice,
        estimate.gain(readings, _with_full_warps(lanes), waiting),
    )


def barrier(readings: Readings) -> Cause | None:
    if (share := readings.stalled("barrier")) < _LONG_BARRIER_SHARE:
        return None
    # A warp that waits is sampled at an instruction after the barrier.
    waits, last = [], None
    for before, each in pairwise(readings.profile.instructions):
        last = before.line if before.opcode == "BAR" else last
        waits.append((last or each.line, float(each.stalls.get("barrier", 0))))
    lines = worst_lines(waits)
    awaited = readings.lines_by(lambda each: each.samples - each.stalls.get("barrier", 0))[:1]
    meanwhile = f" Meanwhile, the others are mostly at line {awaited[0]}." if awaited else ""
    loads = _with_full_warps(readings.get(metrics.ACTIVE_LANES) or WARP_SIZE)
    return Cause(
        "barrier",
        lines,
        f"Warps spend {share:.0%} of their time waiting at a barrier{at_lines(lines)}.{meanwhile}",
        "Share the work before the barrier evenly among a block's warps, or use fewer barriers. "
        "Shuffles need none.",
        estimate.gain(readings, loads, share),
    )
