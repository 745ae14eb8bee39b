"""Matplotlib figures. They use no pyplot state, so they belong to whoever asked for them."""

from __future__ import annotations

import io
import re

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.sweep import Sweep, config_label, ranked, varied
from workbench.model.text import brief, time_unit
from workbench.model.timing import Timing
from workbench.views.markup import Html, tag

MAX_BARS = 20

_INK, _RULE, _TIE, _OTHER = "#212121", "#d4d4d4", "#0072b2", "#9e9e9e"
_THEMED = {_INK: "var(--wb-ink)", _RULE: "var(--wb-rule)", _TIE: "var(--wb-accent)"}


class _NotebookFigure(Figure):
    """Shows itself at the end of a cell even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure_of(obj: object, kind: str | None = None) -> Figure:
    if not isinstance(obj, Sweep | Timing):
        raise ArgumentTypeError(f"wb.plot needs a Sweep or a Timing, but got {brief(obj)}.")
    only = "ranking" if isinstance(obj, Sweep) else "samples"
    if kind not in (None, only):
        raise ArgumentValueError(f"A {type(obj).__name__} has the plot '{only}', not {kind!r}.")
    return _ranking(obj) if isinstance(obj, Sweep) else _samples(obj)


def themed_svg(figure: Figure) -> Html:
    text = io.StringIO()
    figure.savefig(
        text,
        format="svg",
        transparent=True,
        metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
    )
    svg = text.getvalue()
    # Matplotlib's style sheet would apply to the whole page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    for colour, variable in _THEMED.items():
        svg = svg.replace(f": {colour}", f": {variable}")
    return tag("div", "wb-figure", Html(svg))


def _axes(height: float) -> tuple[Figure, Axes]:
    figure = _NotebookFigure(figsize=(6.6, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_RULE)
    axes.tick_params(color=_RULE, labelcolor=_INK, labelsize=8.5)
    axes.set_axisbelow(True)
    return figure, axes


def _time_label(emulated: bool, unit: str) -> str:
    return f"{'emulation time on the CPU device' if emulated else 'device time'} ({unit})"


def _ranking(sweep: Sweep) -> Figure:
    right = ranked(sweep)
    trials = right[:MAX_BARS]
    figure, axes = _axes(0.75 + 0.23 * max(len(trials), 2))
    unit, length = time_unit(trials[0].time if trials else 0)
    ties, names = set(map(id, sweep.ties)), varied([trial.config for trial in sweep.trials])
    rows = range(len(trials))
    if trials:
        axes.barh(
            rows,
            [trial.time / length for trial in trials],
            height=0.62,
            color=[_TIE if id(trial) in ties else _OTHER for trial in trials],
        )
        lows, highs = ([trial.interval[end] / length for trial in trials] for end in (0, 1))
        axes.hlines(rows, lows, highs, color=_INK, linewidth=1.2)
    labels = [config_label(trial.config, names) for trial in trials]
    axes.set_yticks(rows, [s if len(s) <= 48 else s[:47] + "…" for s in labels], parse_math=False)
    axes.invert_yaxis()
    axes.grid(axis="x", color=_RULE, linewidth=0.6)
    cut = f"; fastest {len(trials)} of {len(right):,}" if len(right) > len(trials) else ""
    axes.set_xlabel(_time_label(sweep.emulated, unit) + cut, color=_INK, fontsize=8.5)
    return figure


def _samples(timing: Timing) -> Figure:
    figure, axes = _axes(1.9)
    unit, length = time_unit(timing.median)
    numbers = range(1, len(timing.samples) + 1)
    axes.plot(numbers, [sample / length for sample in timing.samples], ".", color=_TIE)
    axes.axhline(timing.median / length, color=_INK, linewidth=0.8)
    axes.set_ylim(0, 1.1 * max(timing.samples) / length or 1)
    axes.locator_params(axis="x", integer=True)
    axes.set_xlabel("sample", color=_INK, fontsize=8.5)
    axes.set_title(_time_label(timing.emulated, unit), color=_INK, fontsize=8.5, loc="left")
    return figure
