"""A graph's nodes and their times. Picking a node opens it."""

from __future__ import annotations

from functools import partial

from workbench.runtime.graph.graph import Graph
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count
from workbench.timing.measure import measure
from workbench.views.charts.graph import node_diagram
from workbench.views.charts.node_times import node_times
from workbench.views.launch.tables import node_table
from workbench.views.markup import (
    code,
    div,
    note,
    tag,
    warning,
)
from workbench.views.tables import Table
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task, TaskPart
from workbench.widgets.panels.launch import Inspector, device_badge
from workbench.widgets.sections.replay import ReplayView

_PAGE_ROWS = 15


class _TimeButton(TaskPart):
    launching = ("time",)

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph = graph

    def on_time(self) -> Task | None:
        if self.running:
            return None
        self._task = Task("timing", partial(measure, self._graph), self)
        return self._task

    def render(self, page: Page) -> Fragments:
        timed = bool(self._graph.state.times)
        hint = "" if timed else "See where the time goes. Your arrays are left as they are."
        button = page.button("Time each node", "time", off=self.running)
        yield page.bar(button, tag("span", "wb-dim", hint))
        yield from map(warning, self._graph.warnings)


class GraphView(Part):
    """The panel of a graph. Edits to a picked node change the graph in place."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph, self._replay, self._inspector = graph, ReplayView(graph), Inspector()
        self._table = TableView(Table("nodes"), _PAGE_ROWS, "a name, or kind=copy", pickable=1)
        self._time_button, self._timed = _TimeButton(graph), False
        self._opened: tuple[object, int] | None = None

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def _refresh(self) -> None:
        graph, table, nodes = self._graph, self._table, self._graph.nodes
        timed, resized = bool(graph.state.times), len(nodes) != len(table.table.items)
        if resized or timed != self._timed:
            table.picked, self._timed = [] if resized else table.picked, timed
            table.show(node_table(graph))
        else:
            # A node may have been edited since it was filtered or sorted.
            table.show(Table("nodes", table.table.items, table.table.columns))
        if nodes and not table.picked:
            table.picked = [next((n for n, node in enumerate(nodes) if node.kind == "kernel"), 0)]
        picked = (nodes[table.picked[0]], table.picks) if nodes else None
        if picked != self._opened:
            self._opened = picked
            self._inspector.show(picked and picked[0], by_user=bool(picked and table.picks))

    def render(self, page: Page) -> Fragments:
        graph, table, nodes = self._graph, self._table, self._graph.nodes
        ready, status = graph.state.executable is not None, f"{graph.state.status.value}."
        self._replay.swap(graph if ready else f"Replay is off. {status}")
        mode = f"captured in {graph.mode.name} mode"
        yield title("Graph", count(len(nodes), "node"), mode, device_badge(graph.device))
        yield page.embed(self._replay)
        self._refresh()
        if not nodes:
            if not (ready or page.live):
                yield note(status)
            return
        yield page.plot("graph", [node_diagram(graph, sorted(table.on_this_page))], table.picked)
        yield page.embed(self._time_button)
        if self._timed:
            yield page.plot("times", [node_times(graph)], table.picked)
        yield page.embed(table)
        yield div("wb-detail", *self._picked_node(page))

    def _picked_node(self, page: Page) -> Fragments:
        number = self._table.picked[0]
        node, kind = self._graph.nodes[number], f"Node #{number:,}"
        if isinstance(node, Launch | ForeignKernel):
            editable = isinstance(node, Launch) and page.live
            yield title(kind, node.name, "edits here change the graph" if editable else "")
            yield page.embed(self._inspector)
        else:
            yield title(kind, node.kind, code(node.name))
            yield note("Only a kernel has a packet and bounds to show.")
