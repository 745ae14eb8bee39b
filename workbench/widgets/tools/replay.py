"""Replay: runs a launch or a graph on the user's arrays, and shows what changed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from workbench.runtime.launch.launch import Launch
from workbench.runtime.work import Runnable, as_work
from workbench.support.printed_text import MAX_CHARS, PrintedText
from workbench.support.text import count, duration, listed
from workbench.timing.replay import MAX_RUNS, Change, Replay, Replayer
from workbench.views.charts.array_change import change_charts
from workbench.views.charts.chart import Chart
from workbench.views.charts.timing import graph_against_direct
from workbench.views.launch.array_preview import values_text
from workbench.views.launch.changes import WorkSnapshot
from workbench.views.markup import Html, code, key_values, note, placeholder, tag, warnings
from workbench.views.tables import Column, Table
from workbench.widgets.core import entries
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tools import Progress, Tool
from workbench.widgets.tools.replay_history import History, Record


class _Options(Part):
    def __init__(self) -> None:
        super().__init__()
        self.runs, self.restore = 1, False
        # Until the user chooses, only on a GPU, since the CPU device runs both alike.
        self.direct: bool | None = None
        self.emulated = False

    @property
    def times_direct(self) -> bool:
        return not self.emulated if self.direct is None else self.direct

    def on_runs(self, text: str) -> None:
        self.runs = entries.count("runs", text, 1, MAX_RUNS)

    def on_restore(self, checked: str) -> None:
        self.restore = checked == "true"

    def on_direct(self, checked: str) -> None:
        self.direct = checked == "true"

    def render(self, page: Page) -> Fragments:
        restore = "Before each run, put the arrays back as they were before the first Replay."
        direct = "Compare the graph with ordinary launches. They run first, and are then undone."
        yield page.bar(
            page.field("runs", "runs", str(self.runs), 6),
            page.toggle("restore inputs first", "restore", self.restore, restore),
            page.toggle("time direct launches too", "direct", self.times_direct, direct),
        )


class _Result(NamedTuple):
    """`charts` are those of the first few of its changes."""

    record: Record
    replay: Replay
    charts: list[list[Chart]]


class ReplayTool(Tool):
    """Replays `work`, which its owner may swap for another. If that is text, it says why not."""

    label, noun, tab = "Replay", "replay", "Output"
    hint = "Run it, from a captured graph. This writes to your arrays."

    def __init__(self, work: Runnable | str) -> None:
        super().__init__()
        self._options, self._replayer, self._history = _Options(), Replayer(), History()
        self._outputs = TableView(Table("outputs"), page_rows=5, pickable=1)
        self._latest: _Result | None = None
        self._running: Replay | None = None
        self._snapshot: WorkSnapshot | None = None
        self._printed, self._name, self._asked = PrintedText(), "", 0
        self.swap(work)

    def swap(self, work: Runnable | str, name: str = "") -> None:
        """`name` tells the rows of one table apart in the history."""
        if name != self._name:
            self.problem, self.warnings, self._printed = None, [], PrintedText()
        self._work, self._name = work, name
        self._options.emulated = not isinstance(work, str) and work.device.emulated

    def release(self, why: str) -> None:
        """Turn the button off, and let go of the arrays and their copies."""
        self._replayer = Replayer()
        self.swap(why)

    @property
    def options(self) -> Part:
        return self._options

    @property
    def unavailable(self) -> str:
        return self._work if isinstance(self._work, str) else ""

    @property
    def _current(self) -> _Result | None:
        latest = self._latest
        return latest if latest and latest.record.name == self._name else None

    def job(self) -> Callable[[], object]:
        work, options = self._work, self._options
        assert not isinstance(work, str)
        work.compile()
        edits, self._snapshot = self.changes(), WorkSnapshot(work)
        self._latest, self._printed, self._asked = None, PrintedText(), options.runs
        self._running = Replay(options.restore)
        fixed = Launch(work.state) if isinstance(work, Launch) else work
        return partial(self._run, fixed, self._name, edits, options.times_direct)

    def _run(self, runnable: Runnable, name: str, edits: str, direct: bool) -> None:
        work, replay = as_work(runnable), self._running
        assert replay
        add = partial(self._history.add, replay, name, edits, work.device.emulated)
        try:
            self._replayer.replay(work, self._asked, direct, replay, self._printed)
        except Exception:
            add(failed=True)
            raise
        changes = replay.changes or []
        charts = [change_charts(c.name, c.picture) if c.picture else [] for c in changes]
        self._outputs.picked = [0] if len(changes) > 1 else []
        self._latest = _Result(add(failed=False), replay, charts)

    def progress(self) -> Progress:
        done = len(self._running.graph) if self._running else 0
        if self._asked == 1:
            return Progress("Running")
        return Progress(f"{done:,} of {count(self._asked, 'run')}", done, self._asked)

    def changes(self) -> str:
        work = self._work
        return self._snapshot.changes(work) if self._snapshot and not isinstance(work, str) else ""

    @property
    def outcome(self) -> Verdict | None:
        if (current := self._current) is None:
            return None
        start, changes = f"Replay {current.record.number:,}", current.replay.changes
        if len(current.replay.graph) < self._asked:
            start += ", which was stopped,"
        if changes is None:
            return Verdict(f"{start} ran, but what it changed is not known.")
        if len(changes) == 1:
            return Verdict(f"{start} changed {changes[0].name}: {_changed(changes[0])}.")
        names = listed((each.name for each in changes), 3)
        arrays = f"{len(changes):,} arrays: {names}" if changes else "no array"
        return Verdict(f"{start} changed {arrays}.")

    def details(self, page: Page) -> Fragments:
        printed, current = self._printed, self._current
        if printed.text and not self.running:
            yield tag("pre", "wb-listing wb-printed", printed.text, aria_label="Printed text")
            yield note(f"Only the first {MAX_CHARS:,} characters are kept.") if printed.cut else ""
        if current:
            yield from self._result(page, current)
        elif self.problem and self._running:
            yield warnings(self._running.notes)
        elif page.live and not self.running:
            yield placeholder("Press Replay to run it, and see what it changes.")
        if self._history.total > bool(current):
            yield page.section("History", count(self._history.total, "replay"), self._history)

    def _result(self, page: Page, result: _Result) -> Fragments:
        record, replay, charts = result
        yield warnings(replay.notes)
        if replay.changes:
            drawn = charts[next(iter(self._outputs.picked), 0)]
            css = "wb-thirds" if len(drawn) == 3 else "wb-panes"
            yield page.plot("changes", drawn, css=css) if drawn else ""
            self._outputs.show(_outputs(replay.changes))
            yield page.embed(self._outputs)
        if record.runs:
            yield key_values(_times(record))
        if replay.graph and replay.direct:
            yield page.plot("replay", graph_against_direct(replay, record.emulated), css="wb-panes")


def _times(record: Record) -> list[tuple[str, str]]:
    runs, (device, host) = ("runs", f"{record.runs:,}"), map(duration, record.graph)
    if record.emulated:
        return [runs, ("emulated time per run", device)]
    return [runs, ("GPU time per run", device), ("host time per run", host)]


def _changed(change: Change) -> str:
    return f"{change.changed:,} of {count(change.total, 'value')}"


def _outputs(changes: list[Change]) -> Table[Change]:
    def before(change: Change) -> Html:
        return tag("code", "wb-dim", values_text(change.before))

    columns: list[Column[Change]] = [
        Column("array", attrgetter("name"), cell=lambda c: tag("code", "", c.name, title=c.buffer)),
        Column("changed", attrgetter("changed"), numeric=True, cell=_changed),
        Column("first", attrgetter("first"), "{:,}".format, True, "first at"),
        Column("before", attrgetter("before"), cell=before),
        Column("after", attrgetter("after"), cell=lambda c: code(values_text(c.after))),
    ]
    return Table("outputs", changes, columns)
