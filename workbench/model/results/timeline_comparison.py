"""Two timelines, kernel by kernel."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workbench.model.display import Tabular
from workbench.model.results.timeline import Group, Timeline
from workbench.support.text import count, duration

# Calls of one kernel differ by about this much from one recording to the next.
_JITTER_SECONDS = 0.5e-6
_ABSENT = Group("", "", 0, 0.0, 0.0, 0, 0)


class KernelChange(NamedTuple):
    """`change` is "came", "went", "more calls", "fewer calls", "slower", "faster" or "same"."""

    name: str
    change: str
    calls_a: int
    calls_b: int
    total_a: float
    total_b: float
    full_name: str

    @property
    def difference(self) -> float:
        return self.total_b - self.total_a


@dataclass(frozen=True, repr=False, eq=False)
class TimelineComparison(Tabular):
    """What `wb.compare` gives for two timelines. `to_frame()` has a row for each of `changes`.

    Each side is one run, so times count as the same within the fraction `tolerance`.
    """

    a: Timeline
    b: Timeline
    names: tuple[str, str]
    tolerance: float

    @cached_property
    def changes(self) -> tuple[KernelChange, ...]:
        """One for each kernel of either side, the largest difference in time first."""
        a, b = ({g.detail: g for g in each.groups["kernels"]} for each in (self.a, self.b))
        found = (self._change(a.get(key, _ABSENT), b.get(key, _ABSENT)) for key in a | b)
        return tuple(sorted(found, key=lambda each: (each.change == "same", -abs(each.difference))))

    def _change(self, a: Group, b: Group) -> KernelChange:
        if not (a.calls and b.calls):
            change = "went" if a.calls else "came"
        elif a.calls != b.calls:
            change = "more calls" if b.calls > a.calls else "fewer calls"
        else:
            change = self._judged(a.total, b.total, a.calls)
        known = a if a.calls else b
        return KernelChange(known.name, change, a.calls, b.calls, a.total, b.total, known.detail)

    def _judged(self, a: float, b: float, calls: int = 1) -> str:
        if abs(b - a) <= max(self.tolerance * min(a, b), _JITTER_SECONDS * calls):
            return "same"
        return "slower" if b > a else "faster"

    @property
    def came(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.changes if each.change == "came")

    @property
    def went(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.changes if each.change == "went")

    @property
    def changed(self) -> tuple[str, ...]:
        """The kernels of both sides whose calls or time differ."""
        others = "came", "went", "same"
        return tuple(each.name for each in self.changes if each.change not in others)

    @property
    def is_slower(self) -> bool:
        """Whether B is busy or copies for longer. Time on the host is too noisy to judge."""
        return "slower" in (self._judged(self.a.busy, self.b.busy), self._copies_change)

    @property
    def _copies_change(self) -> str:
        calls = sum(each.calls for each in self.a.groups["copies"])
        return self._judged(_copying(self.a), _copying(self.b), max(calls, 1))

    @property
    def warnings(self) -> tuple[str, ...]:
        a, b, found = self.a, self.b, []
        if a.device_name != b.device_name:
            found.append(f"They are from different devices: {a.device_name} and {b.device_name}.")
        if a.method != b.method:
            found.append(
                f"They were recorded differently, which changes the idle time: {a.method}, against "
                f"{b.method}."
            )
        return tuple(found)

    @property
    def verdict(self) -> str:
        a, b, (first, second) = self.a, self.b, self.names
        kinds = {"came": self.came, "went": self.went, "changed": self.changed}
        parts = [f"{count(len(each), 'kernel')} {word}" for word, each in kinds.items() if each]
        if self._copies_change != "same":
            times = " against ".join(duration(_copying(each)) for each in (b, a))
            parts.append(f"{'and ' * bool(parts)}copies and fills take {times}")
        return (
            f"{'Emulated: ' if a.emulated else ''}{second} is busy for {duration(b.busy)} of "
            f"{duration(b.duration)}, and {first} for {duration(a.busy)} of {duration(a.duration)}"
            f": {', '.join(parts) or 'no kernel changed'}."
        )

    def __repr__(self) -> str:
        return f"<TimelineComparison: {self.verdict}>"


def _copying(timeline: Timeline) -> float:
    return sum(each.total for each in timeline.groups["copies"])
