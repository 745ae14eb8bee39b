"""Which elements of each array some threads read and write."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.launch.bounds import SECTOR
from workbench.model.results.trace import TracedMemory
from workbench.support.numbers import ceil_div
from workbench.support.text import count, extents
from workbench.views.charts.chart import Chart, Lattice

Array = np.ndarray[Any, Any]

_MAX_ARRAYS, _MAX_ROWS, _MAX_COLUMNS, _USUAL_COLUMNS = 8, 40, 96, 32
_MAX_RUNS, _LONGEST_ACCESS = 4, 4096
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
    shown = [f"{run[0]}–{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MAX_RUNS]]
    if len(runs) > _MAX_RUNS:
        shown.append(f"… ({len(indices):,} in all)")
    return ", ".join(shown)


def _window(memory: TracedMemory, indices: Array) -> tuple[int, range]:
    """Return the length of a row, and the columns to draw. Rows are the array's own if they fit."""
    width = memory.shape[-1]
    if len(memory.shape) > 1 and len(indices):
        if width <= _MAX_COLUMNS:
            return width, range(width)
        first = int((indices % width).min()) // _USUAL_COLUMNS * _USUAL_COLUMNS
        if (last := int((indices % width).max())) < first + _MAX_COLUMNS:
            return width, range(first, min(max(last + 1, first + _USUAL_COLUMNS), width))
    return _USUAL_COLUMNS, range(_USUAL_COLUMNS)


def _chart(memory: TracedMemory, events: Array) -> Chart:
    size, itemsize = prod(memory.shape), memory.itemsize or 1
    reads, writes, atomics = (touched(events[events["access"] == n], itemsize) for n in range(3))
    every = np.unique(np.concatenate([reads, writes, atomics]))
    every = every[(every >= 0) & (every < size)]
    width, columns = _window(memory, every)
    total = ceil_div(size, width)
    used = np.arange(total) if total <= _MAX_ROWS else np.unique(every // width)
    rows = used[:_MAX_ROWS] if len(used) else np.arange(1)
    cells = (rows[:, None] * width + np.array(columns)).ravel()
    is_read, is_written, is_atomic = (np.isin(cells, each) for each in (reads, writes, atomics))
    kinds = np.where(is_atomic, 4, is_read + 2 * is_written)
    palette = ["void", *_TONES.values()]
    tones = [palette[k] if at < size else None for k, at in zip(kinds, cells, strict=True)]

    sectors = memory.space == "global" and itemsize < SECTOR and width * itemsize % SECTOR == 0
    groups = ((cells % width * itemsize + memory.skew) // SECTOR).tolist() if sectors else None
    step = min(240 / len(rows), 14)
    title = f"{memory.name}: {extents(memory.shape)} in {memory.space} memory"
    chart = Chart.picture(title, step * len(rows))
    chart.marks.append(Lattice(0, 0, 100, chart.height, len(columns), tones, groups=groups))
    own_rows = len(memory.shape) > 1 and width == memory.shape[-1]
    names = [f"row {row:,}" if own_rows else f"{row * width:,}" for row in rows.tolist()]
    named = range(0, len(rows), ceil_div(13, int(step)))
    chart.y = chart.y._replace(ticks=[((n + 0.5) * step, names[n]) for n in named])
    ends = [(100 * (n + 0.5) / len(columns), columns[n]) for n in sorted({0, len(columns) - 1})]
    chart.x = chart.x._replace(ticks=[(x, f"{at:,}" if own_rows else f"+{at:,}") for x, at in ends])
    chart.legend = [(text, tone) for text, tone in _TONES.items() if tone in tones]
    did = zip(("Reads", "Writes", "Updates"), (reads, writes, atomics), strict=True)
    words = [f"{verb} {_runs(indices)}." for verb, indices in did if len(indices)]
    if sectors:
        words.append("Gaps separate the sectors.")
    if len(used) > len(rows):
        words.append(f"The first {len(rows)} of {len(used):,} accessed rows are drawn.")
    elif total > _MAX_ROWS:
        words.append("Only accessed rows are drawn.")
    chart.caption = " ".join(words)
    return chart


def elements(memories: Sequence[TracedMemory], events: Array) -> list[Chart]:
    numbers = np.unique(events["memory"]).tolist()
    if not numbers:
        raise ArgumentValueError("These threads access no array here.")
    charts = [_chart(memories[n], events[events["memory"] == n]) for n in numbers[:_MAX_ARRAYS]]
    if rest := numbers[_MAX_ARRAYS:]:
        charts[-1].caption += f" {count(len(rest), 'other array')}: pick a row of the table."
    return charts
