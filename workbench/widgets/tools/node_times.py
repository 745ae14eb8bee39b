"""The tool that times each node of a graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from workbench.runtime.graph.graph import Graph
from workbench.timing.measure import measure
from workbench.views.charts.node_times import node_times, slowest_sentence
from workbench.views.markup import placeholder, warnings
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tools import Tool


class NodeTimesTool(Tool):
    """Picking a bar picks its slowest node in `table`."""

    label, noun, tab = "Time each node", "timing", "Times"
    hint = "See where the time goes. Your arrays are left as they are."

    def __init__(self, graph: Graph, table: TableView) -> None:
        super().__init__()
        self._graph, self._table = graph, table

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def job(self) -> Callable[[], object]:
        return partial(measure, self._graph)

    @property
    def outcome(self) -> Verdict | None:
        return Verdict(slowest_sentence(self._graph)) if self._graph.state.times else None

    def changes(self) -> str:
        """A graph drops its times when a node is edited."""
        return ""

    def details(self, page: Page) -> Fragments:
        if self.outcome:
            yield warnings(self._graph.warnings)
            yield page.plot("times", [node_times(self._graph)], self._table.picked)
        elif not (self.running or self.problem):
            yield placeholder("The nodes have not been timed as they are now.")
