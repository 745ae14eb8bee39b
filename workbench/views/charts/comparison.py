"""Two sweeps' times config by config, and two timings' samples."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ArgumentValueError
from workbench.model.results.comparison import Comparison
from workbench.model.results.sweep import config_label
from workbench.support.text import duration, shortened
from workbench.views.charts.chart import Chart, Dot, Hit, Line, categories, time_axis

TONES = {"slower": "red", "faster": "green", "undecided": "amber", "same": "grey"}
_MAX_DOTS, _MAX_SAMPLES, _CELLS = 1500, 120, 220


def paired_times(
    comparison: Comparison, rows: Sequence[int], picked: Sequence[int] = ()
) -> list[Chart]:
    every, emulated = comparison.differences, comparison.subjects[0].emulated
    timed = [row for row in rows if every[row].a > 0 and every[row].b > 0]
    if not timed:
        raise ArgumentValueError("No config here has a time in both.")
    times = [time for row in timed for time in (every[row].a, every[row].b)]
    axis, (a, b, *_) = time_axis(min(times), max(times), emulated), comparison.names
    across, down = (axis._replace(label=f"{axis.label}, {shortened(n, 40)}") for n in (a, b))
    chart = Chart("Time in B against time in A", across, down, 260)
    chart.marks.append(Line([(axis.low, axis.low), (axis.high, axis.high)], "faint", 1, True))
    kept, cells = timed, float(_CELLS)
    while len(kept) > _MAX_DOTS:
        places = (
            (axis.share(every[r].a) * cells // 1, axis.share(every[r].b) * cells // 2)
            for r in timed
        )
        first = dict(zip(reversed(list(places)), reversed(timed), strict=True))
        kept, cells = list(first.values()), cells / 1.3
    names = list(comparison.portability.varied_settings) if comparison.portability else []
    for row in sorted({*kept, *set(picked).intersection(timed)}, reverse=True):
        each = every[row]
        label = shortened(config_label(each.config, names), 200) if each.config else ""
        tip = f"{label}\n{duration(each.a)} → {duration(each.b)}: {each.verdict}"
        hit, radius = Hit(tip, row, f"config {row}"), 3.5 if len(kept) < 200 else 2.5
        chart.marks.append(Dot(each.a, each.b, TONES[each.verdict], radius=radius, hit=hit))
    chart.legend = [(name, TONES[name]) for name, number in comparison.counts.items() if number]
    chart.caption = "Above the line, B takes longer."
    if len(kept) < len(timed):
        chart.caption += " Overlapping dots are thinned."
    return [chart]


def paired_samples(comparison: Comparison) -> list[Chart]:
    timings = comparison.subjects
    ends = [end(each.samples) for each in timings for end in (min, max)]
    names = categories("", [shortened(name, 30) for name in comparison.names], downward=True)
    chart = Chart("Samples", time_axis(min(ends), max(ends), timings[0].emulated), names, 64)
    for place, each in enumerate(timings):
        shown = sorted(each.samples)[:: len(each.samples) // _MAX_SAMPLES + 1]
        chart.marks += [Dot(value, place, "grey", radius=2) for value in shown]
        chart.marks += [
            Line([(end, place) for end in each.interval], "blue", 3),
            Dot(each.median, place, "ink", "|", 7),
        ]
    chart.caption = "A dot is a sample. The line is a 95% interval for the median."
    return [chart]
