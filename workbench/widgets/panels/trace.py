"""A trace: the access pattern of each line, and the elements that chosen threads touch."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import replace

from workbench.debug.tracing import MODEL_NOTE, Pattern, Trace, trace
from workbench.model.launch.threads import Thread
from workbench.views import inspections
from workbench.views.charts.bounds import panes
from workbench.views.charts.chart import Chart
from workbench.views.charts.elements import elements
from workbench.views.launch.thread_indices import index_text
from workbench.views.markup import div, note, placeholder, warnings
from workbench.views.source_code import annotated
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task, TaskPart
from workbench.widgets.sections.bounds import BoundsView

_SCOPES = {"thread": "The thread", "warp": "Its warp", "block": "Its block"}


class _Picker(BoundsView):
    """The bounds picture by itself. `moved` is called on each click in it."""

    def __init__(self, made: Trace, moved: weakref.WeakMethod[Callable[[], Task | None]]) -> None:
        super().__init__(made.bounds)
        self._moved = moved
        if made.blocks:
            self._zoom = replace(self.zoom, thread=Thread(made.bounds, made.blocks[0], (0, 0, 0)))

    def on_zoom(self, pane: str, number: str) -> Task | None:  # type: ignore[override]
        super().on_zoom(pane, number)
        self.on_level("grid")
        moved = self._moved()
        return moved() if moved else None

    def render(self, page: Page) -> Fragments:
        zoom = self.zoom
        self._readout.lines = self._explained(zoom.thread)
        drawn = [panes(replace(zoom, level=level))[0] for level in zoom.levels[:-2]]
        yield page.plot("bounds", drawn, css="wb-panes")
        if zoom.depth:
            yield page.bar(page.button("Zoom out", "out"))
        if page.live:
            yield page.embed(self._readout)


class TraceView(TaskPart):
    """Picking a block that was not traced traces it, from the arrays as they are then."""

    def __init__(self, made: Trace) -> None:
        super().__init__()
        self._first, self._trace, self._scope = made, made, "warp"
        self._table = TableView(inspections.pattern_table(made), page_rows=8, pickable=1)
        self._picker = _Picker(made, weakref.WeakMethod(self._trace_picked_block))

    def on_all(self) -> None:
        self._table.picked = []

    def on_scope(self, scope: str) -> None:
        self._scope = scope if scope in _SCOPES else self._scope

    def _trace_picked_block(self) -> Task | None:
        block, first = self._picker.zoom.thread.block, self._first
        if block in first.blocks and self._trace is not first:
            self._show(first)
        if block in self._trace.blocks:
            return None
        self.task = Task("trace", lambda: self._show(trace(first.launch, block)), self)
        return self.task

    def _show(self, made: Trace) -> None:
        before, self._table.picked = self._pattern, []
        self._table.show(inspections.pattern_table(made))
        same = (n for n, each in enumerate(made.patterns) if before and each[:5] == before[:5])
        self._trace, self._table.picked = made, list(same)

    @property
    def _pattern(self) -> Pattern | None:
        return next((self._table.table.items[row] for row in self._table.picked), None)

    def _elements(self) -> list[Chart]:
        made, thread = self._trace, self._picker.zoom.thread
        rank = thread.rank if self._scope == "thread" else None
        warp = thread.warp if self._scope == "warp" else None
        events = made.chosen_events(thread.block, rank, warp)
        if picked := self._pattern:
            events = events[made.matches(picked, events)]
        return elements(made.memories, events)

    def _subject(self) -> str:
        thread, bounds, picked = self._picker.zoom.thread, self._trace.bounds, self._pattern
        within = {"thread": index_text(thread.index, bounds.block), "warp": thread.warp}
        who = f"{self._scope} {within[self._scope]} of " if self._scope in within else ""
        only = f", at line {picked.line}" if picked else ""
        return f"of {who}block {index_text(thread.block, bounds.grid)}{only}"

    def _picture(self, page: Page) -> Fragments:
        yield page.bar(
            page.tabs("scope", _SCOPES, self._scope, "wb-steps"),
            page.button("Show all lines", "all") if self._pattern else "",
            page.button("Stop", "stop") if self.running else "",
        )
        if self._picker.zoom.thread.block in self._trace.blocks:
            yield page.plot_or_reason("elements", self._elements, css="wb-panes")
        else:
            yield placeholder("Tracing…" if self.running else "Click the block to trace it.")

    def _lines(self, page: Page) -> Fragments:
        made = self._trace
        blocks = [index_text(each, made.bounds.grid) for each in made.blocks[:6]]
        if len(made.blocks) > 6:
            blocks.append("…")
        which = f"{'blocks' if len(blocks) > 1 else 'block'} {', '.join(blocks)}"
        remarks = inspections.pattern_remarks(made, self._pattern)
        yield annotated(made.launch.kernel.source, "cuda", remarks)
        yield page.embed(self._table)
        yield note(f"Means over the warps of {which}. This is {MODEL_NOTE}.")

    @property
    def result(self) -> Trace:
        return self._trace

    @property
    def verdict(self) -> Verdict:
        return Verdict(inspections.worst_pattern(self._trace))

    def render(self, page: Page) -> Fragments:
        if not self._trace.blocks:
            return
        yield warnings(self._trace.warnings)
        yield page.section("Lines", "pick a row to draw only its accesses", self._lines)
        yield page.section("Threads", "click one", self._picker)
        elements = page.section("Elements", self._subject(), self._picture)
        yield div("wb-picked-detail", elements, data_reveal=self._table.picks)
