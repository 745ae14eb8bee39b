"""What `wb.check` and `wb.trace` saw, and the buttons that run them on a launch."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from workbench.debug.checking import check
from workbench.debug.tracing import MODEL_NOTE, Pattern, Trace, trace
from workbench.model.launch.threads import Thread
from workbench.model.results.findings import Report
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count
from workbench.views import inspections
from workbench.views.arithmetic import index_text
from workbench.views.charts.bounds import panes
from workbench.views.charts.chart import Chart
from workbench.views.charts.elements import elements
from workbench.views.listings import annotated
from workbench.views.markup import Html, badge, div, join, note, warning
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Starter, Task
from workbench.widgets.panels.bounds import BoundsView

_SCOPES = {"thread": "The thread", "warp": "Its warp", "block": "Its block"}


class ReportView(Part):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report
        self._table = TableView(inspections.finding_table(report), page_rows=6, pickable=1)
        self._table.picked = [0]

    def render(self, page: Page) -> Html:
        report = self._report
        parts: list[object] = [title("Check", report.kernel_name, badge("run on the CPU device"))]
        parts += map(warning, report.warnings)
        if not report.findings:
            extent = " in the part that was checked" if report.warnings else ""
            said = f"No mistake was found{extent}, with these arguments and sizes."
            return join([*parts, div("wb-verdict", said)])
        picked = report.findings[self._table.picked[0]]
        return join(
            [
                *parts,
                div("wb-verdict", count(len(report.findings), "mistake")),
                page.embed(self._table),
                annotated(report.source, "cuda", inspections.finding_remarks(report, picked)),
                div("wb-callout wb-blue", picked.advice) if picked.advice else "",
            ]
        )


class _Picker(BoundsView):
    """The bounds picture by itself. `moved` hears of each click in it."""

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

    def render(self, page: Page) -> Html:
        zoom = self.zoom
        self._readout.lines = self._explained(zoom.thread)
        drawn = [panes(replace(zoom, level=level))[0] for level in zoom.levels[:-2]]
        return join(
            [
                page.plot("bounds", drawn, css="wb-panes"),
                page.bar(page.button("Zoom out", "out")) if zoom.depth else "",
                page.embed(self._readout) if page.live else "",
            ]
        )


class TraceView(Starter):
    """Picking a block that was not traced traces it, from the arrays as they are then."""

    def __init__(self, made: Trace) -> None:
        super().__init__()
        self._first, self._trace, self._scope = made, made, "warp"
        self._table = TableView(inspections.pattern_table(made), page_rows=8, pickable=1)
        self._picker = _Picker(made, weakref.WeakMethod(self._follow))

    def on_all(self) -> None:
        self._table.picked = []

    def on_scope(self, scope: str) -> None:
        self._scope = scope if scope in _SCOPES else self._scope

    def _follow(self) -> Task | None:
        block, first = self._picker.zoom.thread.block, self._first
        if block in first.blocks and self._trace is not first:
            self._show(first)
        if block in self._trace.blocks:
            return None
        self._task = Task("trace", lambda: self._show(trace(first.launch, block)), self)
        return self._task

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
        events = made.chosen_events(
            thread.block, rank, thread.warp if self._scope == "warp" else None
        )
        if picked := self._pattern:
            events = events[made.matches(picked, events)]
        return elements(made.memories, events)

    def _subject(self) -> str:
        thread, bounds, picked = self._picker.zoom.thread, self._trace.bounds, self._pattern
        within = {"thread": index_text(thread.index, bounds.block), "warp": thread.warp}
        who = f"{self._scope} {within[self._scope]} of " if self._scope in within else ""
        only = f", at line {picked.line}" if picked else ""
        return f"of {who}block {index_text(thread.block, bounds.grid)}{only}"

    def _picture(self, page: Page) -> Html:
        bar = page.bar(
            page.tabs("scope", _SCOPES, self._scope, "wb-steps"),
            page.button("Show all lines", "all") if self._pattern else "",
            page.button("Stop", "stop") if self.running else "",
        )
        if self._picker.zoom.thread.block in self._trace.blocks:
            return join([bar, page.plot_or_reason("elements", self._elements, css="wb-panes")])
        said = "Tracing…" if self.running else "Click the block to trace it."
        return join([bar, div("wb-empty", note(said))])

    def _lines(self, page: Page) -> Html:
        made = self._trace
        named = ", ".join(index_text(each, made.bounds.grid) for each in made.blocks[:6])
        which = f"block{'s' * (len(made.blocks) > 1)} {named}{', …' * (len(made.blocks) > 6)}"
        remarks = inspections.pattern_remarks(made, self._pattern)
        return join(
            [
                annotated(made.launch.kernel.source, "cuda", remarks),
                page.embed(self._table),
                note(f"Means over the warps of {which}. This is {MODEL_NOTE}."),
            ]
        )

    def render(self, page: Page) -> Html:
        made = self._trace
        heading = title("Trace", made.kernel_name, badge("a model, not a measurement", "amber"))
        if not made.blocks:
            return join([heading, note("There is no work, so nothing runs.")])
        return join(
            [
                heading,
                *map(warning, made.warnings),
                page.section("Lines", "a row draws only its accesses", partial(self._lines, page)),
                page.section("Threads", "click one", partial(page.embed, self._picker)),
                page.section("Elements", self._subject(), partial(self._picture, page)),
            ]
        )


class DebugView(Starter):
    """Checks or traces a launch as it is when the button is pressed."""

    summary = "on the CPU device, on copies of its arrays"

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        self._result: Part | None = None

    def on_inspect(self, tool: str) -> Task:
        self._launch.compile()
        fixed = Launch(self._launch.state)

        def work() -> None:
            self._result = ReportView(check(fixed)) if tool == "check" else TraceView(trace(fixed))

        self._task, self._result = Task(tool, work, self), None
        return self._task

    def render(self, page: Page) -> Html:
        running = self.running
        bar = page.bar(
            page.button("Check", "inspect", "check", off=running, hint="Look for races and more."),
            page.button("Trace", "inspect", "trace", off=running, hint="See its memory patterns."),
            page.button("Stop", "stop") if running else "",
        )
        return join([bar, div("wb-detail", page.embed(self._result)) if self._result else ""])
