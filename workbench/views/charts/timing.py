"""The samples of a timing, and a replay's graph against direct launches."""

from __future__ import annotations

import statistics

from workbench.model.results.timing import Timing
from workbench.support.text import duration
from workbench.timing.replay import Replay
from workbench.views.charts.chart import (
    Axis,
    Box,
    Chart,
    Dot,
    Hit,
    Label,
    Line,
    categories,
    linear,
    time_axis,
    time_text,
)

_MAX_DOTS = 400


def samples(timing: Timing) -> Chart:
    values, (low, high) = timing.samples, timing.interval
    across = linear("sample", 0, max(len(values) + 1, 6))
    down = time_axis(0.99 * min(values), 1.01 * max(values), timing.emulated)
    chart = Chart("Samples", across, down, 130)
    chart.marks += [
        Box(0, low, across.high, high, "blue", 0.14),
        Line([(0, timing.median), (across.high, timing.median)], "ink", 1),
    ]
    for number in range(0, len(values), len(values) // _MAX_DOTS + 1):
        hit = Hit(f"Sample {number + 1:,}: {time_text(values[number], timing.emulated)}")
        chart.marks.append(Dot(number + 1, values[number], "blue", radius=2.5, hit=hit))
    chart.caption = "The line is the median, and the band is its 95% interval."
    return chart


def graph_against_direct(replay: Replay, emulated: bool) -> list[Chart]:
    """Chart device and host time. On the CPU device the host does the work, so they are one."""
    ways = {"graph": replay.graph, "direct": replay.direct}
    ways = {name: runs for name, runs in ways.items() if runs}
    titles = ["Emulated time"] if emulated else ["Device time", "Host time"]
    charts = []
    for which, title in enumerate(titles):
        times = [statistics.median(run[which] for run in runs) for runs in ways.values()]
        names = categories("", list(ways), downward=True)
        chart = Chart(f"{title} per run", Axis(0, 1.35 * max(times) or 1), names, 20 * len(ways))
        for row, time in enumerate(times):
            chart.marks += [
                Box(0, row - 0.33, time, row + 0.33, "grey" if row else "blue"),
                Label(time, row, duration(time), tone="ink", dx=6),
            ]
        if emulated:
            chart.caption = "The emulator runs a graph as direct launches, so any gap is noise."
        charts.append(chart)
    return charts
