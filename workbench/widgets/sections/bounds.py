"""A launch's threads, in a picture that zooms from the grid down to a lane."""

from __future__ import annotations

from dataclasses import replace

from workbench.model.launch.bounds import Bounds
from workbench.model.launch.threads import Thread
from workbench.runtime.launch.launch import Launch
from workbench.views.charts.bounds import panes, passes
from workbench.views.launch.thread_indices import explain_blocks, explain_thread, thread_position
from workbench.views.launch.zoom import Zoom
from workbench.views.markup import div, key_values, tag
from workbench.views.summaries import bounds_oddities, bounds_sentence
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict


class _Readout(Part):
    """The text under the picture. It is a part, so that pointing at a cell redraws only this."""

    lines: list[str]

    def render(self, page: Page) -> Fragments:
        first, *formulas = self.lines
        lines = (div("", line) for line in formulas)
        yield div("wb-readout", tag("b", "", first), *lines, role="status")


class BoundsView(Part):
    def __init__(self, subject: Launch | Bounds, indexed: bool = True) -> None:
        """Unless `indexed`, how threads map to work is not known, and so is not shown."""
        super().__init__()
        compiled = subject.state.build.compiled_sizes if isinstance(subject, Launch) else None
        self._indexed = indexed and not (compiled and compiled.programs)
        self._subject, self._readout = subject, _Readout()
        self._zoom: Zoom | None = None

    @property
    def _bounds(self) -> Bounds:
        return self._subject.bounds if isinstance(self._subject, Launch) else self._subject

    @property
    def zoom(self) -> Zoom:
        """The place in view. It returns to the last busy thread when the bounds change."""
        if self._zoom is None or self._zoom.bounds != self._bounds:
            self._zoom = Zoom.of(self._bounds, self._zoom.level if self._zoom else "grid")
        return self._zoom

    @property
    def verdict(self) -> Verdict:
        return Verdict(bounds_sentence(self._bounds))

    def on_level(self, level: str) -> None:
        if level in self.zoom.levels:
            self._zoom = replace(self.zoom, level=level)

    def on_out(self) -> None:
        zoom = self.zoom
        if zoom.level == "grid":
            self._zoom = replace(zoom, depth=max(zoom.depth - 1, 0))
        else:
            self.on_level(zoom.levels[zoom.levels.index(zoom.level) - 1])

    def on_zoom(self, pane: str, number: str) -> None:
        self._zoom = self.zoom.into(pane, int(number))

    def on_point(self, pane: str, number: str) -> Part:
        cell = self.zoom.cell(pane, int(number)) or self.zoom.thread
        self._readout.lines = (
            self._explained(cell) if isinstance(cell, Thread) else explain_blocks(self.zoom, cell)
        )
        return self._readout

    def _explained(self, thread: Thread) -> list[str]:
        return explain_thread(thread) if self._indexed else [thread_position(thread)]

    def render(self, page: Page) -> Fragments:
        bounds = self._bounds
        if not bounds.threads:
            return
        yield key_values(bounds_oddities(bounds))
        zoom = self.zoom
        self._readout.lines = self._explained(zoom.thread)
        yield page.bar(
            page.tabs("level", {n: n.title() for n in zoom.levels}, zoom.level, "wb-steps"),
            page.button("Zoom out", "out", off=zoom.level == "grid" and not zoom.depth),
            tag("span", "wb-dim", "Point at a cell to read it, and click to zoom in."),
        )
        yield page.plot("bounds", panes(zoom), css="wb-panes")
        yield page.embed(self._readout)
        if bounds.passes > 1 and "lane" not in zoom.panes:
            yield page.plot("passes", [passes(bounds)])
