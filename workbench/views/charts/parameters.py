"""What a sweep's parameters do: a heat map of two, and the effect and importance of each."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.errors import ArgumentValueError, UnknownNameError
from workbench.model.results.sweep import Array
from workbench.model.stats.intervals import TIE_MARGIN
from workbench.support.text import count, elided, shortened, suggestion
from workbench.views.charts.chart import (
    Axis,
    Box,
    Chart,
    Dot,
    Hit,
    Label,
    Line,
    Ticks,
    categories,
)
from workbench.views.charts.trials import NO_TIMES
from workbench.views.study import Study

MAX_EFFECTS = 12
_MOST_VALUES, _MOST_LABELLED, _LETTERS, _LOOKED_AT = 24, 10, 18, 100
# The letters that fit under the narrowest effect that the style sheet allows.
_EFFECT_LETTERS = 22


def _timed(study: Study, rows: Sequence[int]) -> Array:
    if not study.names:
        raise ArgumentValueError("No parameter varies in this sweep.")
    if not len(timed := study.timed(rows)):
        raise ArgumentValueError(NO_TIMES)
    return timed


def importances(study: Study, rows: Sequence[int]) -> dict[str, float]:
    """Return the share of the variance of log time that each parameter explains by itself.

    It is ω², which takes away what that many values would explain by chance, and what the timer
    cannot resolve. The most comes first.
    """
    timed = _timed(study, rows)
    logs = np.log(study.costs[timed])
    logs -= logs.mean()
    total, shares = float(logs @ logs), {}
    intervals = (study.trials[row].interval for row in timed[: _LOOKED_AT * study.by_time])
    widths = [math.log(high / low) / 2 for low, high in intervals if low > 0]
    least_noise = max(float(np.median(widths or [0])), TIE_MARGIN / 2) ** 2
    for name in study.names:
        parameter = study.parameter(name)
        # Where most values were tried once, theirs cannot be told from the others' effects.
        if len(study.names) > 1 and 2 * len(np.unique(parameter.codes[timed])) > len(timed):
            parameter = parameter.binned(max(min(len(timed) // 3, _MOST_VALUES), 2))
        codes = parameter.codes[timed]
        sizes, sums = np.bincount(codes), np.bincount(codes, logs)
        between, groups = float(sums**2 @ (1 / np.maximum(sizes, 1))), np.count_nonzero(sizes)
        noise = max((total - between) / max(len(logs) - int(groups), 1), least_noise)
        explained = (between - (groups - 1) * noise) / (total + noise)
        shares[name] = min(max(float(explained), 0.0), 1.0)
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def importance(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    shares = list(importances(study, rows).items())[:MAX_EFFECTS]
    names = categories("", [shortened(name, 24) for name, _ in shares], downward=True)
    chart = Chart("Importance", Axis(0, max(shares[0][1], 0.5) * 1.15), names, 19 * len(shares))
    for place, (_, share) in enumerate(shares):
        chart.marks += [
            Box(0, place - 0.32, share, place + 0.32, "blue"),
            Label(share, place, f"{share:.0%}", tone="ink", dx=6),
        ]
    time = study.name_of(study.sweep.objective)
    chart.caption = f"The share of the variance of log {time} that a parameter explains by itself."
    return [chart]


def _spaced(axis: Axis, letters: int) -> Axis:
    """Keep as many names as fit side by side in that many letters."""
    ticks: Ticks = [
        (at, elided(text, max(letters // len(axis.ticks) - 1, 7))) for at, text in axis.ticks
    ]
    step = math.ceil(len(ticks) * (max(len(text) for _, text in ticks) + 1) / letters)
    return axis._replace(ticks=ticks[::step])


def effects(study: Study, rows: Sequence[int], picked: Sequence[int] = ()) -> list[Chart]:
    timed, charts, reach = _timed(study, rows), [], []
    for name in list(importances(study, rows))[:MAX_EFFECTS]:
        labels, codes = study.parameter(name).binned(_MOST_VALUES)
        across = _spaced(categories("", labels), _EFFECT_LETTERS)
        chart = Chart(shortened(name, 32), across, Axis(0, 1), 110)
        medians, bests = [], []
        for code in map(int, np.unique(codes[timed])):
            having = timed[codes[timed] == code]
            low, middle, high = map(float, np.quantile(study.scores[having], (0.25, 0.5, 0.75)))
            best = int(having[0])
            spelt = study.time_text(middle) if study.by_time else study.spell(middle)
            median = f"median {spelt} of {count(len(having), 'trial')}"
            tip = f"{name}={labels[code]}: {median}"
            chart.marks.append(Box(code - 0.22, low, code + 0.22, high, "grey", 0.28, hit=Hit(tip)))
            medians.append((code, middle))
            hit = Hit(f"{tip}\nBest: {study.describe(best)}", best, f"trial {best}")
            bests.append(Dot(code, float(study.scores[best]), "blue", hit=hit))
            reach += [bests[-1].y, low, high]
        chart.marks += [
            Line(medians, "ink", 1.25),
            *(Dot(*m, "ink", radius=2) for m in medians),
            *bests,
        ]
        charts.append(chart)
    down, what = study.axis(min(reach), max(reach)), study.name_of(study.sweep.objective)
    for chart in charts:
        chart.y = down._replace(label=what * (what != "time"))
    charts[0].caption = "Blue is the best trial, the line the median, and the box the middle half."
    return charts


def heat_axes(study: Study, x: str | None, y: str | None) -> tuple[str, str]:
    """Return the two parameters asked for, or else those that matter most."""
    if len(study.names) < 2:
        raise ArgumentValueError("A heat map needs two parameters that vary.")
    for name in (x, y):
        if name is not None and name not in study.names:
            raise UnknownNameError(
                f"The sweep does not vary {name!r}.{suggestion(name, study.names)} "
                f"It varies: {', '.join(study.names)}."
            )
    if x is not None and x == y:
        raise ArgumentValueError("A heat map needs two different parameters.")
    ranked = study.names
    if study.sweep.best and not (x and y):
        # A switch with two values makes a poor map.
        shares = importances(study, range(len(study.trials)))
        ranked = sorted(shares, key=lambda name: len(study.parameter(name).labels) < 3)
    others = (name for name in ranked if name not in (x, y))
    return x or next(others), y or next(others)


def heatmap(
    study: Study,
    rows: Sequence[int],
    picked: Sequence[int] = (),
    x: str | None = None,
    y: str | None = None,
) -> list[Chart]:
    names = heat_axes(study, x, y)
    across, down = (study.parameter(name).binned(_MOST_VALUES) for name in names)
    chosen = np.sort(np.asarray(rows, int))
    cells = across.codes[chosen] * _MOST_VALUES + down.codes[chosen]
    # A cell's first row is its fastest, or else a failure.
    found, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    times, scores = study.costs[chosen[firsts]], study.scores[chosen[firsts]]
    timed = times[np.isfinite(times)]
    fastest, slowest = (timed.min(), timed.max()) if len(timed) else (1.0, 1.0)
    chart = Chart(
        f"Best {study.name_of(study.sweep.objective)} for each pair",
        _spaced(categories(names[0], across.labels), 80),
        categories(names[1], [elided(label, _LETTERS) for label in down.labels]),
        min(max(300 // len(down.labels), 16), 40) * len(down.labels),
    )
    wide, high = 0.5 - len(across.labels) / 700, 0.5 - len(down.labels) / chart.height
    for cell, row, size, time in zip(
        found.tolist(), chosen[firsts].tolist(), sizes.tolist(), times.tolist(), strict=True
    ):
        column, level = divmod(cell, _MOST_VALUES)
        hit = Hit(f"Best of {count(size, 'trial')}: {study.describe(row)}", row, f"trial {row}")
        corners = (column - wide, level - high, column + wide, level + high)
        if math.isnan(time):
            chart.marks += [Box(*corners, "red", 0.1, hit=hit), Dot(column, level, "red", "x", 3)]
            continue
        # A spread of a few percent is noise, and must not look like a landscape.
        slowness = math.log(time / fastest) / math.log(max(slowest / fastest, 1.25))
        strength = 0.06 + 0.94 * (1 - slowness) ** 2
        chart.marks.append(Box(*corners, "blue", strength, hit=hit))
        if len(across.labels) <= _MOST_LABELLED:
            ink = "paper" if strength > 0.7 else "ink"
            chart.marks.append(Label(column, level, study.spell(study.scores[row]), "middle", ink))
    chart.legend = [("every trial failed (×)", "red")] * (len(timed) < len(times))
    if len(timed):
        best, worst = (study.spell(scores[n]) for n in (np.nanargmin(times), np.nanargmax(times)))
        chart.caption = (
            f"The strongest blue is {best}, and the faintest {worst}. A blank was not tried."
        )
    return [chart]
