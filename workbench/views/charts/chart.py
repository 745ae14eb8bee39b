"""A plot as plain data: two axes and some marks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workbench.support.numbers import ceil_div
from workbench.support.text import duration, time_unit

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness. The style sheet
# has the same names, with values for each theme.
TONES = {
    "blue": "#0072b2",
    "sky": "#8cc8ec",
    "amber": "#e69f00",
    "sand": "#f3d596",
    "pink": "#cc79a7",
    "green": "#009e73",
    "red": "#d55e00",
    "grey": "#8d949c",
    "void": "#e4e6e9",
    "ink": "#1f2328",
    "faint": "#5f666e",
    "black": "#14171a",
    "paper": "#ffffff",
}
# Those that differ on a dark background.
DARK_TONES = TONES | {
    "blue": "#3d9be0",
    "sky": "#24547a",
    "void": "#33373c",
    "ink": "#e8eaed",
    "faint": "#b0b5bb",
    "paper": "#111111",
}

Point = tuple[float, float]
Ticks = Sequence[tuple[float, str]]


class Axis(NamedTuple):
    """An axis. `low` is at the left or the bottom, and may be greater than `high`."""

    low: float
    high: float
    label: str = ""
    ticks: Ticks = ()
    log: bool = False
    ruled: bool = False

    def share(self, value: float) -> float:
        """Return where a value lies, from 0 at `low` to 1 at `high`."""
        if self.log:
            return math.log(max(value, 1e-300) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Hit(NamedTuple):
    """A mark's tooltip, what clicking it picks, and the key of what is highlighted with it."""

    tip: str
    pick: int | str | None = None
    link: str | None = None


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float
    tone: str
    strength: float = 1.0
    outlined: bool = False
    hit: Hit | None = None


class Dot(NamedTuple):
    x: float
    y: float
    tone: str
    shape: Literal["o", "x", "D", ">", "<", "v", "|"] = "o"
    radius: float = 3.5
    hit: Hit | None = None


class Line(NamedTuple):
    points: Sequence[Point]
    tone: str
    width: float = 1.5
    dashed: bool = False


class Label(NamedTuple):
    """Text centred on `y`, and moved by `dx` and `dy` pixels, right and down."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    tone: str = "faint"
    code: bool = False
    dx: float = 0
    dy: float = 0


class Lattice(NamedTuple):
    """Cells in rows from `y0`, numbered from `first`. A tone of None leaves a cell out.

    A wider line separates cells of different `groups`. A cell of a lattice with a `key` can be
    pointed at, and `cursor` is the one that is outlined.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    columns: int
    tones: Sequence[str | None]
    key: str | None = None
    first: int = 0
    cursor: int | None = None
    groups: Sequence[int] | None = None

    @property
    def rows(self) -> int:
        return ceil_div(len(self.tones), self.columns)

    def cell(self, number: int) -> tuple[float, float, float, float]:
        """Return the corners of the cell at this position in `tones`."""
        row, column = divmod(number, self.columns)
        width, height = (self.x1 - self.x0) / self.columns, (self.y1 - self.y0) / self.rows
        x, y = self.x0 + column * width, self.y0 + row * height
        return x, y, x + width, y + height

    def cursor_box(self) -> Box | None:
        if self.cursor is None or not 0 <= self.cursor - self.first < len(self.tones):
            return None
        return Box(*self.cell(self.cursor - self.first), "ink", 0, outlined=True)

    def borders(self) -> list[tuple[int, int, int, int]]:
        """Return the lines between groups, as a start and a step, in cells."""
        groups, columns = self.groups or (), self.columns
        found = []
        for number, group in enumerate(groups):
            row, column = divmod(number, columns)
            if column and groups[number - 1] != group:
                found.append((column, row, 0, 1))
            if row and groups[number - columns] != group:
                found.append((column, row, 1, 0))
        return found


class Image(NamedTuple):
    """Pixels that are stretched over a box. The first row is at `y0`, which must be the top."""

    x0: float
    y0: float
    x1: float
    y1: float
    png: bytes


Mark = Box | Dot | Line | Label | Lattice | Image


@dataclass
class Chart:
    """A chart, `height` pixels high and as wide as its container. `legend` has text and tones.

    In a panel, dragging across one that is `selectable` sends "span", with two shares of its width.
    """

    title: str
    x: Axis
    y: Axis
    height: float
    marks: list[Mark] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)
    caption: str = ""
    selectable: bool = False

    @classmethod
    def picture(cls, title: str, height: float) -> Chart:
        """Return a chart with no axes, where x is a percentage and y is pixels down."""
        return cls(title, Axis(0, 100), Axis(height, 0), height)


# The plots of one object by kind. Each is computed when called, and may raise the reason why not.
Plots = dict[str, Callable[[], list[Chart]]]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.6g}"


def linear(label: str, low: float, high: float, unit: str = "", scale: float = 1) -> Axis:
    """Return an axis that holds both values, and starts and ends on a round one.

    Its ticks are labelled in `unit`, of which one is `scale` long.
    """
    span = high - low if high - low > 1e-5 * abs(high) else 0.02 * abs(high) or scale
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * each for each in (1, 2, 5, 10, 20) if span / (power * each) <= 6)
    first, digits = math.floor(low / step), max(math.ceil(-math.log10(step / scale) - 1e-9), 0)
    steps = range(first, max(math.ceil(high / step), first + 1) + 1)
    ticks = [(step * each, f"{step * each / scale:,.{digits}f}{unit}") for each in steps]
    return Axis(ticks[0][0], ticks[-1][0], label, ticks, ruled=True)


def logarithmic(
    label: str, low: float, high: float, formatter: Callable[[float], str] = number
) -> Axis:
    low, high = low / 1.12, high * 1.12
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1, 1.5, 2, 3, 5, 7) if high < 12 * low else (1, 2, 5) if high < 200 * low else (1,)
    values = [v for power in powers for s in steps if low <= (v := s * 10.0**power) <= high]
    ticks = [(value, formatter(value)) for value in values[:: len(values) // 9 + 1]]
    return Axis(low, high, label, ticks, log=True, ruled=True)


def categories(label: str, names: Sequence[str], downward: bool = False) -> Axis:
    """Return an axis on which name n is at n."""
    ends = (-0.5, max(len(names), 1) - 0.5)
    return Axis(ends[downward], ends[not downward], label, list(enumerate(names)))


def time_text(seconds: float, emulated: bool) -> str:
    return f"{duration(seconds)} (emulated)" if emulated else duration(seconds)


def time_axis(low: float, high: float, emulated: bool) -> Axis:
    """Return an axis for seconds, labelled in a readable unit. A wide range is logarithmic."""
    name = f"{'emulated' if emulated else 'device'} time"
    unit, length = time_unit(high)
    if high > 6 * low > 0:
        return logarithmic(f"{name} (log scale)", low, high, _round_time)
    return linear(name, low, high, f" {unit}", length)


def _round_time(seconds: float) -> str:
    unit, length = time_unit(seconds * 1.001)
    return f"{number(seconds / length)} {unit}"
