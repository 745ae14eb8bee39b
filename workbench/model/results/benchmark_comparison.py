"""Two runs of a benchmark, entry by entry."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workbench.errors import ArgumentValueError
from workbench.model.display import Tabular
from workbench.model.results.benchmark import FIGURES, Benchmark, Entry, times
from workbench.model.results.diagnostics import remark
from workbench.model.results.points import key_of
from workbench.model.results.timing import HOST_TIME_NOTE
from workbench.model.stats.differences import VERDICTS, Difference, Thresholds
from workbench.model.stats.pooling import allowing_for_scatter, typical_interval
from workbench.support.text import count


class EntryChange(NamedTuple):
    a: Entry
    b: Entry
    difference: Difference

    @property
    def label(self) -> str:
        return self.a.label


@dataclass(frozen=True, repr=False, eq=False)
class BenchmarkComparison(Tabular):
    """B compared with A. `changes` has one for each entry of both, the worst first."""

    a: Benchmark
    b: Benchmark
    names: tuple[str, str]
    thresholds: Thresholds

    def __post_init__(self) -> None:
        if not self.changes:
            raise ArgumentValueError(
                "The benchmarks have no implementation at a point in common. "
                f"A has {list(self.a.implementations)} over {list(self.a.axes)}, "
                f"and B has {list(self.b.implementations)} over {list(self.b.axes)}."
            )

    @cached_property
    def changes(self) -> tuple[EntryChange, ...]:
        theirs = {_key(each): each for each in self.b.entries}
        pairs = [(each, theirs[_key(each)]) for each in self.a.entries if _key(each) in theirs]
        differences = allowing_for_scatter([self._of(*pair) for pair in pairs], self.thresholds)
        found = (EntryChange(*pair, each) for pair, each in zip(pairs, differences, strict=True))
        return tuple(sorted(found, key=_rank))

    def _of(self, a: Entry, b: Entry) -> Difference:
        if a.status != "ok" or b.status != "ok":
            verdict = "undecided" if "ok" in (a.status, b.status) else "same"
            reason = b.reason or a.reason
            return Difference(None, a.cost, b.cost, verdict, reason=reason, broke=a.status == "ok")
        shared = (name for name in FIGURES if getattr(a, name) >= 0 <= getattr(b, name))
        if (name := next(shared, None)) is None:
            raise ArgumentValueError(
                "The benchmarks give different figures, such as a time and a bandwidth. Give "
                "wb.bench bytes= or flops=, so that it has the file's rate."
            )
        first, second = (each.estimate_by(name) for each in (a, b))
        return self.thresholds.compare_times(None, first, second)

    @cached_property
    def regressions(self) -> tuple[EntryChange, ...]:
        """Those that are slower in B or fail only there.

        If an implementation is slower as a whole, so are all its entries beyond the margin.
        """
        limits = {}
        for name in self.a.implementations:
            own = [each.difference for each in self.changes if each.a.implementation == name]
            is_slower = self.thresholds.verdict(*self._typical(own)) == "slower"
            limits[name] = 1 + self.thresholds.margin if is_slower else math.inf
        return tuple(
            each
            for each in self.changes
            if each.difference.broke
            or each.difference.verdict == "slower"
            or each.difference.ratio > limits[each.a.implementation]
        )

    def _typical(self, differences: list[Difference]) -> tuple[float, float]:
        shortest = min((each.a for each in differences if each.ratio > 0), default=0)
        return self.thresholds.allowing_for_timer(*typical_interval(differences), shortest)

    @property
    def missing(self) -> tuple[Entry, ...]:
        """The entries that were right in A, and that B lacks."""
        theirs = set(map(_key, self.b.entries))
        return tuple(x for x in self.a.entries if x.status == "ok" and _key(x) not in theirs)

    @property
    def ended_early(self) -> tuple[str, ...]:
        sides = zip("AB", (self.a, self.b), strict=True)
        return tuple(side for side, each in sides if each.ended_early)

    @property
    def verdict(self) -> str:
        (a, b), total = self.names, count(len(self.changes), "entry", "entries")
        if self.regressions:
            worst = self.regressions[0]
            ratio = worst.difference.ratio
            how = "now fails" if worst.difference.broke else f"takes {times(ratio)} as long"
            return f"{b} is worse in {len(self.regressions):,} of {total}: {worst.label} {how}."
        if faster := sum(each.difference.verdict == "faster" for each in self.changes):
            return f"{b} is faster than {a} in {faster:,} of {total}, and worse in none."
        return f"{b} is not clearly faster or slower than {a} in any of {total}."

    @property
    def warnings(self) -> tuple[str, ...]:
        found: list[str] = [f"{side} ended early." for side in self.ended_early]
        if self.missing:
            found.append(f"B lacks {count(len(self.missing), 'entry', 'entries')} of A.")
        if self.a.cache and self.b.cache and self.a.cache != self.b.cache:
            found.append(f"A had a {self.a.cache} cache, and B a {self.b.cache} one.")
        if self.a.device_name != self.b.device_name:
            found.append(remark(f"A is from {self.a.device_name}, and B {self.b.device_name}."))
        if self.a.emulated:
            found.append(remark(f"Times are {HOST_TIME_NOTE}."))
        return tuple(found)

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.warnings])


def _key(entry: Entry) -> object:
    return entry.implementation, key_of(entry.point)


def _rank(change: EntryChange) -> tuple[bool, int, float]:
    each = change.difference
    return not each.broke, VERDICTS.index(each.verdict), -each.ratio if each.ratio > 0 else 0
