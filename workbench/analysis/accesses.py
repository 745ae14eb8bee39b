"""Sums up by line what was counted for each instruction."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Access

# An access is wasteful from this many times the fewest. Being misaligned takes less.
WASTEFUL = 1.3


def _action(instruction: Instruction, space: str) -> str:
    if instruction.kind == "atomic":
        return "atomic"
    if instruction.opcode == "LDGSTS":
        return "read" if space == "global" else "write"
    return "read" if instruction.opcode.startswith("LD") else "write"


def summed(accesses: Iterable[Access]) -> tuple[Access, ...]:
    """Add up those of one line and kind, but keep the wasteful ones apart from the others."""
    totals: dict[object, Access] = {}
    for each in accesses:
        key = each[:3], each.used >= WASTEFUL * each.fewest
        if before := totals.get(key):
            each = Access(*each[:3], *(a + b for a, b in zip(before[3:], each[3:], strict=True)))
        totals[key] = each
    return tuple(totals.values())


def accesses_of(instructions: Iterable[Instruction]) -> tuple[Access, ...]:
    found = []
    for each in instructions:
        if counts := each.counts:
            amounts = {
                "global": (counts.sectors, counts.fewest_sectors),
                "shared": (counts.wavefronts, counts.fewest_wavefronts),
            }
            for space, (used, fewest) in amounts.items():
                # A warp whose lanes are all predicated off executes it, but makes no request.
                if used and (requests := min(counts.executed, counts.lanes, fewest)):
                    action = _action(each, space)
                    found.append(Access(each.line, space, action, requests, used, fewest))
    return summed(found)


def active_lanes_of(instructions: Iterable[Instruction]) -> dict[int, float]:
    """Return, for each line that ran, the mean number of lanes that took part in an instruction."""
    totals: defaultdict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for each in instructions:
        if each.line and each.counts and each.counts.lanes:
            totals[each.line] += each.counts.lanes, each.counts.executed
    return {line: float(lanes / executed) for line, (lanes, executed) in totals.items()}
