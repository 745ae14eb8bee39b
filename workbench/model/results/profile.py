"""The result of `wb.profile`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.display import Tabular
from workbench.model.results.instructions import Instruction, instruction_mix
from workbench.support.text import brief, extents

BOUNDS = ("memory", "compute", "latency")
NOT_STALLED = "selected"


class Access(NamedTuple):
    """How one line reads, writes or atomically updates "global" or "shared" memory.

    `used` are the sectors of global memory, or the passes through shared memory's banks, that its
    `requests` took. `fewest` is what they would take if their bytes lay side by side.
    """

    line: int | None
    space: str
    action: str
    requests: float
    used: float
    fewest: float

    @property
    def excess(self) -> float:
        return max(self.used - self.fewest, 0)


class Experiment(NamedTuple):
    """Other settings that gave the same answer. Their `time` was taken in turns with `start_time`.

    `settings` are laid over the launch's config, and `grid` replaces its grid unless it is None.
    """

    kernel_name: str
    settings: Mapping[str, Any]
    grid: tuple[int, ...] | None
    time: float
    start_time: float

    @property
    def gain(self) -> float:
        """The measured speed-up."""
        return self.start_time / self.time

    @property
    def description(self) -> str:
        changes = {**self.settings, **({"grid": self.grid} if self.grid else {})}
        pairs = changes.items()
        return ", ".join(f"{n}={extents(v) if isinstance(v, tuple) else v}" for n, v in pairs)

    def apply(self, cmd: Any) -> None:
        """Give a launch of the same kernel these settings. If they are refused, nothing changes."""
        if not hasattr(cmd, "set_config"):
            raise ArgumentTypeError(f"apply needs a Launch, but got {brief(cmd)}.")
        if cmd.kernel.name != self.kernel_name:
            raise ArgumentValueError(
                f"These settings were tried on '{self.kernel_name}', not on '{cmd.kernel.name}'."
            )
        sizes = {"grid": self.grid, "dim": None} if self.grid else {}
        cmd.state = cmd.state.with_config(cmd.config.replace(**self.settings), **sizes)


class Cause(NamedTuple):
    """One reason why a kernel is slow. `lines` are of its source, the worst first.

    `gain` is the estimated speed-up from removing it, or None with no counters. Where the remedy
    is a setting and that was faster, `experiment` has it, and `gain` is its measured one.
    """

    kind: str
    lines: tuple[int, ...]
    evidence: str
    advice: str
    gain: float | None = None
    experiment: Experiment | None = None

    @property
    def title(self) -> str:
        return CAUSE_TITLES.get(self.kind, self.kind)


CAUSE_TITLES = {
    "uncoalesced": "Uncoalesced access",
    "bank_conflicts": "Bank conflicts",
    "divergence": "Divergence",
    "fp64": "Float64 arithmetic",
    "atomics": "Contended atomics",
    "local_memory": "Local memory",
    "small_grid": "Small grid",
    "low_occupancy": "Low occupancy",
    "barrier": "Waiting at barriers",
    "tail_wave": "Partial last wave",
}


class Line(NamedTuple):
    """One line of source, or with None all code from elsewhere. What is not known is None.

    `share` is of the stall samples, and `stall` is the reason that most of its own had.
    `bank_conflicts` is n for an n-way conflict. That and the sectors are of its worst access.
    """

    line: int | None
    source: str
    share: float | None
    stall: str | None
    instructions: int | None
    active_lanes: float | None
    sectors_per_request: float | None
    fewest_sectors: float | None
    excess_sectors: float | None
    bank_conflicts: float | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Profile(Tabular):
    """Why one launch of a kernel takes as long as it does. `verdict` says it in a sentence.

    It is `measured` if hardware counters were read. Then `metrics` maps Nsight Compute's names to
    values, and `bound` is "memory", "compute" or "latency". Otherwise `why_not_measured` says why,
    and the rest is from a model. `time` is seconds on a GPU, or None. `causes` come worst first.

    For work with several kernels, this is the profile of one of them, and `kernels` has them all.
    `previous` is this process's last profile of the kernel with other code or settings, if any.
    `to_frame()` has a row for each line of source.
    """

    kernel_name: str
    device_name: str
    arch: str
    measured: bool
    time: float | None = None
    method: str = ""
    why_not_measured: str = ""
    settings: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    source: str = ""
    lexer: str = "text"
    instructions: tuple[Instruction, ...] = ()
    accesses: tuple[Access, ...] = ()
    active_lanes: Mapping[int, float] = field(default_factory=dict)
    mean_active_lanes: float | None = None
    bound: str | None = None
    causes: tuple[Cause, ...] = ()
    verdict: str = ""
    warnings: tuple[str, ...] = ()
    kernels: tuple[Profile, ...] = ()
    previous: Profile | None = None

    @cached_property
    def samples(self) -> int:
        return sum(each.samples for each in self.instructions)

    @cached_property
    def instruction_mix(self) -> dict[str, int]:
        """Instructions by kind: those that warps executed, or else those in the code."""
        return instruction_mix(self.instructions)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        code: dict[int | None, list[Instruction]] = defaultdict(list)
        for each in self.instructions:
            code[each.line].append(each)
        numbers = {*code, *(each.line for each in self.accesses), *self.active_lanes}
        ordered = sorted(numbers, key=lambda line: (line is None, line))
        texts = self.source.split("\n")
        return tuple(
            self._line(n, texts[n - 1] if n and n <= len(texts) else "", code[n]) for n in ordered
        )

    def _line(self, number: int | None, text: str, code: list[Instruction]) -> Line:
        stalls = sum((Counter(each.stalls) for each in code), Counter[str]())
        waiting = [name for name, _ in stalls.most_common() if name != NOT_STALLED]
        counted = [each.counts.executed for each in code if each.counts]
        own = [each for each in self.accesses if each.line == number]
        in_global = [each for each in own if each.space == "global"]
        worst = max(in_global, key=lambda each: (each.excess, each.used), default=None)
        return Line(
            number,
            text.strip(),
            stalls.total() / self.samples if self.samples else None,
            next(iter(waiting), None),
            sum(counted) if counted else None,
            self.active_lanes.get(number or 0),
            worst.used / worst.requests if worst else None,
            worst.fewest / worst.requests if worst else None,
            sum(each.excess for each in in_global) if worst and self.measured else None,
            max((each.used / each.fewest for each in own if each.space == "shared"), default=None),
        )

    def __repr__(self) -> str:
        return f"<Profile of {self.kernel_name}: {self.verdict}>"
