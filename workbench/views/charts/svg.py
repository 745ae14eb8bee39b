"""Draws a chart as SVG that follows the notebook's theme.

Horizontal positions are percentages, so a chart fits any width with no script, and its text keeps
its size.
"""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import Any

from workbench.views.charts.chart import (
    TONES,
    Box,
    Chart,
    Dot,
    Hit,
    Image,
    Label,
    Lattice,
    Line,
    Mark,
)
from workbench.views.markup import Html, defined, div, join, key, note, tag

MARKS_STYLE = Path(__file__).with_name("marks.css").read_text(encoding="utf-8")

_CHAR_WIDTH, _IMAGE_WIDTH = 6.8, 560
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_SHAPES = {
    "x": "M-1-1L1 1M1-1L-1 1",
    "|": "M0-1V1",
    "D": "M0-1.3L1.3 0 0 1.3-1.3 0Z",
    ">": "M0 0L-2-1V1Z",
    "<": "M0 0L2-1V1Z",
    "v": "M0 0L-1-2H1Z",
}
# Lines between cells that are any smaller would hide them.
_MAX_RULED_COLUMNS, _MIN_RULED_HEIGHT = 160, 4


def draw(chart: Chart, live: bool = False, picked: Collection[object] = ()) -> Html:
    return _Drawing(chart, live, picked).figure()


