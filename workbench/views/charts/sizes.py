"""What charts against a problem size share: the axis, and the points that lie along it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from workbench.model.results.points import Point, is_number, spelt, varied_axes
from workbench.support.text import shortened
from workbench.views.charts.chart import Axis, Line, categories, linear, logarithmic

SERIES_TONES = "blue", "amber", "green", "pink", "grey", "red", "ink", "sand"
_MOST_TICKS = 9


def tone_of(number: int) -> str:
    return SERIES_TONES[number % len(SERIES_TONES)]


def main_axis(points: Sequence[Point]) -> str:
    """Return the axis with the most values, of numbers if there is one, or "" if none varies."""

    def rank(name: str) -> tuple[bool, int]:
        values = {each[name] for each in points}
        return all(map(is_number, values)), len(values)

    return max(varied_axes(points), key=rank, default="")


def slices(points: Sequence[Point], axis: str) -> list[Point]:
    """Return each set of values of the other axes. With chosen points, those may follow `axis`."""
    others = [name for name in varied_axes(points) if name != axis]
    if axis and len({each[axis] for each in points}) == len(points):
        return [{}]
    found = {tuple(each[name] for name in others): None for each in points}
    return [dict(zip(others, each, strict=True)) for each in found]


def size_axis(
    name: str, values: Sequence[Any], marked: Sequence[Any] = ()
) -> tuple[Axis, Callable[[Any], float]]:
    """Return an axis that holds the values, and the function that places one on it.

    If they are few, the `marked` ones, or else all, are its ticks.
    """
    distinct = list(dict.fromkeys(values))
    if len(distinct) < 2 or not all(map(is_number, distinct)):
        return categories(name, [shortened(spelt(each), 20) for each in distinct]), distinct.index
    low, middle, high = min(distinct), sorted(distinct)[len(distinct) // 2], max(distinct)
    if low <= 0 or high < 8 * low or middle > 0.4 * high:
        return linear(name, low, high), float
    axis = logarithmic(f"{name} (log scale)", low, high)
    if len(ticks := sorted(set(marked or distinct))) <= _MOST_TICKS:
        axis = axis._replace(ticks=[(each, spelt(each)) for each in ticks])
    return axis, float


def lines(points: list[tuple[float, float | None]], tone: str) -> list[Line]:
    """A point with no value breaks the line."""
    runs: list[list[tuple[float, float]]] = [[]]
    for x, y in points:
        if y is None:
            runs.append([])
        else:
            runs[-1].append((x, y))
    return [Line(each, tone) for each in runs if len(each) > 1]
