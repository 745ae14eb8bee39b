"""Finds a profile's bound and causes, ranks them, and words its verdict."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from workbench.analysis import compute_causes, estimate, memory_causes, shape_causes
from workbench.analysis.readings import Readings
from workbench.analysis.wording import at_lines
from workbench.model.results import metrics
from workbench.model.results.profile import NOT_STALLED, Cause, Profile
from workbench.support.text import duration

# With no counters there are no gains, and causes come in this order, which is by their usual cost.
_RULES = (
    memory_causes.atomics,
    memory_causes.uncoalesced,
    memory_causes.bank_conflicts,
    compute_causes.fp64,
    memory_causes.local_memory,
    compute_causes.divergence,
    compute_causes.barrier,
    shape_causes.low_occupancy,
    shape_causes.small_grid,
    shape_causes.tail_wave,
)
_LEAST_GAIN = 1.1
# As in Nsight Compute: the percentages of the peak for being bound by a unit, and at its limit.
_BOUND, _AT_THE_LIMIT = 60, 80
_TOO_SHORT = 2 * estimate.LAUNCH_SECONDS


def diagnosed(profile: Profile) -> Profile:
    readings = Readings(profile)
    causes = [cause for rule in _RULES if (cause := rule(readings))]
    if profile.measured:
        causes = [each for each in causes if each.gain is None or each.gain >= _LEAST_GAIN]
        # More warps would only lengthen the queue for the same addresses.
        if any(each.kind == "atomics" and (each.gain or 0) > 3 for each in causes):
            causes = [each for each in causes if each.kind not in ("small_grid", "low_occupancy")]
    return ranked(replace(profile, bound=_bound(readings)), causes)


def ranked(profile: Profile, causes: Iterable[Cause]) -> Profile:
    """Give a profile these causes, and the verdict that follows from them."""
    profile = replace(profile, causes=tuple(sorted(causes, key=lambda each: -(each.gain or 0))))
    return replace(profile, verdict=_verdict(Readings(profile)))


def of_several(chosen: Profile, every: Iterable[Profile]) -> Profile:
    """Return one kernel's profile as that of the work that has them all."""
    kernels = tuple(every)
    if len(kernels) < 2:
        return chosen
    total = sum(each.time or 0 for each in kernels)
    share = f", {chosen.time / total:.0%} of their time" if chosen.time else ""
    verdict = f"{chosen.kernel_name} (1 of {len(kernels):,} kernels{share}). {chosen.verdict}"
    return replace(chosen, kernels=kernels, verdict=verdict)


def _bound(readings: Readings) -> str | None:
    compute, memory = readings.get(metrics.COMPUTE), readings.get(metrics.MEMORY)
    if compute is None or memory is None:
        return None
    if max(compute, memory) < _BOUND:
        return "latency"
    return "memory" if memory >= compute else "compute"


def _verdict(readings: Readings) -> str:
    profile = readings.profile
    if profile.causes:
        sentence = re.split(r"(?<=\.) (?=[A-Z])", profile.causes[0].evidence)[0]
        if not readings.is_complete:
            sentence = (
                f"{sentence[:-1]}, but too few metrics were collected to check for all causes."
            )
        finding = sentence if sentence[1].isupper() else sentence[0].lower() + sentence[1:]
    elif not profile.measured:
        finding = "no cause shows in what can be known without counters."
    elif profile.bound is None:
        return "Too few metrics were collected to say what limits this kernel."
    else:
        finding = _without_a_cause(readings)
    if not profile.measured:
        return f"Not measured: {finding}"
    return f"{profile.bound.capitalize()}-bound: {finding}" if profile.bound else sentence


def _without_a_cause(readings: Readings) -> str:
    profile = readings.profile
    is_memory = (readings.get(metrics.MEMORY) or 0) >= (readings.get(metrics.COMPUTE) or 0)
    peak = readings.get(metrics.MEMORY if is_memory else metrics.COMPUTE) or 0
    side = metrics.MEMORY_UNITS if is_memory else metrics.COMPUTE_UNITS
    # Of units that are about as busy as the whole, the first is the one that the rest follow.
    near = (name for name in side if 100 * readings.units.get(name, 0) >= 0.9 * peak)
    unit = next(near, "the memory system" if is_memory else "the SM")
    state = f"at {readings.units.get(unit, peak / 100):.0%} of the peak of {_with_article(unit)}"
    if not readings.is_complete:
        return f"it runs {state}, and too few metrics were collected to say why."
    if peak >= _AT_THE_LIMIT:
        if is_memory or unit == estimate.TENSOR:
            return f"it runs {state}, which is the hardware's limit."
        lines = readings.lines_by(readings.executed)[:1] if readings.is_counted else ()
        most = f", most of all at line {lines[0]}" if lines else ""
        return f"it runs {state}, the hardware's limit, so only fewer instructions help{most}."
    if profile.time and profile.time < _TOO_SHORT:
        return f"it takes {duration(profile.time)}, which is near the least that any launch takes."
    waits = (each for each in readings.stalls if each not in (NOT_STALLED, "not_selected"))
    if profile.bound != "latency" or (reason := next(waits, None)) is None:
        return f"it runs {state}, and no known fault holds it back."
    lines = readings.lines_by(lambda each: each.stalls.get(reason, 0))[:1]
    return (
        f"it runs {state}, and warps spend {readings.stalls[reason]:.0%} of their time "
        f"{metrics.STALLS[reason]}{at_lines(lines)}."
    )


def _with_article(unit: str) -> str:
    return unit if unit in (estimate.DRAM, estimate.ISSUE) or unit[:4] == "the " else f"the {unit}"
