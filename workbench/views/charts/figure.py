"""Draws charts as a matplotlib figure. It uses no pyplot state, so it belongs to the caller."""

from __future__ import annotations

import io
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from workbench.support.numbers import ceil_div
from workbench.views.charts.chart import TONES, Axis, Box, Chart, Dot, Label, Lattice, Line

_WIDTH, _PIXEL, _POINT = 8.0, 1 / 96, 72 / 96
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}
# A user's text between dollar signs is not mathematics.
_TEXT: dict[str, Any] = {"fontsize": 8, "parse_math": False}


class _NotebookFigure(Figure):
    """Shows itself at the end of a cell even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure_of(charts: Sequence[Chart]) -> Figure:
    columns = 3 if len(charts) == 3 or len(charts) > 4 else min(len(charts), 2)
    rows = ceil_div(len(charts), columns)
    height = max(chart.height for chart in charts) * _PIXEL + 1.3
    figure = _NotebookFigure(figsize=(_WIDTH, rows * height), layout="constrained")
    for place, chart in enumerate(charts, start=1):
        _draw(figure.add_subplot(rows, columns, place), chart, 120 // columns)
    return figure


def _draw(axes: Axes, chart: Chart, chars: int) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(which="both", length=0, labelcolor=TONES["faint"])
    axes.set_axisbelow(True)
    _set_axis(axes, "x", chart.x)
    _set_axis(axes, "y", chart.y)
    title = textwrap.fill(chart.title, chars)
    room = 12 * ceil_div(len(chart.legend), chars // 20)
    axes.set_title(title, loc="left", fontweight="bold", pad=6 + room, **_TEXT)
    if chart.caption:
        below = "\n".join(filter(None, [chart.x.label, textwrap.fill(chart.caption, chars)]))
        axes.set_xlabel(below, color=TONES["faint"], **_TEXT)
    if chart.legend:
        keys = [Patch(color=TONES[tone], label=text) for text, tone in chart.legend]
        legend = axes.legend(
            handles=keys,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=chars // 20,
            frameon=False,
            fontsize=7,
            handlelength=0.8,
            borderaxespad=0,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)

    boxes: list[Box] = []
    dots: dict[tuple[str, str, float], list[Dot]] = defaultdict(list)
    for mark in chart.marks:
        match mark:
            case Box():
                boxes.append(mark)
            case Dot():
                dots[mark.tone, mark.shape, mark.radius].append(mark)
            case Line():
                _line(axes, mark)
            case Label():
                _label(axes, mark)
            case Lattice():
                _lattice(axes, mark)
                boxes += filter(None, [mark.cursor_box()])
    _boxes(axes, boxes)
    for (tone, shape, radius), alike in dots.items():
        xs, ys, size = [dot.x for dot in alike], [dot.y for dot in alike], 2 * radius * _POINT
        axes.scatter(xs, ys, size**2, TONES[tone], marker=shape, zorder=3, clip_on=False)


def _set_axis(axes: Axes, name: str, axis: Axis) -> None:
    scale = "log" if axis.log else "linear"
    axes.set(**{f"{name}scale": scale, f"{name}lim": (axis.low, axis.high)})
    side = axes.xaxis if name == "x" else axes.yaxis
    side.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks], **_TEXT)
    side.set_ticks([], minor=True)
    side.set_label_text(axis.label, color=TONES["faint"], **_TEXT)
    if axis.ruled:
        side.grid(color=TONES["void"], linewidth=0.7)


def _boxes(axes: Axes, boxes: list[Box]) -> None:
    shapes = PolyCollection(
        [[(b.x0, b.y0), (b.x1, b.y0), (b.x1, b.y1), (b.x0, b.y1)] for b in boxes],
        facecolors=[to_rgba(TONES[box.tone], box.strength) for box in boxes],
        edgecolors=[to_rgba(TONES[box.tone], float(box.outlined)) for box in boxes],
        linewidths=0.8,
        clip_on=False,
        zorder=1.5,
    )
    axes.add_collection(shapes, autolim=False)


def _line(axes: Axes, line: Line) -> None:
    xs, ys = zip(*line.points, strict=True)
    style = "--" if line.dashed else "-"
    axes.plot(xs, ys, style, color=TONES[line.tone], linewidth=line.width * _POINT)


def _label(axes: Axes, label: Label) -> None:
    figure = axes.get_figure(root=True)
    moved = offset_copy(axes.transData, figure, label.dx * _PIXEL, -label.dy * _PIXEL)
    axes.text(
        label.x,
        label.y,
        label.text,
        transform=moved,
        ha=_ALIGNMENT[label.anchor],
        va="center",
        color=TONES[label.tone],
        family="monospace" if label.code else None,
        **_TEXT,
    )


def _lattice(axes: Axes, lattice: Lattice) -> None:
    columns, rows = lattice.columns, lattice.rows
    palette = {tone: to_rgba(TONES[tone] if tone else "none") for tone in set(lattice.tones)}
    colours = np.zeros((rows * columns, 4))
    colours[: len(lattice.tones)] = [palette[tone] for tone in lattice.tones]
    xs = np.linspace(lattice.x0, lattice.x1, columns + 1)
    ys = np.linspace(lattice.y0, lattice.y1, rows + 1)
    axes.pcolormesh(xs, ys, colours.reshape(rows, columns, 4), edgecolors="white", linewidth=0.3)
    borders = [[(xs[x], ys[y]), (xs[x + dx], ys[y + dy])] for x, y, dx, dy in lattice.borders()]
    axes.add_collection(LineCollection(borders, colors="white", linewidths=1.8), autolim=False)
