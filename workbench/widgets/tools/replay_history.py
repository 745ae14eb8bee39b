"""The table of a panel's replays, with what was edited between them."""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from workbench.support.text import duration
from workbench.timing.replay import Change, Replay, Run
from workbench.views.tables import Column, Table
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.core.table import TableView

MAX_HISTORY = 200


class Record(NamedTuple):
    """A row of the history. Times are medians in seconds, and NaN where there is none."""

    number: int
    name: str
    runs: int
    restored: bool
    emulated: bool
    graph: Run
    direct: Run
    edited: str
    outputs: str


class History(Part):
    def __init__(self) -> None:
        super().__init__()
        self._records: deque[Record] = deque(maxlen=MAX_HISTORY)
        self._table = TableView(Table("replays"), page_rows=4)
        self.total = 0

    def add(self, replay: Replay, name: str, edits: str, emulated: bool, failed: bool) -> Record:
        self.total += 1
        run = len(replay.graph), replay.restored, emulated
        times = _median(replay.graph), _median(replay.direct)
        outputs = "failed" if failed else _outputs_text(replay.changes)
        self._records.appendleft(record := Record(self.total, name, *run, *times, edits, outputs))
        return record

    def render(self, page: Page) -> Fragments:
        # A log can span devices, and emulated times must not stand under a GPU's headings.
        records = self._records.copy()
        emulated = records[0].emulated
        self._table.show(_table([each for each in records if each.emulated == emulated], emulated))
        yield page.embed(self._table)


def _median(runs: Sequence[Run]) -> Run:
    return (
        Run(*map(statistics.median, zip(*runs, strict=True))) if runs else Run(math.nan, math.nan)
    )


def _outputs_text(changes: list[Change] | None) -> str:
    if changes is None:
        return "not compared"
    listed = ", ".join(f"{each.name}: {each.changed:,} changed" for each in changes[:3])
    return f"{listed}, and more" if len(changes) > 3 else listed or "unchanged"


def _table(records: list[Record], emulated: bool) -> Table[Record]:
    times = {
        "device_time": "graph.device",
        "host_time": "graph.host",
        "direct_device_time": "direct.device",
        "direct_host_time": "direct.host",
    }
    if emulated:
        times = {"emulation_time": "graph.device", "direct_emulation_time": "direct.device"}
    columns = [Column[Record]("press", attrgetter("number"), numeric=True, heading="#")]
    if any(record.name for record in records):
        columns.append(Column("of", attrgetter("name")))
    columns += [
        Column("runs", attrgetter("runs"), "{:,}".format, True),
        Column("restored", attrgetter("restored"), lambda restored: "yes" if restored else "no"),
    ]
    for name, path in times.items():
        heading, get = name.removesuffix("_time").replace("_", " "), attrgetter(path)
        untimed = all(math.isnan(get(record)) for record in records)
        columns.append(Column(name, get, duration, True, heading, hidden=untimed))
    columns += [
        Column("edited", attrgetter("edited"), lambda text: text or "–", heading="edits before it"),
        Column("outputs", attrgetter("outputs")),
    ]
    return Table("replays", records, columns)
