"""The result of `wb.bench`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from workbench.model.display import Tabular
from workbench.model.results.points import Point, is_number, key_of, point_label, spelt, varied_axes
from workbench.model.results.sweep import UNKNOWN_DEVICE
from workbench.model.results.timing import HOST_TIME_NOTE
from workbench.model.stats.differences import MARGIN, NOISE, Estimate, Thresholds
from workbench.model.stats.intervals import median_interval
from workbench.support.text import count, duration, listed

FIGURES = "time", "bytes_per_second", "flops_per_second"
_MOST_RANGES = 4


@dataclass(frozen=True, slots=True)
class Entry:
    """One implementation at one point. `reason` explains any status but "ok".

    `time` is device time, and `host` and `elapsed` are as a `Timing`'s. `error` is the largest
    absolute difference from the reference. Each figure is NaN where it is not known.
    """

    point: Point
    implementation: str
    status: str
    reason: str = ""
    time: float = math.nan
    samples: tuple[float, ...] = field(default=(), repr=False)
    error: float = math.nan
    host: float = math.nan
    elapsed: float = math.nan
    bytes_per_second: float = math.nan
    flops_per_second: float = math.nan
    method: str = field(default="", repr=False)

    @property
    def label(self) -> str:
        where = f" at {point_label(self.point)}" if self.point else ""
        return self.implementation + where

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for the time, or NaNs."""
        return median_interval(self.samples) if self.samples else (math.nan, math.nan)

    @property
    def estimate(self) -> Estimate:
        """Its time or, from a file that has only a rate, a number in proportion to that."""
        known = (name for name in FIGURES if getattr(self, name) >= 0)
        return self.estimate_by(next(known, "time"))

    @property
    def cost(self) -> float:
        return self.time if self.time >= 0 else self.estimate.time

    def estimate_by(self, figure: str) -> Estimate:
        if figure == "time":
            return Estimate.of(self.time, self.samples)
        # The scale keeps the timer's resolution from counting.
        cost = 1e18 / (getattr(self, figure) or math.nan)
        return Estimate.of(cost, tuple(cost * each / self.time for each in self.samples))


class Standing(NamedTuple):
    """`winners` are the fastest at a point, and any that are not clearly slower.

    `lead` is the next one's time over the fastest's, or NaN if there is no other.
    """

    point: Point
    entries: tuple[Entry, ...]
    winners: tuple[str, ...]
    lead: float


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark(Tabular):
    """An entry for each implementation at each point, in the order that they ran.

    `reference` names what the answers were checked against, and is None if nothing vouches for
    them. The peaks are as a `Timing`'s. It `ended_early` if it was stopped, or is still running.
    Times within `margin` are a tie.
    """

    entries: tuple[Entry, ...]
    reference: str | None = None
    device_name: str = UNKNOWN_DEVICE
    emulated: bool = False
    cache: str | None = None
    warnings: tuple[str, ...] = ()
    peak_bytes_per_second: float | None = None
    peak_flops_per_second: float | None = None
    precision: str = "float32"
    ended_early: bool = False
    margin: float = MARGIN

    @cached_property
    def implementations(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.implementation for each in self.entries))

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.entries[0].point) if self.entries else ()

    @cached_property
    def standings(self) -> tuple[Standing, ...]:
        """Who wins at each point."""
        by_point: dict[object, list[Entry]] = {}
        for each in self.entries:
            by_point.setdefault(key_of(each.point), []).append(each)
        return tuple(_standing(each, self.margin) for each in by_point.values())

    @property
    def verdict(self) -> str:
        if not any(each.winners for each in self.standings):
            return "No implementation was right." if self.entries else "Nothing has been timed."
        if len(self.implementations) == 1:
            return _alone(self.standings)
        axes = varied_axes([each.point for each in self.standings])
        if not axes:
            return _at_one_point(self.standings[0])
        return _by_range(self.standings, axes) or _by_count(self.standings)

    @property
    def failures(self) -> tuple[Entry, ...]:
        return tuple(each for each in self.entries if each.status != "ok")

    def __repr__(self) -> str:
        label = [f"Times are {HOST_TIME_NOTE}."] if self.emulated else []
        return "\n".join([self.verdict, *failure_sentences(self), *label, *self.warnings])


