"""Which elements of each array some threads read and write."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from workbench.debug.memory_requests import SECTOR
from workbench.errors import ArgumentValueError
from workbench.model.results.trace import TracedMemory
from workbench.support.numbers import ceil_div
from workbench.support.text import count, extents
from workbench.views.charts.chart import Chart, Lattice

Array = np.ndarray[Any, Any]

_MOST_ARRAYS, _MOST_ROWS, _MOST_COLUMNS, _USUAL_COLUMNS = 8, 40, 96, 32
_MOST_RUNS, _LONGEST_ACCESS = 4, 4096
_TONES = {"read": "blue", "written": "amber", "read and written": "pink", "atomic": "green"}


def touched(events: Array, itemsize: int) -> Array:
    """Return the indices of the elements that the accesses cover, in order."""
    first = events["offset"] // itemsize
    counts = (events["offset"] + events["size"] - 1) // itemsize - first + 1
    spans = np.unique(np.stack([first, np.minimum(counts, _LONGEST_ACCESS)]), axis=1)
    within = np.arange(spans[1].sum()) - np.repeat(np.cumsum(spans[1]) - spans[1], spans[1])
    return np.unique(np.repeat(spans[0], spans[1]) + within)


def _runs(indices: Array) -> str:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1, axis=0)
    shown = [f"{run[0]}" + f"–{run[-1]}" * (len(run) > 1) for run in runs[:_MOST_RUNS]]
    return ", ".join(shown) + f", … ({len(indices):,} in all)" * (len(runs) > _MOST_RUNS)


def _window(memory: TracedMemory, indices: Array) -> tuple[int, range]:
    """Return the length of a row, and the columns to draw. Rows are the array's own if they fit."""
    width = memory.shape[-1]
    if len(memory.shape) > 1 and width <= _MOST_COLUMNS:
        return width, range(width)
    if len(memory.shape) > 1:
        first = int((indices % width).min()) // _USUAL_COLUMNS * _USUAL_COLUMNS
        if (last := int((indices % width).max())) < first + _MOST_COLUMNS:
            return width, range(first, min(max(last + 1, first + _USUAL_COLUMNS), width))
    return _USUAL_COLUMNS, range(_USUAL_COLUMNS)


def _chart(memory: TracedMemory, events: Array) -> Chart:
    size, itemsize = prod(memory.shape), memory.itemsize or 1
    reads, writes, atomics = (touched(events[events["access"] == n], itemsize) for n in range(3))
    every = np.unique(np.concatenate([reads, writes, atomics]))
    every = every[(every >= 0) & (every < size)]
    width, columns = (
        _window(memory, every) if len(every) else (_USUAL_COLUMNS, range(_USUAL_COLUMNS))
    )
    total = ceil_div(size, width)
    used = np.arange(total) if total <= _MOST_ROWS else np.unique(every // width)
    rows = used[:_MOST_ROWS] if len(used) else np.arange(1)
    cells = (rows[:, None] * width + np.array(columns)).ravel()
    is_read, is_written, is_atomic = (np.isin(cells, each) for each in (reads, writes, atomics))
    kinds = np.where(is_atomic, 4, is_read + 2 * is_written)
    palette = ["void", *_TONES.values()]
    tones = [palette[k] if at < size else None for k, at in zip(kinds, cells, strict=True)]

    sectors = memory.space == "global" and itemsize < SECTOR and width * itemsize % SECTOR == 0
    groups = ((cells % width * itemsize + memory.skew) // SECTOR).tolist() if sectors else None
    step = min(240 / len(rows), 14)
    chart = Chart.picture(
        f"{memory.name}: {extents(memory.shape)} in {memory.space} memory", step * len(rows)
    )
    chart.marks.append(Lattice(0, 0, 100, chart.height, len(columns), tones, groups=groups))
    own_rows = len(memory.shape) > 1 and width == memory.shape[-1]
    names = [f"row {row:,}" if own_rows else f"{row * width:,}" for row in rows.tolist()]
    named = range(0, len(rows), ceil_div(13, int(step)))
    chart.y = chart.y._replace(ticks=[((n + 0.5) * step, names[n]) for n in named])
    ends = [(100 * (n + 0.5) / len(columns), columns[n]) for n in sorted({0, len(columns) - 1})]
    chart.x = chart.x._replace(ticks=[(x, f"{'+' * (not own_rows)}{at:,}") for x, at in ends])
    chart.legend = [(text, tone) for text, tone in _TONES.items() if tone in tones]
    did = zip(("Reads", "Writes", "Updates"), (reads, writes, atomics), strict=True)
    words = [f"{verb} {_runs(indices)}." for verb, indices in did if len(indices)]
    words += ["Wide gaps part the sectors."] * sectors
    if total > _MOST_ROWS:
        more = f", and {count(len(used) - len(rows), 'more is', 'more are')} not" * (
            len(used) > len(rows)
        )
        words.append(f"Only rows that it touches are drawn{more}.")
    chart.caption = " ".join(words)
    return chart


def elements(memories: Sequence[TracedMemory], events: Array) -> list[Chart]:
    numbers = np.unique(events["memory"]).tolist()
    if not numbers:
        raise ArgumentValueError("It reads and writes no array here.")
    charts = [_chart(memories[n], events[events["memory"] == n]) for n in numbers[:_MOST_ARRAYS]]
    if rest := numbers[_MOST_ARRAYS:]:
        charts[-1].caption += f" {count(len(rest), 'other array')}: pick a row of the table."
    return charts
