"""A log's launches. Picking one opens it."""

from __future__ import annotations

from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.support.text import count
from workbench.views.launch.tables import launch_table
from workbench.views.markup import (
    div,
    warning,
)
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.launch import Inspector, device_badge
from workbench.widgets.sections.replay import ReplayView

_MAX_WARNINGS = 5


class LogView(Part):
    """The panel of a log. A picked launch is copied, so that edits leave the log unchanged."""

    def __init__(self, log: LaunchLog) -> None:
        super().__init__()
        self._log, self._listed = log, list[Launch]()
        self._table = TableView(launch_table([]), hint="a name, or block>=128", pickable=1)
        self._replay, self._inspector = ReplayView(""), Inspector()
        self._opened: tuple[Launch, int] | None = None

    def _refresh(self) -> None:
        now, table = list(self._log), self._table
        if now != self._listed:
            launches = [self._listed[row] for row in table.picked]
            self._listed, table.picked = now, [now.index(each) for each in launches if each in now]
            table.show(launch_table(now))
        if now and not table.picked:
            table.picked = [0]
        picked = (now[table.picked[0]], table.picks) if now else None
        if picked != self._opened:
            self._opened, copy = picked, Launch(picked[0].state) if picked else None
            self._replay.swap(copy or "", f"#{table.picked[0]}" if copy else "")
            self._inspector.show(copy, by_user=bool(table.picks))

    def render(self, page: Page) -> Fragments:
        self._refresh()
        log = self._log
        yield title("Launch log", count(len(log), "launch", "launches"))
        if log.dropped:
            dropped = count(log.dropped, "launch", "launches")
            yield warning(f"The log is full, and leaves out {dropped}.")
        for why, times in log.missed.most_common(_MAX_WARNINGS):
            yield warning(f"{why} ({count(times, 'time')})")
        yield page.embed(self._table)
        if self._opened:
            launch, kind = self._opened[0], f"Launch #{self._table.picked[0]:,}"
            remark = "edits here are to a copy" if page.live else ""
            heading = title(kind, launch.state.call.name, remark, device_badge(launch.device))
            yield div("wb-detail", heading, page.embed(self._replay), page.embed(self._inspector))
