"""A profile's figures in the form that the rules need. Whatever was not collected is None."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

from workbench.model.launch.bounds import SECTOR
from workbench.model.launch.occupancy import ARCHITECTURES, Occupancy, occupancy
from workbench.model.results import metrics
from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Access, Profile

# A line is named if it has at least this share of what the worst one has.
_NOTABLE, _MOST_LINES = 0.15, 5
# How sinf and its like end their path for huge arguments, which also uses local memory.
_RANGE_REDUCTION = ["I2F.F64.S64", "DMUL", "F2F.F32.F64"]
_ACTIONS = {"ld": "read", "st": "write", "atom": "atomic", "red": "atomic"}


class Readings:
    def __init__(self, profile: Profile) -> None:
        self.profile, self.measured = profile, profile.measured

    def get(self, *names: str) -> float | None:
        """Return the first of these metrics that there is."""
        values = self.profile.metrics
        return next((values[name] for name in names if name in values), None)

    def total(self, names: Iterable[str]) -> float:
        return sum(self.get(name) or 0 for name in names)

    @cached_property
    def active_share(self) -> float | None:
        """For how much of the kernel's time the average SM has a block."""
        mean, longest = (
            self.get(metrics.ACTIVE_CYCLES),
            self.get(metrics.MOST_ACTIVE_CYCLES, metrics.CYCLES),
        )
        return min(mean / longest, 1) if mean and longest else None

    def busy(self, unit: str) -> float | None:
        """Return a unit's throughput as a share of its peak, over the whole kernel."""
        if (elapsed := self.get(unit + metrics.ELAPSED)) is not None:
            return elapsed / 100
        active = self.get(unit + metrics.ACTIVE)
        return None if active is None else active / 100 * (self.active_share or 1)

    @cached_property
    def units(self) -> dict[str, float]:
        """How busy each unit is, by its plain name."""
        every = metrics.MEMORY_UNITS | metrics.COMPUTE_UNITS
        return {n: share for n, unit in every.items() if (share := self.busy(unit)) is not None}

    @cached_property
    def stalls(self) -> dict[str, float]:
        """The share of a warp's time that goes to each reason, the largest first."""
        cycles = Counter({each: self.get(metrics.stall(each)) or 0 for each in metrics.STALLS})
        whole = sum(cycles.values())
        return {reason: each / whole for reason, each in (+cycles).most_common()}

    def stalled(self, *reasons: str) -> float:
        return sum(self.stalls.get(each, 0) for each in reasons)

    @cached_property
    def dram_bytes(self) -> float | None:
        read, written = self.get(*metrics.DRAM_READ), self.get(*metrics.DRAM_WRITTEN)
        return None if read is None or written is None else read + written

    @cached_property
    def accesses(self) -> tuple[Access, ...]:
        """By line if those were counted, and else for the whole kernel."""
        if self.profile.accesses or not self.measured:
            return self.profile.accesses
        found = []
        for op, action in _ACTIONS.items():
            requests, used = (
                self.get(metrics.requests("global", op)),
                self.get(metrics.sectors("global", op)),
            )
            if requests and used:
                fewest = used * (self.get(metrics.bytes_per_sector(op)) or SECTOR) / SECTOR
                found.append(Access(None, "global", action, requests, used, max(fewest, requests)))
            used, conflicts = self.get(metrics.wavefronts(op)), self.get(metrics.conflicts(op))
            if used and conflicts is not None and conflicts < used:
                found.append(
                    Access(None, "shared", action, used - conflicts, used, used - conflicts)
                )
        return tuple(found)

    def in_space(self, space: str) -> list[Access]:
        return [each for each in self.accesses if each.space == space]

    @cached_property
    def theoretical(self) -> Occupancy | None:
        threads, registers = self.get(metrics.BLOCK), self.get(metrics.REGISTERS)
        if not threads or registers is None or self.profile.arch not in ARCHITECTURES:
            return None
        shared = self.total([metrics.STATIC_SHARED, metrics.DYNAMIC_SHARED])
        return occupancy(self.profile.arch, int(threads), min(int(registers), 255), int(shared))

    @cached_property
    def achieved_occupancy(self) -> float | None:
        percent = self.get(metrics.OCCUPANCY)
        return percent / 100 if percent else None

    @cached_property
    def is_counted(self) -> bool:
        """Whether it is known how often each instruction ran."""
        return any(each.counts for each in self.profile.instructions)

    def executed(self, instruction: Instruction) -> float:
        """Return how often it ran or, where that is not known, what stands for that."""
        if instruction.counts:
            return instruction.counts.executed
        return instruction.samples if self.profile.samples else 1

    def in_float64(self) -> list[Instruction]:
        """Return the instructions that ran or, where that is not known, that are likely to."""
        code = self._of_kind("float64")
        if self._knows_what_ran:
            return list(filter(self.executed, code))
        rare = {each.offset for each in self._range_reductions}
        return [each for each in code if each.offset not in rare]

    def on_local_memory(self) -> list[Instruction]:
        """Return the instructions that ran or, where that is not known, that are likely to."""
        code = self._of_kind("local memory")
        if self._knows_what_ran:
            return list(filter(self.executed, code))
        # In float64, a range reduction is a function which lies after the kernel's own code.
        last = max((x.offset for x in self.profile.instructions if x.opcode == "EXIT"), default=0)
        rare_lines = {x.line for x in self._range_reductions} | {
            x.line for x in code if x.offset > last
        }
        found = [each for each in code if each.line not in rare_lines]
        # The arguments of printf are stored in local memory, and never read by the kernel.
        return found if any(each.opcode == "LDL" for each in found) else []

    def _of_kind(self, kind: str) -> list[Instruction]:
        return [each for each in self.profile.instructions if each.kind == kind]

    @property
    def _knows_what_ran(self) -> bool:
        return self.is_counted or bool(self.profile.samples)

    @cached_property
    def _range_reductions(self) -> list[Instruction]:
        doubles = self._of_kind("float64")
        runs = (doubles[n : n + 3] for n in range(len(doubles)))
        return [x for run in runs if [x.mnemonic for x in run] == _RANGE_REDUCTION for x in run]

    @cached_property
    def is_complete(self) -> bool:
        """Whether the counters behind most causes are there, if it was measured."""
        return not self.measured or metrics.is_complete(self.profile.metrics)

    def advice(self, in_cpp: str, otherwise: str) -> str:
        return in_cpp if self.profile.lexer == "cuda" else otherwise

    def share_of(
        self, amount: Callable[[Instruction], float], chosen: Callable[[Instruction], bool]
    ) -> float:
        code = self.profile.instructions
        return sum(amount(each) for each in code if chosen(each)) / (sum(map(amount, code)) or 1)

    def lines_by(self, amount: Callable[[Instruction], float]) -> tuple[int, ...]:
        return worst_lines((each.line, amount(each)) for each in self.profile.instructions)


def worst_lines(amounts: Iterable[tuple[int | None, float]]) -> tuple[int, ...]:
    totals: dict[int, float] = {}
    for line, amount in amounts:
        if line and amount > 0:
            totals[line] = totals.get(line, 0) + amount
    ranked = sorted(totals, key=lambda line: -totals[line])[:_MOST_LINES]
    return tuple(line for line in ranked if totals[line] >= _NOTABLE * totals[ranked[0]])
