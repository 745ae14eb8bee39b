"""A sweep's trials, one mark each: ranking, samples, progress, resources and the roofline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.results.sweep import config_label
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
from workbench.views.study import Study, value_of

_LEADERS, _ROW_HEIGHT, _CHARS, _MAX_SAMPLES, _HEIGHT = 12, 19, 36, 60, 220
# Of dots that would fall in one of this many cells across and down, one is drawn.
_CELLS = (160, 60)
_MAX_DOTS = 1200
NO_TIMES = "No trial here has a time."


def _legend(study: Study) -> list[tuple[str, str]]:
    words = ("fastest, and ties", "slower") if study.by_time else ("best", "the others")
    return list(zip(words, ("blue", "grey"), strict=True))


def _leaders(study: Study, rows: Sequence[int], picked: Sequence[int]) -> list[int]:
    """Return the first of the sorted `rows` that have a score, and then those picked."""
    chosen = dict.fromkeys([*islice(rows, _LEADERS), *sorted(picked)])
    leaders = [row for row in chosen if not math.isnan(study.scores[row])]
    if not leaders:
        raise ArgumentValueError(NO_TIMES)
    return leaders


def _by_row(title: str, study: Study, leaders: list[int], across: Axis) -> Chart:
    """Return a chart with a row to pick for each trial, named by its settings."""
    trials, heading = [study.trials[row] for row in leaders], ""
    labels = [config_label(trial.config, study.names) for trial in trials]
    if max(map(len, labels)) > _CHARS and study.names:
        names = [n for n in study.names if len({repr(value_of(t, n)) for t in trials}) > 1]
        names = names or study.names
        room = max(_CHARS // len(names), 7)
        labels = [" · ".join(elided(setting(value_of(t, n)), room) for n in names) for t in trials]
        heading = shortened(" · ".join(names), 140)
    down = categories(heading, [elided(label, _CHARS + 12) for label in labels], downward=True)
    chart = Chart(title, across, down, _ROW_HEIGHT * len(leaders), legend=_legend(study))
    for place, row in enumerate(leaders):
        hit = Hit(study.describe(row), row, f"trial {row}")
        chart.marks.append(
            Box(across.low, place - 0.5, across.high, place + 0.5, "blue", 0, hit=hit)
        )
    return chart


def ranking(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    leaders = _leaders(study, rows, picked)
    trials = [study.trials[row] for row in leaders]
    if not study.by_time:
        chart = _by_row("Ranking", study, leaders, _axis(study, np.array(leaders)))
        scores = study.scores[leaders].tolist()
        chart.marks += [Dot(scores[n], n, study.tone(trial)) for n, trial in enumerate(trials)]
        return [chart]
    times = [time for t in trials for time in (t.time, *t.interval) if not math.isnan(time)]
    chart = _by_row("Ranking", study, leaders, study.axis(min(times), max(times)))
    for place, trial in enumerate(trials):
        if trial.samples:
            chart.marks.append(Line([(end, place) for end in trial.interval], study.tone(trial), 2))
        chart.marks.append(Dot(trial.time, place, study.tone(trial)))
    start = study.sweep.start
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


def samples(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    leaders = [row for row in _leaders(study, rows, picked) if study.trials[row].samples]
    if not leaders:
        raise ArgumentValueError("These trials have no samples.")
    ordered = [sorted(study.trials[row].samples) for row in leaders]
    across = study.axis(min(map(min, ordered)), max(map(max, ordered)), "time")
    chart = _by_row("Samples", study, leaders, across)
    for place, (row, values) in enumerate(zip(leaders, ordered, strict=True)):
        tone = study.tone(study.trials[row])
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
    study: Study,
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
        hit = Hit(study.describe(row), row, f"trial {row}")
        dot = Dot(float(xs[place]), float(ys[place]), study.tone(study.trials[row]), hit=hit)
        dot = dot._replace(radius=2.5 if len(kept) > 200 else 3.5)
        chart.marks.append(dot._replace(shape="x", radius=3) if failed else dot)


def _axis(study: Study, rows: Array) -> Axis:
    if not len(rows):
        raise ArgumentValueError(NO_TIMES)
    return study.axis(float(study.scores[rows].min()), float(study.scores[rows].max()))


def progress(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    timed = study.timed(rows)
    across = linear("trial, in run order", 0, max(len(study.trials), 6))
    chart = Chart("Search progress", across, _axis(study, timed), _HEIGHT)
    in_turn = timed[np.argsort(study.run_numbers[timed])]
    better = np.maximum if study.sweep.maximize else np.minimum
    turns, best = study.run_numbers[in_turn], better.accumulate(study.scores[in_turn])
    gains = np.flatnonzero(np.diff(best, prepend=math.inf))
    gains = np.union1d(gains[:: len(gains) // _MAX_DOTS + 1], gains[-1:])
    ends = [*turns[gains[1:]], len(study.trials)]
    steps = [
        (float(x), float(best[n]))
        for n, end in zip(gains, ends, strict=True)
        for x in (turns[n], end)
    ]
    chart.marks.append(Line(steps, "green", 2))
    _scatter(chart, study, timed, study.run_numbers[timed], study.scores[timed], picked)
    failures = np.setdiff1d(np.asarray(rows, int), timed)
    top = np.full(len(failures), chart.y.high)
    _scatter(chart, study, failures, study.run_numbers[failures], top, picked, failed=True)
    chart.legend = [*_legend(study), ("best so far", "green")]
    if len(failures):
        chart.legend.append(("failed (×)", "red"))
    return [chart]


def by_resource(
    name: str, study: Study, rows: Sequence[int], picked: Sequence[int] = ()
) -> list[Chart]:
    column, timed = study.column(name), study.timed(rows)
    known = timed[np.isfinite(column[timed])]
    if not len(known):
        cause = "The CPU device has no registers." if study.sweep.emulated else ""
        raise ArgumentValueError(f"No timed trial here reports its {name}. {cause}".strip())
    values = column[known]
    if name == "registers":
        across = linear("registers per thread", values.min() - 3, values.max() + 3)
    else:
        across = linear(
            "occupancy, at most" if study.sweep.emulated else "occupancy", 0, 1, "%", 0.01
        )
    title = f"{'Time' if study.by_time else study.sweep.objective} against {name}"
    chart = Chart(title, across, _axis(study, known), _HEIGHT, legend=_legend(study))
    _scatter(chart, study, known, values, study.scores[known], picked)
    return [chart]


def metric_axes(study: Study, x: str | None, y: str | None) -> tuple[str, str]:
    """Return the two asked for, or else time and the first metric."""
    if not study.metrics:
        raise ArgumentValueError("This sweep has no metric but time.")
    for name in filter(None, (x, y)):
        study.sweep.ranked_by(name)
    others = (
        name for name in ("time", study.sweep.objective, *study.metrics) if name not in (x, y)
    )
    across = x or next(others)
    return across, y or next(name for name in others if name != across)


def metrics(
    study: Study,
    rows: Sequence[int],
    picked: Sequence[int] = (),
    x: str | None = None,
    y: str | None = None,
) -> list[Chart]:
    names, chosen = metric_axes(study, x, y), np.sort(np.asarray(rows, int))
    xs, ys = map(study.metric, names)
    known = chosen[np.isfinite(xs[chosen] + ys[chosen])]
    if not len(known):
        raise ArgumentValueError(f"No trial here has both {names[0]} and {names[1]}.")
    across, down = (
        study.axis(float(values[known].min()), float(values[known].max()), name)
        for values, name in zip((xs, ys), names, strict=True)
    )
    title = " against ".join(map(study.name_of, names[::-1]))
    chart = Chart(title, across, down, _HEIGHT, legend=_legend(study))
    _scatter(chart, study, known, xs[known], ys[known], picked)
    return [chart]


def roofline(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    rates, timed, times = study.rates, study.timed(rows), study.metric("time")
    timed = timed[(rates.flops[timed] > 0) & (rates.bytes[timed] > 0) & (times[timed] > 0)]
    if not len(timed):
        raise ArgumentValueError("No timed trial here has both flops and bytes above 0.")
    xs, ys = rates.flops[timed] / rates.bytes[timed], rates.flops[timed] / times[timed]
    left, right, low, high = xs.min() / 3, xs.max() * 3, ys.min() / 2, ys.max() * 2
    bandwidth, compute = rates.peak_bytes_per_second, rates.peak_flops_per_second
    if bandwidth and compute:
        left, right = min(left, compute / bandwidth / 8), max(right, 8 * compute / bandwidth)
        low, high = min(low, left * bandwidth), max(high, 2 * compute)
    label = f"{'emulated throughput' if study.sweep.emulated else 'throughput'} (log scale)"
    chart = Chart(
        "Roofline",
        logarithmic("FLOP per byte (log scale)", left, right),
        logarithmic(label, low, high, lambda speed: rate(speed, "FLOP/s")),
        _HEIGHT,
        legend=_legend(study),
    )
    if bandwidth and compute:
        roof = [(left, left * bandwidth), (compute / bandwidth, compute), (right, compute)]
        chart.marks += [
            Line(roof, "ink"),
            Label(right, compute, f"{rate(compute, 'FLOP/s')} {rates.precision}", "end", dy=-9),
            Label(*roof[1], f"{rate(bandwidth, 'B/s')} copy", "end", dx=-10, dy=-5),
        ]
    _scatter(chart, study, timed, xs, ys, picked)
    roofs = "The roofs are this GPU's measured peaks."
    if study.sweep.emulated:
        roofs = "The CPU device has no roofs."
    elif not (bandwidth and compute):
        roofs = "The GPU was too busy or too full to measure its peaks. Show the sweep again later."
    chart.caption = f"Flops and bytes are as the kernel declares. {roofs} {chart.caption}".strip()
    return [chart]
