"""What a sweep's parameters do: a heat map of two, and the effect and importance of each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.errors import ArgumentValueError, UnknownNameError
from workbench.model.results.trial_columns import Array
from workbench.model.stats.intervals import TIE_MARGIN
from workbench.support.text import count, elided, shortened, suggestion
from workbench.views.charts.chart import Axis, Box, Chart, Dot, Hit, Label, Line, Ticks, categories
from workbench.views.charts.trials import NO_TIMES
from workbench.views.sweep_data import SweepData

MAX_EFFECTS, _FEWEST_GROUPS = 12, 4
_MAX_VALUES, _MAX_LABELLED, _CHARS, _SAMPLE_SIZE = 24, 10, 18, 100
# The characters that fit under the narrowest effect that the style sheet allows.
_EFFECT_CHARS = 22


def _timed(data: SweepData, rows: Sequence[int]) -> Array:
    if not data.names:
        raise ArgumentValueError("No parameter varies in this sweep.")
    if not len(timed := data.timed(rows)):
        raise ArgumentValueError(NO_TIMES)
    return timed


class Importance(NamedTuple):
    """`share` is NaN if no two trials share a value, and a `lower_bound` if values were merged."""

    share: float
    lower_bound: bool = False

    def __str__(self) -> str:
        if math.isnan(self.share):
            return "unknown: no value was tried twice"
        return f"{'at least ' if self.lower_bound else ''}{self.share:.0%}"


def importances(data: SweepData, rows: Sequence[int]) -> dict[str, Importance]:
    """Return the share of the variance of log time that each parameter explains by itself.

    It is ω², which subtracts what that many values would explain by chance, and what the timer
    cannot resolve. The largest comes first.
    """
    timed = _timed(data, rows)
    logs = np.log(data.costs[timed])
    logs -= logs.mean()
    intervals = (data.trials[row].interval for row in timed[:_SAMPLE_SIZE] if data.by_time)
    widths = [math.log(high / low) / 2 for low, high in intervals if low > 0]
    least_noise = max(float(np.median(widths or [0])), TIE_MARGIN / 2) ** 2
    codes = {
        name: np.unique(data.parameter(name).codes[timed], return_inverse=True)[1]
        for name in data.names
    }
    varying = sum(bool(each.any()) for each in codes.values())
    found = {
        name: _importance(logs, each, least_noise, varying > 1) for name, each in codes.items()
    }
    return dict(sorted(found.items(), key=lambda pair: -np.nan_to_num(pair[1].share, nan=-1)))


def _importance(logs: Array, codes: Array, least_noise: float, confounded: bool) -> Importance:
    """`codes` number the parameter's values from 0. If `confounded`, other parameters vary too."""
    trials, groups = len(logs), int(codes.max()) + 1
    # Only trials that share a value tell its effect from the others'. Where few do, neighbouring
    # values stand in, but in enough groups to keep the shape of a curve.
    merged = confounded and 4 * (trials - groups) < trials and groups >= 3 * _FEWEST_GROUPS
    if merged:
        bins = min(groups // 3, _MAX_VALUES)
        codes, groups = codes * bins // groups, bins
    elif confounded and groups == trials:
        return Importance(math.nan)
    total, between = (
        float(logs @ logs),
        float(np.bincount(codes, logs) ** 2 @ (1 / np.bincount(codes))),
    )
    noise = max((total - between) / max(trials - groups, 1), least_noise)
    explained = (between - (groups - 1) * noise) / (total + noise)
    return Importance(min(max(explained, 0.0), 1.0), merged)


def importance(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    found = list(importances(data, rows).items())[:MAX_EFFECTS]
    names = categories("", [shortened(name, 24) for name, _ in found], downward=True)
    shares = np.nan_to_num([each.share for _, each in found]).tolist()
    chart = Chart("Importance", Axis(0, max(shares[0], 0.5) * 1.25), names, 19 * len(found))
    for place, (share, (_, each)) in enumerate(zip(shares, found, strict=True)):
        chart.marks += [
            Box(0, place - 0.32, share, place + 0.32, "blue"),
            Label(share, place, str(each), tone="ink", dx=6),
        ]
    time = data.name_of(data.sweep.objective)
    chart.caption = f"The share of the variance of log {time} that a parameter explains by itself."
    return [chart]


def _spaced(axis: Axis, chars: int) -> Axis:
    """Keep as many names as fit side by side in that many characters."""
    ticks: Ticks = [
        (at, elided(text, max(chars // len(axis.ticks) - 1, 7))) for at, text in axis.ticks
    ]
    step = math.ceil(len(ticks) * (max(len(text) for _, text in ticks) + 1) / chars)
    return axis._replace(ticks=ticks[::step])


def effects(data: SweepData, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    timed, charts, reach = _timed(data, rows), [], []
    for name in list(importances(data, rows))[:MAX_EFFECTS]:
        labels, codes = data.parameter(name).binned(_MAX_VALUES)
        across = _spaced(categories("", labels), _EFFECT_CHARS)
        chart = Chart(shortened(name, 32), across, Axis(0, 1), 110)
        medians, bests = [], []
        for code in map(int, np.unique(codes[timed])):
            having = timed[codes[timed] == code]
            low, middle, high = map(float, np.quantile(data.scores[having], (0.25, 0.5, 0.75)))
            best = int(having[0])
            text = data.time_text(middle) if data.by_time else data.score_text(middle)
            median = f"median {text} of {count(len(having), 'trial')}"
            tip = f"{name}={labels[code]}: {median}"
            chart.marks.append(Box(code - 0.22, low, code + 0.22, high, "grey", 0.28, hit=Hit(tip)))
            medians.append((code, middle))
            hit = Hit(f"{tip}\nBest: {data.describe(best)}", best, f"trial {best}")
            bests.append(Dot(code, float(data.scores[best]), "blue", hit=hit))
            reach += [bests[-1].y, low, high]
        chart.marks.append(Line(medians, "ink", 1.25))
        chart.marks += [*(Dot(*point, "ink", radius=2) for point in medians), *bests]
        charts.append(chart)
    down, what = data.axis(min(reach), max(reach)), data.name_of(data.sweep.objective)
    for chart in charts:
        chart.y = down._replace(label="" if what == "time" else what)
    charts[0].caption = "Blue is the best trial, the line the median, and a box the quartiles."
    return charts


def heat_axes(data: SweepData, x: str | None, y: str | None) -> tuple[str, str]:
    """Return the two parameters asked for, or else those that matter most."""
    if len(data.names) < 2:
        raise ArgumentValueError("A heat map needs two parameters that vary.")
    for name in (x, y):
        if name is not None and name not in data.names:
            raise UnknownNameError(
                f"The sweep does not vary {name!r}.{suggestion(name, data.names)} "
                f"It varies: {', '.join(data.names)}."
            )
    if x is not None and x == y:
        raise ArgumentValueError("A heat map needs two different parameters.")
    ranked = data.names
    if data.sweep.best and not (x and y):
        # A switch with two values makes a poor map.
        shares = importances(data, range(len(data.trials)))
        ranked = sorted(shares, key=lambda name: len(data.parameter(name).labels) < 3)
    others = (name for name in ranked if name not in (x, y))
    return x or next(others), y or next(others)


def heatmap(
    data: SweepData,
    rows: Sequence[int],
    picked: Sequence[int] = (),
    x: str | None = None,
    y: str | None = None,
) -> list[Chart]:
    names = heat_axes(data, x, y)
    across, down = (data.parameter(name).binned(_MAX_VALUES) for name in names)
    chosen = np.sort(np.asarray(rows, int))
    cells = across.codes[chosen] * _MAX_VALUES + down.codes[chosen]
    # A cell's first row is its fastest, or else a failure.
    found, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    times, scores = data.costs[chosen[firsts]], data.scores[chosen[firsts]]
    timed = times[np.isfinite(times)]
    fastest, slowest = (timed.min(), timed.max()) if len(timed) else (1.0, 1.0)
    chart = Chart(
        f"Best {data.name_of(data.sweep.objective)} for each pair",
        _spaced(categories(names[0], across.labels), 80),
        categories(names[1], [elided(label, _CHARS) for label in down.labels]),
        min(max(300 // len(down.labels), 16), 40) * len(down.labels),
    )
    wide, high = 0.5 - len(across.labels) / 700, 0.5 - len(down.labels) / chart.height
    for cell, row, size, time in zip(
        found.tolist(), chosen[firsts].tolist(), sizes.tolist(), times.tolist(), strict=True
    ):
        column, level = divmod(cell, _MAX_VALUES)
        hit = Hit(f"Best of {count(size, 'trial')}: {data.describe(row)}", row, f"trial {row}")
        corners = (column - wide, level - high, column + wide, level + high)
        if math.isnan(time):
            chart.marks += [Box(*corners, "red", 0.1, hit=hit), Dot(column, level, "red", "x", 3)]
            continue
        # A spread of a few percent is noise, and must not fill the colour scale.
        slowness = math.log(time / fastest) / math.log(max(slowest / fastest, 1.25))
        strength = 0.06 + 0.94 * (1 - slowness) ** 2
        chart.marks.append(Box(*corners, "blue", strength, hit=hit))
        if len(across.labels) <= _MAX_LABELLED:
            ink = "paper" if strength > 0.7 else "ink"
            chart.marks.append(
                Label(column, level, data.score_text(data.scores[row]), "middle", ink)
            )
    if len(timed) < len(times):
        chart.legend = [("every trial failed (×)", "red")]
    if len(timed):
        best, worst = (
            data.score_text(scores[n]) for n in (np.nanargmin(times), np.nanargmax(times))
        )
        chart.caption = f"Strong blue is {best}, and faint blue {worst}. Blanks were not tried."
    return [chart]
