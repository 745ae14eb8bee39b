"""A graph's nodes and their times. Picking a node opens it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, elided
from workbench.views.charts.graph import node_diagram
from workbench.views.launch.tables import node_table
from workbench.views.markup import Html
from workbench.views.tables import Table
from workbench.widgets.core.page import Page, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task
from workbench.widgets.core.tools import Tool
from workbench.widgets.panels.launch import device_badge
from workbench.widgets.sections.workspace import Workspace
from workbench.widgets.tools.node_times import NodeTimesTool
from workbench.widgets.tools.profile import ProfileTool
from workbench.widgets.tools.replay import ReplayTool

_PAGE_ROWS = 15


class _Nodes(Part):
    def __init__(self, graph: Graph, table: TableView) -> None:
        super().__init__()
        self._graph, self._table = graph, table

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    @property
    def verdict(self) -> Verdict:
        graph = self._graph
        if graph.state.executable is None:
            return Verdict(f"{graph.state.status.value}.")
        kinds = Counter(node.kind for node in graph.nodes).most_common()
        listed = ", ".join(
            count(n, kind, "copies" if kind == "copy" else None) for kind, n in kinds
        )
        return Verdict(f"It has {listed or 'no nodes'}.")

    def render(self, page: Page) -> Fragments:
        table = self._table
        if self._graph.nodes:
            diagram = node_diagram(self._graph, sorted(table.on_this_page))
            yield page.plot("graph", [diagram], table.picked)
            yield page.embed(table)


class GraphView(Workspace):
    """Edits to a picked node change the graph in place."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(ReplayTool(graph))
        self._graph, self._timed = graph, False
        self._table = TableView(Table("nodes"), _PAGE_ROWS, "a name, or kind=copy", pickable=1)
        self._first_tabs = {"Nodes": _Nodes(graph, self._table)}
        self._last_tools = [NodeTimesTool(graph, self._table)]
        self._tab = NodeTimesTool.tab if graph.state.times else "Nodes"

    def launches(self) -> Sequence[Launch]:
        return [node for node in self._graph.nodes if isinstance(node, Launch)]

    def _profiler(self, key: Hashable) -> Tool | None:
        return ProfileTool(self._graph, key) if isinstance(key, int) else None

    def editors(self) -> Iterable[Part]:
        return (part for _, each in self._opened.values() for part in each.editors.values())

    def on_run(self, label: str) -> Task | None:
        for number, (_, parts) in self._opened.items():
            if any(part.refused for part in parts.editors.values()):
                self._table.on_pick(str(number))
        self._refresh()
        return super().on_run(label)

    def _refresh(self) -> None:
        graph, table, nodes = self._graph, self._table, self._graph.nodes
        timed, resized = bool(graph.state.times), len(nodes) != len(table.table.items)
        if resized:
            table.picked, self._opened = [], {}
        if resized or timed != self._timed:
            self._timed = timed
            table.show(node_table(graph))
        else:
            # A node may have been edited since it was filtered or sorted.
            table.show(Table("nodes", table.table.items, table.table.columns))
        if nodes and not table.picked:
            table.picked = [next((n for n, node in enumerate(nodes) if node.kind == "kernel"), 0)]
        number = table.picked[0] if nodes else None
        self.open(number, lambda: None if number is None else nodes[number])
        if graph.state.executable is None:
            self.replay.release(f"Replay is off. {graph.state.status.value}.")
        else:
            self.replay.swap(graph)

    def _step_heading(self) -> Html:
        if not self._table.picked:
            return Html()
        node = self._graph.nodes[number := self._table.picked[0]]
        name = elided(node.name, 60) if node.kind == "kernel" else node.kind
        return title(f"Node #{number:,}", name)

    def render(self, page: Page) -> Fragments:
        self._refresh()
        graph = self._graph
        mode = f"captured in {graph.mode.name} mode"
        yield title("Graph", count(len(graph.nodes), "node"), mode, device_badge(graph.device))
        yield from super().render(page)
