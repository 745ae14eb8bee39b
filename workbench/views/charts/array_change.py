"""What a replay did to an array: lines for one axis, and images for more."""

from __future__ import annotations

import io

import numpy as np

from workbench.support.text import figure
from workbench.timing.array_change import Array, ArrayChange
from workbench.views.charts.chart import TONES, Axis, Chart, Dot, Image, Line, linear

_LINE_HEIGHT, _IMAGE_SIZE, _MAX_DOTS = 120, 170, 64
# The least opacity of a changed pixel.
_FAINTEST = 0.3


def change_charts(name: str, change: ArrayChange) -> list[Chart]:
    charts = _lines(name, change) if len(change.shape) == 1 else _images(name, change)
    if (change.start, change.stop) != (0, change.shape[0]):
        what = "elements" if len(change.shape) == 1 else "rows"
        part = f"Only {what} {change.start:,} to {change.stop - 1:,} are drawn."
        charts[0].caption = f"{charts[0].caption} {part}".strip()
    return charts


def _finite_range(*arrays: Array) -> tuple[float, float]:
    values = np.concatenate([each[np.isfinite(each)] for each in arrays], dtype=float)
    # An axis needs a finite span.
    values = values.clip(-1e300, 1e300)
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)


def _value_axis(low: float, high: float) -> Axis:
    if 1e-3 <= max(abs(low), abs(high)) < 1e7:
        return linear("", low, high)
    low, high = (low, high) if high > low else (min(low, 0), max(high, 0) if low else 1)
    return Axis(low, high, "", [(end, f"{end:.3g}") for end in (low, high)], ruled=True)


def _index_axis(label: str, first: int, last: int, downward: bool = False) -> Axis:
    ends = first - 0.5, last + 0.5
    ticks = [(each, f"{each:,}") for each in dict.fromkeys((first, last))]
    return Axis(ends[downward], ends[not downward], label, ticks)


def _lines(name: str, change: ArrayChange) -> list[Chart]:
    across = _index_axis("index", change.start, change.stop - 1)
    down = _value_axis(*_finite_range(change.before, change.after))
    values = Chart(name, across, down, _LINE_HEIGHT, legend=[("before", "grey"), ("after", "blue")])
    _add_line(values, change.positions, change.before, "grey")
    _add_line(values, change.positions, change.after, "blue")
    reach = _value_axis(*_finite_range(change.difference, np.zeros(1)))
    difference = Chart("Difference", across, reach, _LINE_HEIGHT)
    _add_line(difference, change.positions, change.difference, "amber")
    if len(odd := change.positions[~np.isfinite(change.after).all(axis=0)]):
        values.marks += [Dot(float(at), down.high, "red", "|") for at in odd]
        values.legend.append(("NaN or infinite after", "red"))
    return [values, difference]


def _add_line(chart: Chart, positions: Array, ranges: Array, tone: str) -> None:
    points = [
        (float(at), float(np.clip(value, -1e300, 1e300)))
        for at, low, high in zip(positions, *ranges.astype(float), strict=True)
        for value in dict.fromkeys((low, high))
        if np.isfinite(value)
    ]
    if points:
        chart.marks.append(Line(points, tone))
    if len(positions) <= _MAX_DOTS:
        chart.marks += [Dot(*point, tone, radius=2) for point in points]


def _images(name: str, change: ArrayChange) -> list[Chart]:
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba

    rows, columns = change.stop - change.start, change.shape[1]
    height = min(max(_IMAGE_SIZE * rows // columns, 70), _IMAGE_SIZE)
    across = _index_axis("", 0, columns - 1)
    down = _index_axis("", change.start, change.stop - 1, downward=True)

    def chart(title: str, values: Array, colours: Array, caption: str) -> Chart:
        made = Chart(title, across, down, height, caption=caption)
        if not (finite := np.isfinite(values)).all():
            colours[~finite] = to_rgba(TONES["pink"])
            made.legend.append(("NaN or infinite", "pink"))
        made.marks.append(Image(across.low, down.high, across.high, down.low, _png(colours)))
        return made

    low, high = _finite_range(change.before, change.after)

    def shaded(values: Array) -> Array:
        shares = (np.nan_to_num(values).clip(low, high) - low) / (high - low or 1)
        return np.asarray(colormaps["viridis"](shares))

    difference = np.nan_to_num(change.difference.astype(float), posinf=0, neginf=0)
    largest = float(abs(difference).max())
    signs = np.where(difference[..., None] < 0, to_rgba(TONES["blue"]), to_rgba(TONES["red"]))
    opacity = _FAINTEST + (1 - _FAINTEST) * abs(difference) / (largest or 1)
    signs[..., 3] = np.where(difference == 0, 0, opacity)
    scale = f"Purple is {figure(low)}, and yellow {figure(high)}."
    reach = f"The largest is {figure(largest)}. Blank is unchanged."
    charts = [
        chart(f"{name} before", change.before, shaded(change.before), scale),
        chart("After", change.after, shaded(change.after), ""),
        chart("Difference", change.difference, signs, reach),
    ]
    charts[-1].legend[:0] = [("up", "red"), ("down", "blue")]
    return charts


def _png(colours: Array) -> bytes:
    from matplotlib.image import imsave

    imsave(file := io.BytesIO(), colours.clip(0, 1), format="png")
    return file.getvalue()
