"""A timeline's panel: a chart to zoom in, and tables that are linked to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.model.results.events import EventKind
from workbench.model.results.timeline import GROUPINGS, Timeline, Track
from workbench.support.text import shortened
from workbench.views import timelines
from workbench.views.charts import timeline as charts
from workbench.views.markup import code, div, folded_tab, key_values, note, tag, timed_on, warnings
from workbench.views.tables import REPORT_ROWS, Table
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.sections.lifted_kernel import LiftedKernel

_SHORTEST_SPAN, _STEP, _TABLE_ROWS = 200, 3, 6


class TimelineView(Part):
    def __init__(self, timeline: Timeline, report: bool = False) -> None:
        super().__init__()
        self._timeline, self._whole = timeline, (0, max(timeline.nanoseconds, 1))
        every: list[Table[Any]] = [
            timelines.group_table(timeline, grouping) for grouping in GROUPINGS
        ]
        every.append(timelines.idle_table(timeline))
        self._tables = {
            table.name: TableView(
                table,
                REPORT_ROWS if report else _TABLE_ROWS,
                "a word, or total>100us" if table.name in GROUPINGS else "a word, or time>100us",
                pickable=1,
                report=report,
            )
            for table in every
            if table.items
        }
        self._tab, self._span = next(iter(self._tables), ""), self._whole
        self._event: int | None = None
        # The table and the number of its pick that the chart follows, and that row's events.
        self._followed, self._members = ("", 0), np.zeros(0, int)
        self._marked: dict[int, Track] = {}
        self._lifted = LiftedKernel(timeline)

    @property
    def result(self) -> object:
        return self._lifted.result if self._lifted.is_open else None

    def on_tab(self, name: str) -> None:
        self._tab = name if name in self._tables else self._tab

    def _show(self, middle: float, length: float) -> None:
        whole = self._whole[1]
        length = round(min(max(length, _SHORTEST_SPAN), whole))
        start = round(min(max(middle - length / 2, 0), whole - length))
        self._span = start, start + length

    def on_view(self, change: str) -> None:
        middle, length = sum(self._span) / 2, self._span[1] - self._span[0]
        if change == "in" and (span := self._event_span()) and self._is_in_view(span):
            middle = sum(span) / 2
        shift = {"earlier": -length / 2, "later": length / 2}.get(change, 0)
        lengths = {"in": length / _STEP, "out": length * _STEP, "all": self._whole[1]}
        self._show(middle + shift, lengths.get(change, length))

    def on_span(self, first: str, last: str) -> None:
        """The user has dragged across the chart, between these shares of its width."""
        start, length = self._span[0], self._span[1] - self._span[0]
        a, b = (start + length * float(each) for each in (first, last))
        self._show((a + b) / 2, abs(b - a))

    def on_pick(self, key: str, second: str = "") -> None:
        """Pick an event in the chart, and its row in the open table."""
        rows = self._timeline.events.rows
        if not 0 <= (position := int(key)) < len(rows):
            return
        if rows["kind"][position] < EventKind.CALL:
            if self._tab not in GROUPINGS or rows["kind"][position] not in GROUPINGS[self._tab][0]:
                self._tab = "kernels" if rows["kind"][position] == EventKind.KERNEL else "copies"
            _, one, other = GROUPINGS[self._tab]
            firsts = [each.first for each in self._timeline.groups[self._tab]]
            alike = [rows[field][firsts] == rows[field][position] for field in (one, other)]
            self._tables[self._tab].on_pick(str(np.argmax(alike[0] & alike[1])))
            self._follow_the_table(move=False)
        self._event = position

    def on_step(self, by: str) -> None:
        """Go to the next or the previous event of the picked row."""
        if len(self._members):
            now = int(np.searchsorted(self._members, self._event or 0))
            self._event = int(self._members[(now + int(by)) % len(self._members)])
            self._bring_into_view()

    def _event_span(self) -> charts.Span | None:
        if self._event is None:
            return None
        row = self._timeline.events.rows[self._event]
        return int(row["start"]), int(row["end"])

    def _is_in_view(self, span: charts.Span) -> bool:
        return span[0] <= self._span[1] and span[1] >= self._span[0]

    def _bring_into_view(self) -> None:
        if (span := self._event_span()) and not self._is_in_view(span):
            self._show(sum(span) / 2, self._span[1] - self._span[0])

    def _follow_the_table(self, move: bool = True) -> None:
        table, timeline = self._tables.get(self._tab), self._timeline
        if table is None or self._followed == (self._tab, table.picks):
            return
        self._followed, self._members, self._marked = (self._tab, table.picks), np.zeros(0, int), {}
        if not table.picked:
            return
        item = table.table.items[table.picked[0]]
        if self._tab not in GROUPINGS:
            start, end = item.longest
            self._event = None
            self._show((start + end) / 2, _STEP * (end - start))
            return
        self._members = timeline.rows_of(self._tab, item)
        is_member = np.zeros(len(timeline.events.rows), bool)
        is_member[self._members] = True
        for y, track in enumerate(charts.drawn_tracks(timeline)):
            if track.kind == EventKind.KERNEL and len(own := track.rows[is_member[track.rows]]):
                self._marked[y] = Track.of("", track.kind, timeline.events.rows, own)
        if move:
            self._event = item.first
            self._bring_into_view()

    def render(self, page: Page) -> Fragments:
        timeline = self._timeline
        if self._lifted.is_open:
            yield page.embed(self._lifted)
            return
        self._follow_the_table()
        yield title("Timeline", "", timed_on(timeline.device_name, timeline.emulated))
        yield headline(Verdict(timeline.verdict))
        yield key_values(timelines.key_figures(timeline))
        yield warnings(timeline.warnings)
        picked = () if self._event is None else (self._event,)
        yield page.plot_or_reason(
            "events", lambda: [charts.events(timeline, self._span, self._marked)], picked
        )
        names = {name: name.capitalize() for name in self._tables}
        tabs = page.tabs("tab", names, self._tab, "wb-steps") if names else ""
        yield page.bar(tabs, *self._zoom_buttons(page) if timeline.tracks else ())
        for name, table in self._tables.items():
            if not page.live:
                yield folded_tab(names[name], page.embed(table), is_open=name == self._tab)
            elif name == self._tab:
                yield page.embed(table)
        if self._event is not None:
            yield div("wb-event", *self._detail(page, self._event))

    def _zoom_buttons(self, page: Page) -> Fragments:
        (start, end), is_whole = self._span, self._span == self._whole
        yield page.button("Zoom in", "view", "in", off=end - start <= _SHORTEST_SPAN)
        yield page.button("Zoom out", "view", "out", off=is_whole)
        yield page.button("‹", "view", "earlier", "wb-icon", not start, "Earlier")
        yield page.button("›", "view", "later", "wb-icon", end == self._whole[1], "Later")
        yield page.button("Show all", "view", "all", off=is_whole)
        yield note("Drag across the chart to zoom.")

    def _detail(self, page: Page, position: int) -> Fragments:
        rows, texts = self._timeline.events
        row, members = rows[position], self._members
        name = tag("b", "", code(shortened(texts[row["name"]], 100)), title=texts[row["full_name"]])
        place = int(np.searchsorted(members, position))
        steps: list[object] = []
        if len(members) > 1 and position in members[place : place + 1]:
            steps = [
                f"{place + 1:,} of {len(members):,}",
                page.button("Previous", "step", -1),
                page.button("Next", "step", 1),
            ]
        yield div("wb-bar", name, *steps)
        yield key_values(timelines.event_facts(self._timeline, position))
        if page.live and row["kind"] == EventKind.KERNEL:
            self._lifted.show(position)
            yield page.embed(self._lifted)
