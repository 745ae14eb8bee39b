"""Presents a `Graph`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.presenters.presenter import Presenter, register
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count
from workbench.views.charts.chart import Plots
from workbench.views.charts.graph import node_diagram
from workbench.views.charts.node_times import node_times
from workbench.views.launch.tables import LAUNCH_COLUMNS, launch_row, node_table
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Graph)
class GraphPresenter(Presenter[Graph]):
    kind, group, group_order = "graph", "Graphs", 30

    def text(self) -> str:
        return repr(self.subject).strip("<>") if self.subject.nodes else repr(self.subject)

    def table(self) -> Table[int]:
        return node_table(self.subject)

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        graph, shown = self.subject, self.table().frame()
        rows = [[n.kind, n.name, *launch_row(n), getattr(n, "nbytes", None)] for n in graph.nodes]
        frame = pd.DataFrame(rows, columns=["kind", "name", *LAUNCH_COLUMNS, "nbytes"])
        numbers = {name: shown[name].astype(float) for name in ("registers", "occupancy", "time")}
        return frame.assign(after=shown["after"], **numbers, emulated=graph.device.emulated)

    def plots(self) -> Plots:
        graph = self.subject
        return {"graph": lambda: [node_diagram(graph)], "times": lambda: [node_times(graph)]}

    def panel(self) -> Part:
        from workbench.widgets.panels.graph import GraphView

        return GraphView(self.subject)

    def list_summary(self) -> str | None:
        return count(len(self.subject.nodes), "node") if self.subject.state.executable else None

    def kernel_names(self) -> set[str]:
        return {node.kernel.name for node in self.subject.nodes if isinstance(node, Launch)}
