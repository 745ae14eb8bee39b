"""A sweep's trials, one mark each: ranking, samples, progress, resources and the roofline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.results.sweep import ENERGY, config_label
from workbench.model.results.trial_columns import Array
from workbench.support.text import elided, rate, setting, shortened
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
    logarithmic,
)
from workbench.views.sweep_data import SweepData, value_of

_LEADERS, _ROW_HEIGHT, _CHARS, _MAX_SAMPLES, _HEIGHT = 12, 19, 36, 60, 220
# Of dots that would fall in one of this many cells across and down, one is drawn.
_CELLS = (160, 60)
_MAX_DOTS = 1200
NO_TIMES = "No trial here has a time."


def _legend(data: SweepData) -> list[tuple[str, str]]:
    words = ("fastest, and ties", "slower") if data.by_time else ("best", "the others")
    return list(zip(words, ("blue", "grey"), strict=True))


def _leaders(data: SweepData, rows: Sequence[int], picked: Sequence[int]) -> list[int]:
    """Return the first of the sorted `rows` that have a score, and then those picked."""
    chosen = dict.fromkeys([*islice(rows, _LEADERS), *sorted(picked)])
    leaders = [row for row in chosen if not math.isnan(data.scores[row])]
    if not leaders:
        raise ArgumentValueError(NO_TIMES)
    return leaders


def _by_row(title: str, data: SweepData, leaders: list[int], across: Axis) -> Chart:
    """Return a chart with a row to pick for each trial, named by its settings."""
    trials, heading = [data.trials[row] for row in leaders], ""
    labels = [config_label(trial.config, data.names) for trial in trials]
    if max(map(len, labels)) > _CHARS and data.names:
        names = [n for n in data.names if len({repr(value_of(t, n)) for t in trials}) > 1]
        names = names or data.names
        room = max(_CHARS // len(names), 7)
        labels = [" · ".join(elided(setting(value_of(t, n)), room) for n in names) for t in trials]
        heading = shortened(" · ".join(names), 140)
    down = categories(heading, [elided(label, _CHARS + 12) for label in labels], downward=True)
    chart = Chart(title, across, down, _ROW_HEIGHT * len(leaders), legend=_legend(data))
    for place, row in enumerate(leaders):
        hit = Hit(data.describe(row), row, f"trial {row}")
        chart.marks.append(
            Box(across.low, place - 0.5, across.high, place + 0.5, "blue", 0, hit=hit)
        )
    return chart


def ranking(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    leaders = _leaders(data, rows, picked)
    trials = [data.trials[row] for row in leaders]
    if not data.by_time:
        chart = _by_row("Ranking", data, leaders, _axis(data, np.array(leaders)))
        scores = data.scores[leaders].tolist()
        chart.marks += [Dot(scores[n], n, data.tone(trial)) for n, trial in enumerate(trials)]
        return [chart]
    times = [time for t in trials for time in (t.time, *t.interval) if not math.isnan(time)]
    chart = _by_row("Ranking", data, leaders, data.axis(min(times), max(times)))
    for place, trial in enumerate(trials):
        if trial.samples:
            chart.marks.append(Line([(end, place) for end in trial.interval], data.tone(trial), 2))
        chart.marks.append(Dot(trial.time, place, data.tone(trial)))
    start = data.sweep.timed_start
    if start and chart.x.low <= start.time <= chart.x.high:
        ends = [(start.time, chart.y.low), (start.time, chart.y.high)]
        chart.marks.append(Line(ends, "amber", dashed=True))
        chart.legend.append(("starting config", "amber"))
    chart.caption = "There are no samples, so no intervals."
    if any(trial.samples for trial in trials):
        chart.caption = "Lines are 95% intervals for the median."
        if trials[0].reported_time is not None:
            chart.caption += " Dots are the times that the file reports, which may be means."
    return [chart]


def samples(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    leaders = [row for row in _leaders(data, rows, picked) if data.trials[row].samples]
    if not leaders:
        raise ArgumentValueError("These trials have no samples.")
    ordered = [sorted(data.trials[row].samples) for row in leaders]
    across = data.axis(min(map(min, ordered)), max(map(max, ordered)), "time")
    chart = _by_row("Samples", data, leaders, across)
    for place, (row, values) in enumerate(zip(leaders, ordered, strict=True)):
        tone = data.tone(data.trials[row])
        low, middle, high = map(float, np.quantile(values, (0.25, 0.5, 0.75)))
        chart.marks.append(Box(low, place - 0.36, high, place + 0.36, tone, 0.2))
        shown = [*values[:: len(values) // _MAX_SAMPLES + 1], values[-1]]
        chart.marks += [Dot(value, place, tone, radius=2) for value in dict.fromkeys(shown)]
        chart.marks.append(Dot(middle, place, "ink", "|", 7))
    chart.caption = "A dot is a sample. The box spans the quartiles, and the tick is the median."
    return [chart]


def _shares(axis: Axis, values: Array) -> Array:
    if axis.log:
        values, axis = np.log(values), Axis(math.log(axis.low), math.log(axis.high))
    return (values - axis.low) / (axis.high - axis.low)


def _scatter(
    chart: Chart,
    data: SweepData,
    rows: Array,
    xs: Array,
    ys: Array,
    picked: Sequence[int],
    failed: bool = False,
) -> None:
    """Add a dot for each trial. Where there are many, only the best of each cell is drawn."""
    kept, cells = np.arange(len(rows)), np.array(_CELLS, float)
    while len(kept) > _MAX_DOTS:
        across, down = (
            (_shares(axis, values) * n).astype(int)
            for axis, values, n in zip((chart.x, chart.y), (xs, ys), cells, strict=True)
        )
        kept, cells = np.unique(across * 1000 + down, return_index=True)[1], cells / 1.25
    if len(kept) < len(rows):
        chart.caption = "Overlapping dots are thinned, keeping the best."
    for place in np.union1d(kept, np.flatnonzero(np.isin(rows, picked)))[::-1]:
        row = int(rows[place])
        hit = Hit(data.describe(row), row, f"trial {row}")
        dot = Dot(float(xs[place]), float(ys[place]), data.tone(data.trials[row]), hit=hit)
        dot = dot._replace(radius=2.5 if len(kept) > 200 else 3.5)
        chart.marks.append(dot._replace(shape="x", radius=3) if failed else dot)


def _axis(data: SweepData, rows: Array) -> Axis:
    if not len(rows):
        raise ArgumentValueError(NO_TIMES)
    return data.axis(float(data.scores[rows].min()), float(data.scores[rows].max()))


def progress(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    timed = data.timed(rows)
    across = linear("trial, in run order", 0, max(len(data.trials), 6))
    chart = Chart("Search progress", across, _axis(data, timed), _HEIGHT)
    in_turn = timed[np.argsort(data.run_numbers[timed])]
    better = np.maximum if data.sweep.maximize else np.minimum
    turns, best = data.run_numbers[in_turn], better.accumulate(data.scores[in_turn])
    gains = np.flatnonzero(np.diff(best, prepend=math.inf))
    gains = np.union1d(gains[:: len(gains) // _MAX_DOTS + 1], gains[-1:])
    ends = [*turns[gains[1:]], len(data.trials)]
    steps = [
        (float(x), float(best[n]))
        for n, end in zip(gains, ends, strict=True)
        for x in (turns[n], end)
    ]
    chart.marks.append(Line(steps, "green", 2))
    _scatter(chart, data, timed, data.run_numbers[timed], data.scores[timed], picked)
    failures = np.setdiff1d(np.asarray(rows, int), timed)
    top = np.full(len(failures), chart.y.high)
    _scatter(chart, data, failures, data.run_numbers[failures], top, picked, failed=True)
    chart.legend = [*_legend(data), ("best so far", "green")]
    if len(failures):
        chart.legend.append(("failed (×)", "red"))
    return [chart]


def by_resource(
    name: str, data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()
) -> list[Chart]:
    column, timed = data.column(name), data.timed(rows)
    known = timed[np.isfinite(column[timed])]
    if not len(known):
        cause = "The CPU device has no registers." if data.sweep.emulated else ""
        raise ArgumentValueError(f"No timed trial here reports its {name}. {cause}".strip())
    values = column[known]
    if name == "registers":
        across = linear("registers per thread", values.min() - 3, values.max() + 3)
    else:
        across = linear(
            "occupancy, at most" if data.sweep.emulated else "occupancy", 0, 1, "%", 0.01
        )
    title = f"{'Time' if data.by_time else data.sweep.objective} against {name}"
    chart = Chart(title, across, _axis(data, known), _HEIGHT, legend=_legend(data))
    _scatter(chart, data, known, values, data.scores[known], picked)
    return [chart]


def metric_axes(data: SweepData, x: str | None, y: str | None) -> tuple[str, str]:
    """Return the two asked for, or else time and the first metric."""
    if not data.metrics:
        raise ArgumentValueError("This sweep has no metric but time.")
    for name in filter(None, (x, y)):
        data.sweep.ranked_by(name)
    first = "time", data.sweep.objective, *sorted(data.metrics, key=lambda name: name != ENERGY)
    others = (name for name in first if name not in (x, y))
    across = x or next(others)
    return across, y or next(name for name in others if name != across)


def metrics(
    data: SweepData,
    rows: Sequence[int],
    picked: Sequence[int] = (),
    x: str | None = None,
    y: str | None = None,
) -> list[Chart]:
    names, chosen = metric_axes(data, x, y), np.sort(np.asarray(rows, int))
    xs, ys = map(data.metric, names)
    known = chosen[np.isfinite(xs[chosen] + ys[chosen])]
    if not len(known):
        raise ArgumentValueError(f"No trial here has both {names[0]} and {names[1]}.")
    across, down = (
        data.axis(float(values[known].min()), float(values[known].max()), name)
        for values, name in zip((xs, ys), names, strict=True)
    )
    title = " against ".join(map(data.name_of, names[::-1]))
    chart = Chart(title, across, down, _HEIGHT, legend=_legend(data))
    if "time" in names and (other := names[names[0] == "time"]) == ENERGY:
        front = ((each.time, each.metrics[other]) for each in data.sweep.pareto_front(other))
        points = [pair if names[0] == "time" else pair[::-1] for pair in front]
        inside = [
            (a, b)
            for a, b in points
            if across.low <= a <= across.high and down.low <= b <= down.high
        ]
        chart.marks.append(Line(inside, "green", 2))
        chart.legend.append(("Pareto front", "green"))
        chart.caption = "No other config beats one on the front in both time and energy."
    _scatter(chart, data, known, xs[known], ys[known], picked)
    return [chart]


def roofline(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    rates, timed, times = data.rates, data.timed(rows), data.metric("time")
    timed = timed[(rates.flops[timed] > 0) & (rates.bytes[timed] > 0) & (times[timed] > 0)]
    if not len(timed):
        raise ArgumentValueError("No timed trial here has both flops and bytes above 0.")
    xs, ys = rates.flops[timed] / rates.bytes[timed], rates.flops[timed] / times[timed]
    left, right, low, high = xs.min() / 3, xs.max() * 3, ys.min() / 2, ys.max() * 2
    bandwidth, compute = rates.peak_bytes_per_second, rates.peak_flops_per_second
    if bandwidth and compute:
        left, right = min(left, compute / bandwidth / 8), max(right, 8 * compute / bandwidth)
        low, high = min(low, left * bandwidth), max(high, 2 * compute)
    label = f"{'emulated throughput' if data.sweep.emulated else 'throughput'} (log scale)"
    chart = Chart(
        "Roofline",
        logarithmic("FLOP per byte (log scale)", left, right),
        logarithmic(label, low, high, lambda speed: rate(speed, "FLOP/s")),
        _HEIGHT,
        legend=_legend(data),
    )
    if bandwidth and compute:
        roof = [(left, left * bandwidth), (compute / bandwidth, compute), (right, compute)]
        chart.marks += [
            Line(roof, "ink"),
            Label(right, compute, f"{rate(compute, 'FLOP/s')} {rates.precision}", "end", dy=-9),
            Label(*roof[1], f"{rate(bandwidth, 'B/s')} copy", "end", dx=-10, dy=-5),
        ]
    _scatter(chart, data, timed, xs, ys, picked)
    roofs = "The roofs are this GPU's measured peaks."
    if data.sweep.emulated:
        roofs = "The CPU device has no roofs."
    elif bandwidth and not compute:
        roofs = "It uses tensor cores or 16-bit arithmetic, whose roofs are in a trial's profile."
    elif not bandwidth:
        roofs = "The GPU was too busy or too full to measure its peaks. Show the sweep again later."
    chart.caption = f"Flops and bytes are as the kernel declares. {roofs} {chart.caption}".strip()
    return [chart]
