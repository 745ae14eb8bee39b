"""A benchmark's times, rates or speed-ups against the problem size."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from workbench.errors import ArgumentValueError
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.benchmark_comparison import BenchmarkComparison
from workbench.model.results.points import Point, key_of, point_label
from workbench.support.text import duration, rate, shortened
from workbench.views.benchmarks import RATES, has
from workbench.views.charts import sizes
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
    number,
    time_axis,
)

_FIGURES = {"time": "time", "bandwidth": "bytes_per_second", "flops": "flops_per_second"}
TITLES = {"time": "Time", "bandwidth": "Bandwidth", "flops": "FLOP/s", "speedup": "Speed-up"}
_MOST_SLICES = 6


def kinds_of(benchmark: Benchmark) -> list[str]:
    found = [kind for kind, figure in _FIGURES.items() if has(benchmark, figure)]
    return [*found, "speedup"] if found and len(benchmark.implementations) > 1 else found


def baseline_of(benchmark: Benchmark) -> str:
    names = benchmark.implementations
    return benchmark.reference if benchmark.reference in names else names[0]


def every_slice(benchmark: Benchmark, kind: str, axis: str | None = None) -> list[Chart]:
    points = [each.point for each in benchmark.standings]
    if axis is not None and axis not in benchmark.axes:
        raise ArgumentValueError(f"x is {axis!r}, but the axes are {list(benchmark.axes)}.")
    axis = axis or sizes.main_axis(points)
    every = sizes.slices(points, axis)
    charts = [against_size(benchmark, kind, axis, each) for each in every[:_MOST_SLICES]]
    if len(every) > _MOST_SLICES:
        charts[-1].caption += f" These are {_MOST_SLICES} of {len(every):,} such charts."
    return charts


def against_size(benchmark: Benchmark, kind: str, axis: str, fixed: Point) -> Chart:
    """Chart the entries whose other axes have the `fixed` values. A mark picks its entry."""
    value_of, names = _measure(benchmark, kind), benchmark.implementations
    rows = {n: x for n, x in enumerate(benchmark.entries) if fixed.items() <= x.point.items()}
    values = {n: value for n, each in rows.items() if 0 <= (value := value_of(each)) < math.inf}
    if not values:
        raise ArgumentValueError("No implementation has a right result here.")
    ranges = {n: _interval(rows[n], value, kind) for n, value in values.items()}
    peak = getattr(benchmark, f"peak_{_FIGURES.get(kind)}", None)
    level = 1 if kind == "speedup" else peak
    ends = [*(end for each in ranges.values() for end in each), *filter(None, [level])]
    up = _value_axis(benchmark, kind, min(ends), max(ends))
    title = f"{TITLES[kind]} at {point_label(fixed)}" if fixed else TITLES[kind]
    if axis:
        across, place = sizes.size_axis(axis, [each.point[axis] for each in rows.values()])
    else:
        across, place = categories("", [shortened(each, 24) for each in names]), names.index
    chart = Chart(title, across, up, 180)
    places = {n: place(x.point[axis] if axis else x.implementation) for n, x in rows.items()}
    if level:
        chart.marks.append(Line([(across.low, level), (across.high, level)], "faint", 1, True))
    if peak:
        what = "copy" if kind == "bandwidth" else benchmark.precision
        chart.marks.append(Label(across.low, peak, f"measured {what} peak", dx=6, dy=-8))
    for series, name in enumerate(names):
        tone = sizes.tone_of(series)
        own = sorted((n for n in rows if rows[n].implementation == name), key=places.__getitem__)
        chart.legend.append((shortened(name, 40), tone))
        chart.marks += sizes.lines([(places[n], values.get(n)) for n in own], tone)
        for n in own:
            hit = Hit(_tip(rows[n], kind, values.get(n)), n)
            if n in values:
                chart.marks.append(Line([(places[n], end) for end in ranges[n]], tone, 2))
                chart.marks.append(Dot(places[n], values[n], tone, hit=hit))
            elif rows[n].status != "ok":
                chart.marks.append(Dot(places[n], _near_the_bottom(up, series), tone, "x", 4, hit))
    if not axis:
        chart.legend.clear()
        chart.marks[:0] = (
            Box(
                places[n] - 0.25,
                up.low,
                places[n] + 0.25,
                value,
                sizes.tone_of(int(places[n])),
                0.25,
            )
            for n, value in values.items()
        )
    chart.caption = " ".join(_captions(benchmark, kind, list(rows.values())))
    return chart


def _measure(benchmark: Benchmark, kind: str) -> Callable[[Entry], float]:
    if kind != "speedup":
        return lambda entry: getattr(entry, _FIGURES[kind])
    name = baseline_of(benchmark)
    base = {key_of(x.point): x.cost for x in benchmark.entries if x.implementation == name}
    return lambda entry: base.get(key_of(entry.point), math.nan) / (entry.cost or math.nan)


def _interval(entry: Entry, value: float, kind: str) -> tuple[float, float]:
    low, high = entry.interval
    if not low > 0:
        return value, value
    return (low, high) if kind == "time" else (value * entry.time / high, value * entry.time / low)


def _value_axis(benchmark: Benchmark, kind: str, low: float, high: float) -> Axis:
    if kind == "time":
        axis = time_axis(low if high > 6 * low else 0, high, benchmark.emulated)
        return axis._replace(label=axis.label.replace("emulated", "host"))
    if kind == "speedup":
        label = f"speed-up over {shortened(baseline_of(benchmark), 24)}"
        if high > 12 * low > 0:
            return logarithmic(label, low, high, lambda value: f"{number(value)}×")
        return linear(label, 0, high, "×")
    name, unit = RATES[_FIGURES[kind]]
    power = min(int(math.log10(max(high, 1))) // 3, 5)
    prefixed = rate(1000.0**power, unit).partition(" ")[2]
    return linear(f"{name}, {prefixed}", 0, 1.08 * high, "", 1000.0**power)


def _near_the_bottom(axis: Axis, series: int) -> float:
    share = 0.03 + 0.04 * (series % 4)
    if axis.log:
        return float(axis.low * (axis.high / axis.low) ** share)
    return axis.low + share * (axis.high - axis.low)


def _tip(entry: Entry, kind: str, value: float | None) -> str:
    lines = [", ".join(filter(None, (entry.implementation, point_label(entry.point))))]
    if value is None:
        return f"{lines[0]}\n{entry.status}: {shortened(entry.reason, 200)}"
    if entry.time >= 0:
        lines.append(duration(entry.time))
    if kind != "time":
        spell = (
            "{:.2f}×".format if kind == "speedup" else partial(rate, unit=RATES[_FIGURES[kind]][1])
        )
        lines.append(spell(value))
    return "\n".join(lines)


def _captions(benchmark: Benchmark, kind: str, entries: list[Entry]) -> list[str]:
    found = ["Vertical lines are 95% intervals."] if any(each.samples for each in entries) else []
    if any(each.status != "ok" for each in entries):
        found.append("A cross is a point with no right result.")
    if benchmark.emulated and kind != "time":
        found.append("These are from host times on the CPU device.")
    return found


def changes(comparison: BenchmarkComparison) -> Chart:
    """Chart each entry's time in B over that in A."""
    timed = [each for each in comparison.changes if 0 < each.difference.ratio < math.inf]
    if not timed:
        raise ArgumentValueError("No entry has a time in both.")
    names, ratios = comparison.a.implementations, [each.difference.ratio for each in timed]
    axis = sizes.main_axis([each.point for each in comparison.a.standings])
    values = [each.a.point[axis] if axis else each.a.implementation for each in timed]
    across, place = sizes.size_axis(axis, values)
    up = linear("time in B / A", min(*ratios, 0.9), max(*ratios, 1.1), "×")
    chart = Chart("Changes", across, up, 160)
    chart.marks.append(Line([(across.low, 1), (across.high, 1)], "faint", 1, True))
    for each, value, ratio in zip(timed, values, ratios, strict=True):
        hit = Hit(f"{each.label}\n{ratio:.2f}×: {each.difference.verdict}")
        tone = sizes.tone_of(names.index(each.a.implementation))
        chart.marks.append(Dot(place(value), ratio, tone, hit=hit))
    chart.legend = [(shortened(name, 40), sizes.tone_of(n)) for n, name in enumerate(names)]
    chart.caption = "Above the line, B takes longer."
    return chart
