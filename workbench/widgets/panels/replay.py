"""The Replay button, what its last press did, and the history of its presses."""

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
from workbench.views.changes import State, differences, summary
from workbench.views.charts.timing import graph_against_direct
from workbench.views.markup import Html, code, div, join, note, tag
from workbench.views.previews import values_text
from workbench.views.tables import Column, Table
from workbench.widgets.core import entries
from workbench.widgets.core.part import Page
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Starter, Task

MAX_HISTORY = 200


class _Press(NamedTuple):
    """Times are medians in seconds, and NaN where there is none."""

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


def _states(work: Runnable) -> dict[str, State]:
    if isinstance(work, Launch):
        return {"": State.of(work)}
    return {
        f"#{n} ": State.of(node) for n, node in enumerate(work.nodes) if isinstance(node, Launch)
    }


class ReplayView(Starter):
    """Replays `work`, which its owner may swap for another. If that is text, it says why not."""

    launching = ("replay",)

    def __init__(self, work: Runnable | str) -> None:
        super().__init__()
        self._work, self._name, self._replayer = work, "", Replayer()
        self._runs, self._restore, self._direct = 1, False, True
        self._presses: deque[_Press] = deque(maxlen=MAX_HISTORY)
        self._latest: Replay | None = None
        self._states: dict[str, State] = {}
        self._history = TableView(Table("replays", [], []), page_rows=4)
        self._outputs = TableView(Table("outputs", [], []), page_rows=5)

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
        states = _states(work)
        result = self._replayer.replay(as_work(work), self._runs, self._restore, self._direct)
        edits = chain.from_iterable(
            map(node.__add__, differences(self._states[node], state))
            for node, state in states.items()
            if node in self._states
        )
        outputs = "not compared"
        if result.changes is not None:
            outputs = (
                ", ".join(f"{c.name}: {c.changed:,} changed" for c in result.changes[:3])
                or "unchanged"
            )
            outputs += ", and more" * (len(result.changes) > 3)
        number = self._presses[0].number + 1 if self._presses else 1
        run = len(result.graph), result.restored, work.device.emulated
        times = _median(result.graph), _median(result.direct)
        self._presses.appendleft(_Press(number, name, *run, *times, summary(edits), outputs))
        self._latest, self._states = result, states

    def render(self, page: Page) -> Html:
        why_not = self._work if isinstance(self._work, str) else ""
        hint = why_not or "Launch a captured graph. It writes to your arrays."
        bar = page.bar(
            page.button(
                "Replay",
                "replay",
                css="wb-primary wb-play",
                off=bool(why_not) or self.running,
                hint=hint,
            ),
            *([tag("span", "wb-dim wb-why", why_not)] if why_not else self._options(page)),
            ""
            if why_not and not self.running
            else page.button("Stop", "stop", off=not self.running),
        )
        return join([bar, self._outcome(page, self._latest) if self._latest else ""])

    def _options(self, page: Page) -> list[Html]:
        return [
            page.field("runs", "runs", str(self._runs), 6),
            page.toggle(
                "restore inputs first",
                "restore",
                self._restore,
                "Before each run, put the arrays back as they were before the first Replay.",
            ),
            page.toggle(
                "time direct launches too",
                "direct",
                self._direct,
                "They run first, and the arrays are then put back.",
            ),
        ]

    def _outcome(self, page: Page, latest: Replay) -> Html:
        # A log can span devices, and emulation times must not stand under a GPU's headings.
        emulated = self._presses[0].emulated
        presses = [press for press in self._presses.copy() if press.emulated == emulated]
        self._history.show(_history(presses, emulated))
        self._outputs.show(_outputs(latest.changes or []))
        outcome: list[object] = []
        if presses[0].name == self._name:
            lead = div("wb-lead", _sentence(presses[0]), role="status")
            outcome = [lead, *map(note, latest.notes)]
            if latest.graph and latest.direct:
                charts = graph_against_direct(latest, emulated)
                outcome.append(page.plot("replay", charts, css="wb-panes"))
            if latest.changes is not None:
                changed = page.embed(self._outputs) if latest.changes else None
                outcome.append(changed or note("No array changed."))
        if len(presses) > 1 or not outcome:
            total = count(presses[0].number, "press", "presses")
            outcome.append(page.section("History", total, partial(page.embed, self._history)))
        return div("wb-outcome", *outcome)


def _sentence(press: _Press) -> str:
    start = f"Replay {press.number:,}: {count(press.runs, 'run')}"
    graph, direct = press.graph, press.direct
    if not press.runs:
        return f"{start}."
    each = " each" * (press.runs > 1)
    if press.emulated:
        return f"{start}, {duration(graph.device)}{each} of emulation time on the CPU device."
    ratio = (
        f" Direct launches cost the host {direct.host / graph.host:.1f} times that."
        if direct.host > 0
        else ""
    )
    device, host = map(duration, graph)
    return f"{start}, {device}{each} on the GPU and {host} on the host.{ratio}"


def _history(presses: list[_Press], emulated: bool) -> Table[_Press]:
    times = {
        "device_time": "graph.device",
        "host_time": "graph.host",
        "direct_device_time": "direct.device",
        "direct_host_time": "direct.host",
    }
    if emulated:
        times = {"emulation_time": "graph.device", "direct_emulation_time": "direct.device"}
    columns: list[Column[_Press]] = [
        Column("press", attrgetter("number"), numeric=True, heading="#"),
        *[Column[_Press]("of", attrgetter("name"))] * any(press.name for press in presses),
        Column("runs", attrgetter("runs"), "{:,}".format, True),
        Column("restored", attrgetter("restored"), lambda restored: "yes" if restored else "no"),
        *(
            Column(
                name, attrgetter(path), duration, True, name.removesuffix("_time").replace("_", " ")
            )
            for name, path in times.items()
        ),
        Column(
            "edited", attrgetter("edited"), lambda text: text or "–", heading="edited before it"
        ),
        Column("outputs", attrgetter("outputs")),
    ]
    return Table("replays", presses, columns)


def _outputs(changes: list[Change]) -> Table[Change]:
    columns: list[Column[Change]] = [
        Column("array", attrgetter("name"), cell=lambda c: code(f"{c.name}: {c.buffer}")),
        Column(
            "changed",
            attrgetter("changed"),
            numeric=True,
            cell=lambda c: f"{c.changed:,} of {count(c.total, 'value')}",
        ),
        Column("first", attrgetter("first"), "{:,}".format, True, "from index"),
        Column(
            "before",
            attrgetter("before"),
            cell=lambda c: tag("code", "wb-dim", values_text(c.before)),
        ),
        Column("after", attrgetter("after"), cell=lambda c: code(values_text(c.after))),
    ]
    return Table("outputs", changes, columns)
