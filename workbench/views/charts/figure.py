"""Draws charts as a matplotlib figure. It uses no pyplot state, so it belongs to the caller."""

from __future__ import annotations

import io
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from workbench.support.numbers import ceil_div
from workbench.views.charts.chart import (
    DARK_TONES,
    TONES,
    Axis,
    Box,
    Chart,
    Dot,
    Image,
    Label,
    Lattice,
    Line,
)

Tones = dict[str, str]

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


def _tones() -> Tones:
    """Follow the matplotlib style. A figure has its own background, so it reads in any theme."""
    *colour, opacity = to_rgba(matplotlib.rcParams["figure.facecolor"])
    return DARK_TONES if opacity and sum(colour) < 1.5 else TONES


def figure_of(charts: Sequence[Chart]) -> Figure:
    columns = 3 if len(charts) == 3 or len(charts) > 4 else min(len(charts), 2)
    rows = ceil_div(len(charts), columns)
    height = max(chart.height for chart in charts) * _PIXEL + 1.3
    size, paper = (_WIDTH, rows * height), _tones()["paper"]
    figure = _NotebookFigure(figsize=size, layout="constrained", facecolor=paper)
    for place, chart in enumerate(charts, start=1):
        _draw(figure.add_subplot(rows, columns, place), chart, 120 // columns)
    return figure


def _draw(axes: Axes, chart: Chart, chars: int) -> None:
    tones = _tones()
    axes.set_facecolor(tones["paper"])
    axes.spines[:].set_visible(False)
    axes.tick_params(which="both", length=0, labelcolor=tones["faint"])
    axes.set_axisbelow(True)
    _set_axis(axes, tones, "x", chart.x)
    _set_axis(axes, tones, "y", chart.y)
    title = textwrap.fill(chart.title, chars)
    room = 12 * ceil_div(len(chart.legend), chars // 20)
    axes.set_title(title, loc="left", fontweight="bold", color=tones["ink"], pad=6 + room, **_TEXT)
    if chart.caption:
        below = "\n".join(filter(None, [chart.x.label, textwrap.fill(chart.caption, chars)]))
        axes.set_xlabel(below, color=tones["faint"], **_TEXT)
    if chart.legend:
        keys = [Patch(color=tones[tone], label=text) for text, tone in chart.legend]
        legend = axes.legend(
            handles=keys,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=chars // 20,
            frameon=False,
            labelcolor=tones["ink"],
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
                _line(axes, tones, mark)
            case Label():
                _label(axes, tones, mark)
            case Lattice():
                _lattice(axes, tones, mark)
                boxes += filter(None, [mark.cursor_box()])
            case Image():
                pixels, corners = imread(io.BytesIO(mark.png)), (mark.x0, mark.x1, mark.y1, mark.y0)
                axes.imshow(pixels, extent=corners, aspect="auto", interpolation="nearest")
    _boxes(axes, tones, boxes)
    for (tone, shape, radius), alike in dots.items():
        xs, ys, size = [dot.x for dot in alike], [dot.y for dot in alike], 2 * radius * _POINT
        axes.scatter(xs, ys, size**2, tones[tone], marker=shape, zorder=3, clip_on=False)


def _set_axis(axes: Axes, tones: Tones, name: str, axis: Axis) -> None:
    scale = "log" if axis.log else "linear"
    axes.set(**{f"{name}scale": scale, f"{name}lim": (axis.low, axis.high)})
    side = axes.xaxis if name == "x" else axes.yaxis
    side.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks], **_TEXT)
    side.set_ticks([], minor=True)
    side.set_label_text(axis.label, color=tones["faint"], **_TEXT)
    if axis.ruled:
        side.grid(color=tones["void"], linewidth=0.7)


def _boxes(axes: Axes, tones: Tones, boxes: list[Box]) -> None:
    shapes = PolyCollection(
        [[(b.x0, b.y0), (b.x1, b.y0), (b.x1, b.y1), (b.x0, b.y1)] for b in boxes],
        facecolors=[to_rgba(tones[box.tone], box.strength) for box in boxes],
        edgecolors=[to_rgba(tones[box.tone], float(box.outlined)) for box in boxes],
        linewidths=0.8,
        clip_on=False,
        zorder=1.5,
    )
    axes.add_collection(shapes, autolim=False)


def _line(axes: Axes, tones: Tones, line: Line) -> None:
    xs, ys = zip(*line.points, strict=True)
    style = "--" if line.dashed else "-"
    axes.plot(xs, ys, style, color=tones[line.tone], linewidth=line.width * _POINT)


def _label(axes: Axes, tones: Tones, label: Label) -> None:
    figure = axes.get_figure(root=True)
    moved = offset_copy(axes.transData, figure, label.dx * _PIXEL, -label.dy * _PIXEL)
    axes.text(
        label.x,
        label.y,
        label.text,
        transform=moved,
        ha=_ALIGNMENT[label.anchor],
        va="center",
        color=tones[label.tone],
        family="monospace" if label.code else None,
        **_TEXT,
    )


def _lattice(axes: Axes, tones: Tones, lattice: Lattice) -> None:
    columns, rows = lattice.columns, lattice.rows
    palette = {tone: to_rgba(tones[tone] if tone else "none") for tone in set(lattice.tones)}
    colours = np.zeros((rows * columns, 4))
    colours[: len(lattice.tones)] = [palette[tone] for tone in lattice.tones]
    xs = np.linspace(lattice.x0, lattice.x1, columns + 1)
    ys = np.linspace(lattice.y0, lattice.y1, rows + 1)
    axes.pcolormesh(
        xs, ys, colours.reshape(rows, columns, 4), edgecolors=tones["paper"], linewidth=0.3
    )
    borders = [[(xs[x], ys[y]), (xs[x + dx], ys[y + dy])] for x, y, dx, dy in lattice.borders()]
    axes.add_collection(
        LineCollection(borders, colors=tones["paper"], linewidths=1.8), autolim=False
    )