def failure_sentences(benchmark: Benchmark) -> list[str]:
    """Return a sentence for each way in which an implementation failed, with the first reason."""
    axes = varied_axes([each.point for each in benchmark.standings])
    kinds: dict[tuple[str, str], list[Entry]] = {}
    for each in benchmark.failures:
        kinds.setdefault((each.implementation, each.status), []).append(each)
    sentences = []
    for (name, status), (first, *others) in kinds.items():
        what = {"wrong": "is wrong", "invalid": "has no result", "crashed": "crashed"}
        where = f" at {point_label(first.point, axes)}" if axes else ""
        where += f" and {count(len(others), 'more point')}" if others else ""
        sentences.append(f"{name} {what.get(status, 'failed')}{where}. {first.reason}".strip())
    return sentences


def _standing(entries: list[Entry], margin: float) -> Standing:
    right = sorted((each for each in entries if each.status == "ok"), key=lambda each: each.cost)
    compare, tied = Thresholds(margin, NOISE).compare_times, set()
    for each in right:
        if compare(None, right[0].estimate, each.estimate).verdict != "slower":
            tied.add(each.implementation)
    winners = tuple(each.implementation for each in entries if each.implementation in tied)
    lead = right[1].cost / right[0].cost if right[1:] and right[0].cost else math.nan
    return Standing(entries[0].point, tuple(entries), winners, lead)


def times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 1.2 else f"{ratio:.1f}x"


def _names(names: Sequence[str]) -> str:
    return f"{listed(names[:-1], 5)} and {names[-1]}"


def _margin(standings: Sequence[Standing]) -> str:
    leads = [each.lead for each in standings if len(each.winners) == 1 and each.lead > 1]
    most = "up to " if len(standings) > 1 else ""
    return f", by {most}{times(max(leads))}" if leads else ""


def _alone(standings: Sequence[Standing]) -> str:
    costs = [entry.time for each in standings for entry in each.entries if entry.time >= 0]
    name = standings[0].entries[0].implementation
    if not costs:
        return f"{name} is the only implementation."
    ends = dict.fromkeys(map(duration, (min(costs), max(costs))))
    return f"{name} takes {' to '.join(ends)}."


def _at_one_point(standing: Standing) -> str:
    if len(standing.winners) > 1:
        return f"{_names(standing.winners)} tie for fastest."
    if math.isnan(standing.lead):
        return f"Only {standing.winners[0]} has a right result."
    return f"{standing.winners[0]} is fastest{_margin([standing])}."


def _by_range(standings: Sequence[Standing], axes: list[str]) -> str:
    """Return nothing unless the winners change a few times at most, along one axis of numbers."""
    axis = axes[0]
    if len({each.winners for each in standings}) == 1:
        return f"{_leads(standings[0].winners, True)} at every point{_margin(standings)}."
    if len(axes) > 1 or not all(is_number(each.point[axis]) for each in standings):
        return ""
    ordered = sorted(standings, key=lambda each: each.point[axis])
    ranges = [list(run) for _, run in groupby(ordered, lambda each: each.winners)]
    clauses: list[str] = []
    for run in ranges if len(ranges) <= _MOST_RANGES else ():
        where = f"{'up to' if run[1:] else 'at'} {axis} = {spelt(run[-1].point[axis])}"
        where = "above" if run is ranges[-1] else where
        clauses.append(f"{_leads(run[0].winners, not clauses)} {where}{_margin(run)}")
    return "; ".join(clauses) + "." if clauses else ""


def _leads(winners: Sequence[str], is_first: bool) -> str:
    if len(winners) == 1:
        return f"{winners[0]} {'is fastest' if is_first else 'wins'}"
    return f"{_names(winners)} tie" if winners else "none has a right result"


def _by_count(standings: Sequence[Standing]) -> str:
    wins = Counter(each.winners[0] for each in standings if len(each.winners) == 1)
    clauses: list[str] = []
    for name, number in wins.most_common(_MOST_RANGES):
        where = f"{number:,}" if clauses else f"{number:,} of {len(standings):,} points"
        won = [each for each in standings if each.winners == (name,)]
        clauses.append(f"{_leads([name], not clauses)} at {where}{_margin(won)}")
    if ties := sum(len(each.winners) > 1 for each in standings):
        clauses.append(f"{count(ties, 'point is a tie', 'points are ties')}")
    return "; ".join(clauses) + "."
