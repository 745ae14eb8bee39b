"""Chooses a few configs from a table of times, and fits a decision tree that picks among them.

A cost is the logarithm of a config's time over the best at that size, and infinite if it is wrong.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.model.results.dispatch import Span
from workbench.model.results.points import Point

# The cost of a size that gets no config, though one is right there.
_UNCOVERED = 10.0
# A further config or line must gain this much, as a geometric mean over the sizes.
_GAIN_OF_A_CONFIG, _GAIN_OF_A_LINE = 0.004, 0.002
_STEPS = 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4, 2

Region = dict[str, Span]


class Leaf(NamedTuple):
    """`column` is the position of its config in the table, or None if it has none."""

    region: Region
    column: int | None


def best_sets(costs: np.ndarray, weights: np.ndarray, most: int) -> list[tuple[list[int], float]]:
    """Return the best one column, two and so on, each with its mean cost, while they gain."""
    capped = np.minimum(costs, _UNCOVERED)
    # A size that only one config is right at counts in full, whatever its weight.
    scaled = np.where(np.isfinite(costs), capped * weights[:, None], _UNCOVERED)
    scaled = scaled[np.isfinite(costs).any(axis=1)] / weights.sum()

    def best_beside(others: list[int]) -> tuple[int, float]:
        totals = np.minimum(scaled, scaled[:, others].min(axis=1, initial=np.inf)[:, None]).sum(
            axis=0
        )
        return int(totals.argmin()), float(totals.min())

    found: list[tuple[list[int], float]] = []
    chosen: list[int] = []
    while len(chosen) < min(most, costs.shape[1]):
        column, total = best_beside(chosen)
        chosen = [*chosen, column]
        # An early choice may be a compromise that later ones make needless.
        for _ in range(3 * len(chosen)):
            column, total = best_beside(chosen[1:])
            chosen = [*chosen[1:], column]
        if found and total > found[-1][1] - _GAIN_OF_A_CONFIG:
            break
        found.append((chosen, total))
    return found


class RuleFitter:
    """A range may end only at one of its axis's `thresholds`, so there are few edges to check."""

    def __init__(
        self,
        points: Sequence[Point],
        costs: np.ndarray,
        weights: np.ndarray,
        thresholds: Mapping[str, Sequence[int]],
    ) -> None:
        self._values = {axis: np.array([each[axis] for each in points]) for axis in thresholds}
        self._thresholds, self._is_right = thresholds, np.isfinite(costs)
        self._costs = np.where(
            self._is_right, np.minimum(costs, _UNCOVERED) * weights[:, None], np.inf
        )
        self._line = _GAIN_OF_A_LINE * weights.sum()

    def fit(self, region: Region) -> list[Leaf]:
        leaves: list[Leaf] = []
        for leaf in self._grown(region, np.arange(len(self._costs)))[0]:
            both = _joined(leaves[-1], leaf) if leaves else None
            leaves = [*leaves[:-1], both] if both else [*leaves, leaf]
        return leaves

    def _leaf(self, rows: np.ndarray) -> tuple[int | None, float]:
        totals = self._costs[rows].sum(axis=0)
        if np.isfinite(totals).any():
            return int(totals.argmin()), float(totals.min())
        return None, _UNCOVERED * int(self._is_right[rows].any(axis=1).sum())

    def _grown(self, region: Region, rows: np.ndarray) -> tuple[list[Leaf], float]:
        """Split until no more can be gained, and keep a split only if it pays for its line."""
        column, cost = self._leaf(rows)
        whole = [Leaf(region, column)], cost + self._line
        least = self._costs[rows].min(axis=1, initial=np.inf)
        if cost < least[np.isfinite(least)].sum() + self._line:
            return whole
        splits = [pair for pair in self._splits(region, rows) if all(len(x[1]) for x in pair)]
        if not splits:
            return whole
        best = min(splits, key=lambda pair: round(sum(self._leaf(x[1])[1] for x in pair), 9))
        (first, one), (second, other) = (self._grown(*each) for each in best)
        return (first + second, one + other) if one + other < whole[1] else whole

    def _splits(
        self, region: Region, rows: np.ndarray
    ) -> Iterator[list[tuple[Region, np.ndarray]]]:
        """Of steps that do equally well, the largest comes first, since it claims the least."""
        for axis, span in region.items():
            values = self._values[axis][rows]
            for end in self._thresholds[axis]:
                below, above = span._replace(high=end), span._replace(low=end + 1)
                yield [
                    (region | {axis: below}, rows[values <= end]),
                    (region | {axis: above}, rows[values > end]),
                ]
        for axis, span in () if self._is_right[rows].all() else region.items():
            values = self._values[axis][rows]
            for step in self._steps(axis, span):
                yield [
                    (region | {axis: span._replace(step=step)}, rows[values % step == 0]),
                    (region | {axis: span._replace(skipped=step)}, rows[values % step != 0]),
                ]

    def _steps(self, axis: str, span: Span) -> list[int]:
        shared = int(np.gcd.reduce(self._thresholds[axis]))
        every = sorted({shared, *_STEPS}, reverse=True)
        return [x for x in every if x > span.step and not x % span.step and not span.skipped % x]


def _joined(first: Leaf, second: Leaf) -> Leaf | None:
    """An early split may part two ranges that end up with the same config."""
    differing = [axis for axis, span in first.region.items() if span != second.region[axis]]
    if first.column != second.column or len(differing) != 1:
        return None
    a, b = (each.region[differing[0]] for each in (first, second))
    if (a.high + 1, a.step, a.skipped) != (b.low, b.step, b.skipped):
        return None
    return Leaf(first.region | {differing[0]: a._replace(high=b.high)}, first.column)