class _Drawing:
    def __init__(self, chart: Chart, live: bool, picked: Collection[object]) -> None:
        self.chart, self.live, self.picked = chart, live, picked

    def x(self, value: float) -> float:
        return round(100 * self.chart.x.share(value), 3)

    def y(self, value: float) -> float:
        return round(self.chart.height * (1 - self.chart.y.share(value)), 2)

    def figure(self) -> Html:
        chart = self.chart
        left = max((round(_CHAR_WIDTH * len(text)) + 10 for _, text in chart.y.ticks), default=0)
        right = round(_CHAR_WIDTH * len(chart.x.ticks[-1][1]) / 2) if chart.x.ticks else 0
        parts = [*self.axes(), *map(self.mark, chart.marks)]
        has_x_axis = chart.x.ticks or chart.x.label
        role = "group" if self.live else "img"
        css = "wb-selectable" if chart.selectable and self.live else ""
        picture = tag(
            "svg", css, *parts, width="100%", height=chart.height, role=role, aria_label=chart.title
        )
        heading = div(
            "wb-chart-title",
            tag("b", "", defined(chart.title)),
            *(self.key(*each) for each in chart.legend),
        )
        return tag(
            "figure",
            "wb-chart",
            heading,
            div("wb-axis", chart.y.label) if chart.y.label else "",
            div(
                "wb-plot",
                div("", picture, style=None if self.live else "display:none"),
                "" if self.live else self.image(parts, left, right),
                div("wb-axis wb-axis-x", defined(chart.x.label)) if has_x_axis else "",
                style=f"padding-left:{left}px;padding-right:{right}px",
            ),
            note(chart.caption) if chart.caption else "",
        )

    def key(self, text: str, tone: str) -> Html:
        """Return a legend's entry. The swatch is for a page with no style sheet."""
        swatch = tag("span", "wb-swatch", " ■", style=f"color:{TONES[tone]}")
        return join(["" if self.live else swatch, key(text, tone)])

    def image(self, parts: list[Html], left: int, right: int) -> Html:
        """Return the chart as an image: Jupyter strips inline SVG from untrusted notebooks."""
        tones = "".join(f".wb-{name}{{--wb-hue:{colour}}}" for name, colour in TONES.items())
        colours = {name: TONES[name] for name in ("faint", "paper")} | {"rule": TONES["void"]}
        variables = "".join(f"--wb-{name}:{colour};" for name, colour in colours.items())
        width, height = _IMAGE_WIDTH + left + right, self.chart.height
        whole = tag(
            "svg",
            "wb-chart",
            tag("style", "", tones, MARKS_STYLE),
            tag("svg", "", *parts, x=left + 8, y=8, width=_IMAGE_WIDTH, height=height),
            xmlns="http://www.w3.org/2000/svg",
            width=width + 16,
            height=height + 28,
            style=f"{variables}--wb-mono:monospace;font-family:sans-serif;background:#fff",
        )
        # An image is XML, which has no place for control characters.
        packed = base64.b64encode(_NOT_XML.sub("", whole).encode()).decode()
        return tag(
            "img", "wb-image", src=f"data:image/svg+xml;base64,{packed}", alt=self.chart.title
        )

    def axes(self) -> list[Html]:
        chart, parts = self.chart, []
        for value, text in chart.x.ticks:
            x = f"{self.x(value)}%"
            if chart.x.ruled:
                parts.append(tag("line", "wb-rule", x1=x, x2=x, y1=0, y2=chart.height))
            parts.append(tag("text", "", text, x=x, y=chart.height + 11, text_anchor="middle"))
        for value, text in chart.y.ticks:
            y = self.y(value)
            if chart.y.ruled:
                parts.append(tag("line", "wb-rule", x1=0, x2="100%", y1=y, y2=y))
            parts.append(tag("text", "", text, x=-7, y=y, text_anchor="end"))
        return parts

    def mark(self, mark: Mark) -> Html:
        match mark:
            case Box():
                return self.box(mark)
            case Dot():
                return self.dot(mark)
            case Line():
                return self.line(mark)
            case Label():
                return self.label(mark)
            case Lattice():
                return self.lattice(mark)
            case Image():
                source = f"data:image/png;base64,{base64.b64encode(mark.png).decode()}"
                place = self.extent(mark)
                frame = tag("rect", "wb-frame", **place)
                return join(
                    [tag("image", "", href=source, preserveAspectRatio="none", **place), frame]
                )

    def element(
        self, name: str, css: str, hit: Hit | None, *inner: Html, **attributes: Any
    ) -> Html:
        if hit is None:
            return tag(name, css, *inner, **attributes)
        if hit.pick is not None and hit.pick in self.picked:
            css += " wb-picked"
        if not self.live:
            return tag(name, css, tag("title", "", hit.tip), *inner, **attributes)
        if hit.pick is not None:
            attributes |= {"data_pick": hit.pick, "tabindex": -1, "role": "button"}
        return tag(name, css, *inner, aria_label=hit.tip, data_link=hit.link, **attributes)

    def extent(self, mark: Box | Lattice | Image) -> dict[str, Any]:
        left, right = sorted((self.x(mark.x0), self.x(mark.x1)))
        top, bottom = sorted((self.y(mark.y0), self.y(mark.y1)))
        width, height = f"{right - left:.3f}%", round(bottom - top, 2)
        return {"x": f"{left}%", "y": top, "width": width, "height": height}

    def box(self, box: Box) -> Html:
        css = f"wb-box wb-{box.tone}{' wb-outlined' if box.outlined else ''}"
        strength = round(box.strength, 2)
        return self.element("rect", css, box.hit, fill_opacity=strength, **self.extent(box))

    def dot(self, dot: Dot) -> Html:
        x, y, css = f"{self.x(dot.x)}%", self.y(dot.y), f"wb-dot wb-{dot.tone}"
        if dot.shape == "o":
            return self.element("circle", css, dot.hit, cx=x, cy=y, r=dot.radius)
        if dot.shape in "x|":
            css += " wb-stroked"
        path = _SHAPES[dot.shape]
        shape = self.element("path", css, dot.hit, d=path, transform=f"scale({dot.radius})")
        return tag("svg", "", shape, x=x, y=y)

    def line(self, line: Line) -> Html:
        points = " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)
        css = f"wb-line wb-{line.tone}{' wb-dashed' if line.dashed else ''}"
        path = tag("polyline", css, points=points, stroke_width=line.width)
        return tag(
            "svg", "", path, viewBox=f"0 0 100 {self.chart.height}", preserveAspectRatio="none"
        )

    def label(self, label: Label) -> Html:
        return tag(
            "text",
            f"wb-{label.tone} wb-label{' wb-mono' if label.code else ''}",
            label.text,
            x=f"{self.x(label.x)}%",
            y=self.y(label.y) + label.dy,
            dx=label.dx or None,
            text_anchor=label.anchor,
        )

    def lattice(self, lattice: Lattice) -> Html:
        """Runs of one tone are merged, so a thousand cells cost a few elements."""
        columns, rows, place = lattice.columns, lattice.rows, self.extent(lattice)
        runs = defaultdict(list)
        for row in range(rows):
            column = 0
            for tone, alike in groupby(lattice.tones[row * columns : (row + 1) * columns]):
                length = len(list(alike))
                runs[tone].append(f"M{column} {row}h{length}v1h-{length}z")
                column += length
        parts = [tag("path", f"wb-cells wb-{t}", d="".join(d)) for t, d in runs.items() if t]
        lines = [f"M{x} 0v{rows}" for x in range(1, columns) if columns <= _MAX_RULED_COLUMNS]
        if place["height"] >= _MIN_RULED_HEIGHT * rows:
            lines += [f"M0 {y}h{columns}" for y in range(1, rows)]
        borders = "".join("M{} {}l{} {}".format(*each) for each in lattice.borders())
        parts += [tag("path", "wb-gap", d="".join(lines)), tag("path", "wb-gap wb-wide", d=borders)]
        cells = tag(
            "svg", "", *parts, viewBox=f"0 0 {columns} {rows}", preserveAspectRatio="none", **place
        )
        cursor = lattice.cursor_box()
        return tag("g", "", cells, self.box(cursor) if cursor else "", self.target(lattice, place))

    def target(self, lattice: Lattice, place: dict[str, Any]) -> Html:
        """Return the area in which the script finds the cell under the pointer."""
        if not (self.live and lattice.key):
            return Html()
        return tag(
            "rect",
            "wb-target",
            data_cells=lattice.key,
            data_columns=lattice.columns,
            data_count=sum(tone not in (None, "void") for tone in lattice.tones),
            data_rows=lattice.rows,
            data_first=lattice.first,
            data_cursor=lattice.cursor,
            tabindex=0,
            role="application",
            aria_label=f"{self.chart.title}. The arrow keys move, and Enter zooms in.",
            **place,
        )
