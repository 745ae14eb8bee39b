"""The Replay button, the result of the last replay, and the history of replays."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from workbench.runtime.launch.launch import Launch
from workbench.runtime.work import Runnable, as_work
from workbench.support.text import count, duration
from workbench.timing.replay import MAX_RUNS, Change, Replay, Replayer, Run
from workbench.views.charts.timing import graph_against_direct
from workbench.views.launch.array_preview import values_text
from workbench.views.launch.changes import LaunchSnapshot, differences, summary
from workbench.views.markup import Html, code, div, note, tag
from workbench.views.tables import Column, Table
from workbench.widgets.core import entries
from workbench.widgets.core.part import Fragments, Page
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task, TaskPart

MAX_HISTORY = 200


class _Record(NamedTuple):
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


def _median(runs: Sequence[Run]) -> Run:
    nan = float("nan")
    return Run(*map(statistics.median, zip(*runs, strict=True))) if runs else Run(nan, nan)


def _snapshots(work: Runnable) -> dict[str, LaunchSnapshot]:
    if isinstance(work, Launch):
        return {"": LaunchSnapshot.of(work)}
    return {
        f"#{n} ": LaunchSnapshot.of(node)
        for n, node in enumerate(work.nodes)
        if isinstance(node, Launch)
    }


class ReplayView(TaskPart):
    """Replays `work`, which its owner may swap for another. If that is text, it says why not."""

    launching = ("replay",)

    def __init__(self, work: Runnable | str) -> None:
        super().__init__()
        self._work, self._name, self._replayer = work, "", Replayer()
        self._runs, self._restore, self._direct = 1, False, True
        self._records: deque[_Record] = deque(maxlen=MAX_HISTORY)
        self._latest: Replay | None = None
        self._snapshots: dict[str, LaunchSnapshot] = {}
        self._history = TableView(Table("replays"), page_rows=4)
        self._outputs = TableView(Table("outputs"), page_rows=5)

    def swap(self, work: Runnable | str, name: str = "") -> None:
        """`name` tells the rows of one table apart in the history."""
        self._work, self._name = work, name

    def on_runs(self, text: str) -> None:
        self._runs = entries.count("runs", text, 1, MAX_RUNS)

    def on_restore(self, checked: str) -> None:
        self._restore = checked == "true"

    def on_direct(self, checked: str) -> None:
        self._direct = checked == "true"

    def on_replay(self) -> Task | None:
        work = self._work
        if self.running or isinstance(work, str):
            return None
        work.compile()
        # An edit made meanwhile is for the next press.
        fixed = Launch(work.state) if isinstance(work, Launch) else work
        self._task = Task("replay", partial(self._replay, fixed, self._name), self)
        return self._task

    def _replay(self, work: Runnable, name: str) -> None:
        snapshots = _snapshots(work)
        result = self._replayer.replay(as_work(work), self._runs, self._restore, self._direct)
        edits = chain.from_iterable(
            map(node.__add__, differences(self._snapshots[node], snapshot))
            for node, snapshot in snapshots.items()
            if node in self._snapshots
        )
        outputs = _outputs_text(result.changes)
        number = self._records[0].number + 1 if self._records else 1
        run = len(result.graph), result.restored, work.device.emulated
        times = _median(result.graph), _median(result.direct)
        self._records.appendleft(_Record(number, name, *run, *times, summary(edits), outputs))
        self._latest, self._snapshots = result, snapshots

    def render(self, page: Page) -> Fragments:
        yield page.bar(*self._controls(page))
        if self._latest:
            yield div("wb-outcome", *self._outcome(page, self._latest))

    def _controls(self, page: Page) -> Fragments:
        why_not = self._work if isinstance(self._work, str) else ""
        hint = why_not or "Launch a captured graph. It writes to your arrays."
        off = bool(why_not) or self.running
        yield page.button("Replay", "replay", css="wb-primary wb-play", off=off, hint=hint)
        if why_not:
            yield tag("span", "wb-dim wb-why", why_not)
        else:
            yield page.field("runs", "runs", str(self._runs), 6)
            hint = "Before each run, put the arrays back as they were before the first Replay."
            yield page.toggle("restore inputs first", "restore", self._restore, hint)
            hint = "They run first, and the arrays are then put back."
            yield page.toggle("time direct launches too", "direct", self._direct, hint)
        if self.running or not why_not:
            yield page.button("Stop", "stop", off=not self.running)

    def _outcome(self, page: Page, latest: Replay) -> Fragments:
        # A log can span devices, and emulated times must not stand under a GPU's headings.
        emulated = self._records[0].emulated
        records = [record for record in self._records.copy() if record.emulated == emulated]
        self._history.show(_history(records, emulated))
        self._outputs.show(_outputs(latest.changes or []))
        is_current = records[0].name == self._name
        if is_current:
            yield div("wb-lead", _sentence(records[0]), role="status")
            yield from map(note, latest.notes)
            if latest.graph and latest.direct:
                yield page.plot("replay", graph_against_direct(latest, emulated), css="wb-panes")
            if latest.changes is not None:
                yield page.embed(self._outputs) if latest.changes else note("No array changed.")
        if len(records) > 1 or not is_current:
            yield page.section("History", count(records[0].number, "replay"), self._history)


def _outputs_text(changes: list[Change] | None) -> str:
    if changes is None:
        return "not compared"
    listed = ", ".join(f"{each.name}: {each.changed:,} changed" for each in changes[:3])
    return f"{listed}, and more" if len(changes) > 3 else listed or "unchanged"


def _sentence(record: _Record) -> str:
    start = f"Replay {record.number:,}: {count(record.runs, 'run')}"
    if not record.runs:
        return f"{start}."
    (device, host), each = map(duration, record.graph), " each" if record.runs > 1 else ""
    if record.emulated:
        return f"{start}, {device}{each} of emulated time on the CPU device."
    text = f"{start}, {device}{each} on the GPU and {host} on the host."
    if record.direct.host > 0:
        ratio = record.direct.host / record.graph.host
        text += f" Direct launches take {ratio:.1f} times as much host time."
    return text


def _history(records: list[_Record], emulated: bool) -> Table[_Record]:
    times = {
        "device_time": "graph.device",
        "host_time": "graph.host",
        "direct_device_time": "direct.device",
        "direct_host_time": "direct.host",
    }
    if emulated:
        times = {"emulation_time": "graph.device", "direct_emulation_time": "direct.device"}
    columns = [Column[_Record]("press", attrgetter("number"), numeric=True, heading="#")]
    if any(record.name for record in records):
        columns.append(Column("of", attrgetter("name")))
    columns += [
        Column("runs", attrgetter("runs"), "{:,}".format, True),
        Column("restored", attrgetter("restored"), lambda restored: "yes" if restored else "no"),
    ]
    for name, path in times.items():
        heading = name.removesuffix("_time").replace("_", " ")
        columns.append(Column(name, attrgetter(path), duration, True, heading))
    columns += [
        Column("edited", attrgetter("edited"), lambda text: text or "–", heading="edits before it"),
        Column("outputs", attrgetter("outputs")),
    ]
    return Table("replays", records, columns)


def _outputs(changes: list[Change]) -> Table[Change]:
    def changed(change: Change) -> str:
        return f"{change.changed:,} of {count(change.total, 'value')}"

    def before(change: Change) -> Html:
        return tag("code", "wb-dim", values_text(change.before))

    columns: list[Column[Change]] = [
        Column("array", attrgetter("name"), cell=lambda c: code(f"{c.name}: {c.buffer}")),
        Column("changed", attrgetter("changed"), numeric=True, cell=changed),
        Column("first", attrgetter("first"), "{:,}".format, True, "from index"),
        Column("before", attrgetter("before"), cell=before),
        Column("after", attrgetter("after"), cell=lambda c: code(values_text(c.after))),
    ]
    return Table("outputs", changes, columns)
