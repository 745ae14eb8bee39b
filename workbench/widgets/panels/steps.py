"""A log's launches and a graph's nodes. Picking one opens it."""

from __future__ import annotations

from workbench.runtime.graph.graph import Graph
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.support.text import count
from workbench.views.charts.graph import flow
from workbench.views.charts.shares import shares
from workbench.views.markup import Html, code, div, join, note, warning
from workbench.views.records import launch_table, node_table
from workbench.views.tables import Table
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.launch import Inspector, where
from workbench.widgets.panels.nodes import TimesView
from workbench.widgets.panels.replay import ReplayView

_NODES_A_PAGE, _MOST_MISSED = 15, 5


class LogView(Part):
    """A picked launch is copied, so that the record stays true."""

    def __init__(self, log: LaunchLog) -> None:
        super().__init__()
        self._log, self._listed = log, list[Launch]()
        self._table = TableView(launch_table([]), hint="a name, or block>=128", pickable=1)
        self._replay, self._inspector = ReplayView(""), Inspector()
        self._opened: tuple[Launch, int] | None = None

    def _catch_up(self) -> None:
        now = list(self._log)
        if now != self._listed:
            kept = [self._listed[row] for row in self._table.picked]
            self._listed, self._table.picked = (
                now,
                [now.index(each) for each in kept if each in now],
            )
            self._table.show(launch_table(now))
        self._table.picked = self._table.picked or [0] * bool(now)
        picked = (now[self._table.picked[0]], self._table.picks) if now else None
        if picked != self._opened:
            self._opened, copy = picked, Launch(picked[0].state) if picked else None
            self._replay.swap(copy or "", f"#{self._table.picked[0]}" if copy else "")
            self._inspector.show(copy, by_user=bool(self._table.picks))

    def render(self, page: Page) -> Html:
        self._catch_up()
        log = self._log
        full = f"The log is full, and leaves out {count(log.dropped, 'launch', 'launches')}."
        heading = title("Launch log", count(len(log), "launch", "launches"))
        missed = (f"{why} ({count(n, 'time')})" for why, n in log.missed.most_common(_MOST_MISSED))
        warnings = map(warning, [*[full] * bool(log.dropped), *missed])
        top = join([heading, *warnings, page.embed(self._table)])
        if self._opened is None:
            return top
        launch, number = self._opened[0], self._table.picked[0]
        heading = title(
            f"Launch #{number:,}",
            launch.state.call.name,
            "edits here are to a copy" * page.live,
            where(launch.device),
        )
        detail = div("wb-detail", heading, page.embed(self._replay), page.embed(self._inspector))
        return join([top, detail])


class GraphView(Part):
    """Replay launches the whole graph. Edits to a picked node change the graph in place."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph, self._replay, self._inspector = graph, ReplayView(graph), Inspector()
        self._table = TableView(
            Table("nodes", [], []), _NODES_A_PAGE, "a name, or kind=copy", pickable=1
        )
        self._times, self._timed = TimesView(graph), False
        self._opened: tuple[object, int] | None = None

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def render(self, page: Page) -> Html:
        graph, table = self._graph, self._table
        nodes, ready = graph.nodes, graph.state.executable is not None
        self._replay.swap(graph if ready else f"Replay is off. {graph.state.status.value}.")
        heading = title(
            "Graph",
            count(len(nodes), "node"),
            f"captured in {graph.mode.name} mode",
            where(graph.device),
        )
        top = join([heading, page.embed(self._replay)])
        timed, changed = bool(graph.state.times), len(nodes) != len(table.table.items)
        if changed or timed != self._timed:
            table.picked, self._timed = [] if changed else table.picked, timed
            table.show(node_table(graph))
        else:
            # A node may have been edited since it was filtered or sorted.
            table.show(Table("nodes", table.table.items, table.table.columns))
        if not nodes:
            self._inspector.show(None, False)
            self._opened = None
            return join([top, "" if ready or page.live else note(f"{graph.state.status.value}.")])
        table.picked = table.picked or [
            next((n for n, node in enumerate(nodes) if node.kind == "kernel"), 0)
        ]
        node = nodes[table.picked[0]]
        if (node, table.picks) != self._opened:
            self._opened = node, table.picks
            self._inspector.show(node, bool(table.picks))
        kernel, editable = isinstance(node, Launch | ForeignKernel), isinstance(node, Launch)
        remark = (
            "edits here change the graph" * (editable and page.live) if kernel else code(node.name)
        )
        other = note("Only a kernel has a packet and bounds to show.")
        return join(
            [
                top,
                page.plot("graph", [flow(graph, sorted(table.on_this_page))], table.picked),
                page.embed(self._times),
                page.plot("times", [shares(graph)], table.picked) if timed else "",
                page.embed(table),
                div(
                    "wb-detail",
                    title(f"Node #{table.picked[0]:,}", node.name if kernel else node.kind, remark),
                    page.embed(self._inspector) if kernel else other,
                ),
            ]
        )
