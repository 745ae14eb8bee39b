"""Each config of a dispatch against the problem size, and what each further config buys."""

from __future__ import annotations

import math
from typing import Any

from workbench.errors import ArgumentValueError
from workbench.model.results.dispatch import CheckedSize, Dispatch
from workbench.model.results.points import Point, point_label
from workbench.support.text import count, shortened
from workbench.views.charts import sizes
from workbench.views.charts.chart import Axis, Box, Chart, Dot, Hit, Label, categories, linear
from workbench.views.dispatches import short_name

_HIGHEST, _MOST_SLICES = 2.0, 6


def slices_of(dispatch: Dispatch) -> tuple[str, list[Point]]:
    axis = sizes.main_axis(dispatch.points)
    return axis, sizes.slices(dispatch.points, axis)


def every_slice(dispatch: Dispatch) -> list[Chart]:
    axis, every = slices_of(dispatch)
    return [configs(dispatch, axis, each) for each in every[:_MOST_SLICES] or [{}]]


def configs(dispatch: Dispatch, axis: str, fixed: Point) -> Chart:
    """Chart each config's time over the best, on a band of the colour that the rule picks."""
    roles = "tuned", "between", "held out"
    shown = [x for x in dispatch.sizes if x.role in roles and fixed.items() <= x.point.items()]
    if not (shown and axis and dispatch.rule):
        raise ArgumentValueError("There is no rule over several sizes to draw.")
    across, place = sizes.size_axis(
        axis, [x.point[axis] for x in shown], [x[axis] for x in dispatch.points]
    )
    shown.sort(key=lambda each: place(each.point[axis]))
    ratios = [[time / (each.best or math.nan) for time in each.times] for each in shown]
    top = min(max([1.1, *(x for each in ratios for x in each if x > 0)]), _HIGHEST)
    up = linear("time over the best there", 1, top, "×")
    chart = Chart(f"Configs at {point_label(fixed)}" if fixed else "Configs", across, up, 190)
    places = [place(each.point[axis]) for each in shown]
    chart.marks += _bands(dispatch, axis, shown, places, chart)
    for position in range(len(dispatch.configs)):
        tone, name = sizes.tone_of(position), short_name(position)
        values = [each[position] if each[position] <= up.high else None for each in ratios]
        chart.legend.append((shortened(f"{name} {dispatch.label(position)}", 60), tone))
        chart.marks += sizes.lines(list(zip(places, values, strict=True)), tone)
        for size, x, y, each in zip(shown, places, values, ratios, strict=True):
            if each[position] > up.high:
                continue
            outcome = "not right here" if y is None else f"{each[position]:.2f}× the best"
            hit = Hit(f"{name} at {point_label(size.point)} ({size.role})\n{outcome}")
            shape: Any = "x" if y is None else "D" if size.role == "held out" else "o"
            chart.marks.append(Dot(x, y or up.high, tone, shape, 3, hit))
    chart.caption = (
        "The background is the rule's config. A diamond is a size that it was not fitted to, and "
        f"a cross a config that failed. Times over {_HIGHEST:g}× are left out."
    )
    return chart


def _bands(
    dispatch: Dispatch, axis: str, shown: list[CheckedSize], places: list[float], chart: Chart
) -> list[Box]:
    """A range of the rule ends at a size that was fitted, so each size's config holds below it."""
    bands, is_numeric, reached = [], type(places[0]) is float, chart.x.low
    for size, place in zip(shown, places, strict=True):
        if case := dispatch.case_at(size.point):
            start, end = (reached, place) if is_numeric else (place - 0.5, place + 0.5)
            # A range of one size would have no width.
            if is_numeric and (span := case.spans.get(axis)) and span.low < span.high:
                start = max(start, span.low - span.step, places[0])
            tone, reached = sizes.tone_of(case.position), end
            bands.append(Box(start, chart.y.low, end, chart.y.high, tone, 0.14))
    return bands


def gains(dispatch: Dispatch) -> Chart:
    if not dispatch.gains:
        raise ArgumentValueError("No config was chosen.")
    names = [count(n + 1, "config") for n in range(len(dispatch.gains))]
    worst = max([0.01, *(each - 1 for each in dispatch.gains if each < math.inf)])
    rows = categories("", names, downward=True)
    chart = Chart("What each further config buys", Axis(0, 1.7 * worst), rows, 22 * len(names))
    for row, gain in enumerate(dispatch.gains):
        length = gain - 1 if gain < math.inf else 0
        words = f"{gain - 1:.1%} behind the best" if gain < math.inf else "not right at every size"
        chart.marks += [
            Box(0, row - 0.33, length, row + 0.33, "blue"),
            Label(length, row, words, tone="ink", dx=6),
        ]
    chart.caption = "Each is a geometric mean over the sizes, with the best of that many at each."
    return chart
