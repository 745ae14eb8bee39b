"""Fits a rule, checks it at its own edges, and fits it again until none is left unchecked."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.formats.exporters import standalone
from workbench.formats.exporters.launch_formulas import LaunchFormulas, Observation, sources_of
from workbench.model.launch.config import Config
from workbench.model.results.dispatch import Case, CheckedSize, Dispatch, Span
from workbench.model.results.points import Point, key_of, point_label, stored
from workbench.model.results.sweep import RIGHT
from workbench.support.text import count
from workbench.tuning.dispatch import other_sizes
from workbench.tuning.dispatch.rule import Leaf, RuleFitter, best_sets
from workbench.tuning.dispatch.time_table import Size, TimeTable

# A held-out size must not steer the rule, except by a config's being wrong there.
_WEIGHTS = {"tuned": 1.0, "between": 1.0, "edge": 0.01, "held out": 0.0}
_MOST_BETWEEN, _MOST_HELD_OUT, _MOST_ROUNDS = 16, 4, 8
# The shortlist has each size's two fastest, and a few more that are within this factor of its best.
_LEADERS, _MOST_LEADERS, _NEAR = 2, 8, 1.2
# Where the winner changes and more than this factor is at stake, the gap is halved some times.
_WORTH_HALVING, _HALVINGS, _MOST_HALVED = 1.08, 2, 6


class _Group(NamedTuple):
    """The tuned points that agree on each axis that has no values in between."""

    fixed: Point
    points: list[Point]

    def has(self, size: Size) -> bool:
        return stored(self.fixed).items() <= stored(size.point).items()


class DispatchBuilder:
    """`advance` is called with the number of sizes that have just been done."""

    def __init__(
        self, table: TimeTable, points: list[Point], most: int, advance: Callable[[int], object]
    ) -> None:
        self._table, self._points, self._most, self._advance = table, points, most, advance
        self._axes = other_sizes.range_axes(list(map(stored, points)))
        groups: dict[object, _Group] = {}
        for point in points:
            fixed = {name: value for name, value in point.items() if name not in self._axes}
            groups.setdefault(key_of(fixed), _Group(fixed, [])).points.append(point)
        self._groups = list(groups.values())
        self._shortlist: dict[Config, None] = {}
        self._step = other_sizes.USUAL_STEP

    def build(self) -> Dispatch:
        tuned = [self._table.add(point, "tuned") for point in self._points]
        for size in tuned:
            self._table.sweep(size)
            self._advance(1)
        if not any(each.ranking for each in tuned):
            return self.so_far()
        self._make_shortlist(tuned)
        self._find_the_step()
        for size in self._between():
            self._fill_at(size)
        for size in self._held_out():
            self._table.sweep(size)
            self._advance(1)
        self._fill()
        for _ in range(_HALVINGS):
            self._halve_gaps(self._choose()[0])
        chosen, gains = self._choose()
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            leaves = [(group, leaf) for group in self._groups for leaf in self._fit(group, chosen)]
            unchecked = [self._unchecked(*each) for each in leaves]
            if not (any(unchecked) and rounds_left):
                break
            edges = [
                (self._table.add(point, "edge"), chosen[leaf.column or 0])
                for (_, leaf), points in zip(leaves, unchecked, strict=True)
                for point in points
            ]
            self._try_edges([size for size, _ in edges], chosen)
            # The last rounds are kept for configs that are wrong.
            slow = [x for x, own in edges if rounds_left > _MOST_ROUNDS / 2 and self._loses(x, own)]
            for size in slow:
                size.role = "between"
            if slow or not all(size.time(own) >= 0 for size, own in edges):
                self._fill()
                chosen, gains = self._choose()
        kept = [each for each, missing in zip(leaves, unchecked, strict=True) if not missing]
        return self._dispatch(chosen, kept, gains)

    def so_far(self) -> Dispatch:
        tuned = self._table.tuned
        points = tuple(stored(each.point) for each in tuned if each.sweep)
        sweeps = tuple(each.sweep for each in tuned if each.sweep)
        return Dispatch(points, sweeps, warnings=tuple(self._table.warnings))

    def _make_shortlist(self, tuned: list[Size]) -> None:
        """It has each size's leaders, and the configs that do best over all sizes together."""
        every = list(dict.fromkeys(choice for size in tuned for choice in size.ranking))
        sets = best_sets(self._table.costs(tuned, every), np.ones(len(tuned)), self._most)
        self._shortlist = dict.fromkeys(every[n] for columns, _ in sets for n in columns)
        for size in tuned:
            self._shortlist |= _leaders(size)

    def _steps(self, group: _Group, most: int | None = None) -> dict[str, int]:
        return other_sizes.steps_of(group.points, self._axes, most or self._step)

    def _find_the_step(self) -> None:
        """Many kernels take only multiples of a tile, so the step doubles until all sizes work."""
        while any(self._steps(x, 2 * self._step) != self._steps(x) for x in self._groups):
            if all(map(self._fill_at, self._between())):
                return
            self._step *= 2

    def _between(self) -> Iterator[Size]:
        """Each is added to the table only when it is taken from here."""
        most = max(_MOST_BETWEEN // len(self._groups), 2)
        for group in self._groups:
            for point in other_sizes.between(group.points, self._steps(group), [0.5], most):
                yield self._table.add(point, "between")

    def _held_out(self) -> list[Size]:
        most, found = max(_MOST_HELD_OUT // len(self._groups), 2), list[Size]()
        for group in self._groups:
            for point in other_sizes.between(group.points, self._steps(group), [0.3, 0.8], most):
                found.append(self._table.add(point, "held out"))
        return [each for each in found if each.role == "held out"]

    def _fill(self) -> None:
        has_grown = True
        while has_grown:
            length = len(self._shortlist)
            for size in self._table.sizes.values():
                self._fill_at(size)
            has_grown = len(self._shortlist) > length

    def _fill_at(self, size: Size) -> bool:
        """Run the shortlist, or all configs if none of it is right. Tell whether any config is."""
        is_new = not (size.trials or size.failure)
        self._table.fill(size, list(self._shortlist))
        if not (size.failure or any(size.time(x) >= 0 for x in self._shortlist)):
            if size.sweep is None:
                self._table.sweep(size)
            self._shortlist |= _leaders(size)
        self._advance(is_new)
        return bool(size.ranking)

    def _halve_gaps(self, chosen: list[Config]) -> None:
        """A range ends at a size that ran, so the next range's config gets all of the gap."""

        def matters(start: Point, end: Point) -> bool:
            below, above = (self._table.sizes[key_of(each)] for each in (start, end))
            own, next_one = (
                next((x for x in each.ranking if x in chosen), None) for each in (below, above)
            )
            if own is None or next_one is None:
                return False
            return above.time(own) >= 0 and below.time(next_one) > _WORTH_HALVING * below.time(own)

        most = max(_MOST_HALVED // len(self._groups), 2)
        for group in self._groups:
            points = [each.point for each in self._fitted(group) if each.ranking]
            for point in other_sizes.between(points, self._steps(group), [0.5], most, matters):
                self._table.add(point, "between")
        self._fill()

    def _try_edges(self, edges: list[Size], chosen: list[Config]) -> None:
        """With no reference, a config is known to be right only by agreeing with others."""
        unsure = (each for each in self._table.tuned if each.lacks_reference)
        others = (x for size in unsure for x in size.ranking[:_LEADERS])
        tried = list(dict.fromkeys([*chosen, *others]))
        for size in {key_of(each.point): each for each in edges}.values():
            self._table.fill(size, tried)
            self._advance(1)

    def _loses(self, size: Size, choice: Config) -> bool:
        """Tell whether a config is clearly slow at a size that is a multiple of the step."""
        steps = next(self._steps(each) for each in self._groups if each.has(size))
        is_usual = not any(size.point[axis] % step for axis, step in steps.items())
        return is_usual and size.time(choice) > _NEAR * size.best

    def _fitted(self, group: _Group) -> list[Size]:
        return [
            x for x in self._table.sizes.values() if group.has(x) and x.role in ("tuned", "between")
        ]

    def _choose(self) -> tuple[list[Config], list[float]]:
        sizes, choices = list(self._table.sizes.values()), list(self._shortlist)
        costs, weights = self._table.costs(sizes, choices), _weights(sizes)
        sets = best_sets(costs, weights, self._most)
        counted = np.isfinite(costs).any(axis=1) & (weights > 0)
        means = (
            np.average(costs[counted][:, x].min(axis=1), weights=weights[counted]) for x, _ in sets
        )
        return [choices[n] for n in sets[-1][0]], [math.exp(each) for each in means]

    def _fit(self, group: _Group, chosen: list[Config]) -> list[Leaf]:
        sizes = list(filter(group.has, self._table.sizes.values()))
        ends = [each.point for each in self._fitted(group)]
        thresholds = {axis: sorted({each[axis] for each in ends}) for axis in self._axes}
        points, costs = [each.point for each in sizes], self._table.costs(sizes, chosen)
        whole = {axis: Span(values[0], values[-1]) for axis, values in thresholds.items()}
        leaves = RuleFitter(points, costs, _weights(sizes), thresholds).fit(whole)
        regions = ((other_sizes.tightened(each.region), each.column) for each in leaves)
        return [Leaf(region, n) for region, n in regions if region is not None and n is not None]

    def _unchecked(self, group: _Group, leaf: Leaf) -> list[Point]:
        every = (group.points[0] | each for each in other_sizes.edges(leaf.region))
        return [each for each in every if key_of(each) not in self._table.sizes]

    def _dispatch(
        self, chosen: list[Config], leaves: list[tuple[_Group, Leaf]], gains: list[float]
    ) -> Dispatch:
        leaves.sort(key=lambda pair: (self._groups.index(pair[0]), *pair[1].region.values()))
        used = list(dict.fromkeys(chosen[leaf.column or 0] for _, leaf in leaves))
        sizes, rule, formulas = list(self._table.sizes.values()), [], []
        for group, (region, column) in leaves:
            choice = chosen[column or 0]
            own = [each for each in sizes if group.has(each) and choice in each.seen]
            observe = partial(self._observe, group, choice)
            formulas.append(found := LaunchFormulas(region, [x.seen[choice] for x in own], observe))
            settings = found.settings(list({x: None for each in own for x in each.own.settings()}))
            fixed = stored(group.fixed)
            rule.append(Case(region, fixed, used.index(choice), *settings, found.integers()))
        is_one_kernel = len(self._table.fingerprints) == 1
        made = replace(
            self.so_far(),
            configs=tuple(used),
            rule=tuple(rule),
            sizes=tuple(
                CheckedSize(stored(x.point), x.role, tuple(map(x.time, used)), x.best)
                for x in sizes
            ),
            gains=tuple(gains),
            sources=sources_of(rule),
            fingerprint=min(self._table.fingerprints) if is_one_kernel else "",
        )
        gaps = [x for x in sizes if not made.case_at(stored(x.point))]
        warnings = (*made.warnings, *([_gap_warning(gaps)] if gaps else ()))
        return replace(made, exports=standalone.of_dispatch(made, formulas), warnings=warnings)

    def _observe(self, group: _Group, choice: Config, point: Point) -> Observation | None:
        return self._table.observe(point | group.fixed, choice)


def _leaders(size: Size) -> dict[Config, None]:
    near = [x for x in size.ranking[:_MOST_LEADERS] if size.time(x) <= _NEAR * size.best]
    return dict.fromkeys([*size.ranking[:_LEADERS], *near])


def _weights(sizes: Sequence[Size]) -> np.ndarray:
    return np.array([_WEIGHTS[each.role] for each in sizes])


def _gap_warning(gaps: list[Size]) -> str:
    first = gaps[0]
    failed = next((each.reason for each in first.trials.values() if each.status not in RIGHT), "")
    more = f" and {count(len(gaps) - 1, 'other size')} that were tried" if gaps[1:] else ""
    cause = first.failure or failed
    where = point_label(first.point) + more
    return f"The rule has no config for {where}, or for sizes like that. {cause}".strip()
