"""The sizes that were not asked for: those between the tuned ones, and the awkward ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product

from workbench.model.results.dispatch import Span
from workbench.model.results.points import Point, key_of, varied_axes
from workbench.support.numbers import round_up
from workbench.tuning.dispatch.rule import Region

# Sizes in between are multiples of this if the tuned ones are, as real ones mostly are.
USUAL_STEP = 16
_MOST_SEARCHED = 1 << 13


def range_axes(points: Sequence[Point]) -> list[str]:
    """Return the axes that have values in between: those of several whole numbers from 1 up."""
    return [x for x in varied_axes(points) if all(type(p[x]) is int and p[x] > 0 for p in points)]


def steps_of(points: Sequence[Point], axes: list[str], most: int) -> dict[str, int]:
    """Return, for each axis, the largest factor of `most` that divides all of its values."""
    return {x: math.gcd(most, *(each[x] for each in points)) for x in axes}


def between(
    points: Sequence[Point],
    steps: Mapping[str, int],
    shares: Sequence[float],
    most: int,
    is_wanted: Callable[[Point, Point], bool] = lambda start, end: True,
) -> list[Point]:
    """Return points part of the way, on a log scale, from each to its nearest larger one.

    They are multiples of their axes' `steps`.
    """
    axes = list(steps)
    found: dict[object, Point] = {}
    for number, point in enumerate(sorted(points, key=lambda each: [each[x] for x in axes])):
        larger = [x for x in points if x != point and all(x[a] >= point[a] for a in axes)]
        # One that is larger on every axis leads to a point that is new on each.
        larger = [x for x in larger if all(x[a] > point[a] for a in axes)] or larger
        to = min(larger, key=lambda x: math.prod(x[a] for a in axes), default=None)
        if to and is_wanted(point, to):
            share = shares[number % len(shares)]
            middle = {x: point[x] ** (1 - share) * to[x] ** share for x in axes}
            made = point | {x: round(middle[x] / steps[x]) * steps[x] for x in axes}
            found[key_of(made)] = made
    for each in points:
        found.pop(key_of(each), None)
    every = list(found.values())
    if len(every) <= most:
        return every
    return [every[round(n * (len(every) - 1) / (most - 1))] for n in range(most)]


def tightened(region: Region) -> Region | None:
    """Make each span start and end at a size that it has. Return None if one has none."""
    found = {}
    for axis, span in region.items():
        sizes = range(round_up(span.low, span.step), span.high + 1, span.step)
        if (low := next(filter(span.has, sizes[:_MOST_SEARCHED]), None)) is None:
            return None
        found[axis] = span._replace(low=low, high=next(filter(span.has, reversed(sizes))))
    return found


def edges(region: Region) -> list[Point]:
    """Return each corner of a tight region, and the largest size in it with the fewest factors."""
    ends = product(*({span.low, span.high} for span in region.values()))
    corners = [dict(zip(region, each, strict=True)) for each in sorted(ends)]
    return [*corners, {axis: _awkward(span) for axis, span in region.items()}]


def _awkward(span: Span) -> int:
    def small_factors(size: int) -> tuple[bool, int]:
        steps = size // span.step
        return steps % 2 == 0, math.gcd(steps, 3 * 5 * 7)

    sizes = range(span.high, span.low - 1, -span.step)[:_MOST_SEARCHED]
    return min(filter(span.has, sizes), key=small_factors)
