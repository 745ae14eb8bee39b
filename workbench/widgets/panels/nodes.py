"""What the driver knows of another library's kernel, and the timing of a graph's nodes."""

from __future__ import annotations

from functools import partial

from workbench.runtime.graph.graph import Graph
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.support.text import shortened
from workbench.timing.measure import measure
from workbench.views.markup import Html, code, div, join, note, tag, warning
from workbench.widgets.core.part import Page, Part
from workbench.widgets.core.tasks import Starter, Task
from workbench.widgets.panels.bounds import BoundsView
from workbench.widgets.panels.occupancy import OccupancyView
from workbench.widgets.panels.packet import PacketView


class ForeignSections(Part):
    def __init__(self, node: ForeignKernel) -> None:
        super().__init__()
        self._node = node
        self._views: dict[str, PacketView | BoundsView | OccupancyView]
        self._views = {
            "Packet": PacketView(node.packet),
            "Bounds": BoundsView(node.bounds, indexed=False),
        }
        if node.occupancy:
            origin = f"Registers are those of {node.occupancy.arch}."
            self._views["Occupancy"] = OccupancyView(node.occupancy, origin)

    def render(self, page: Page) -> Html:
        node = self._node
        declared = div("", code(shortened(node.full_name, 600)))
        sections = (
            page.section(name, view.summary, partial(page.embed, view))
            for name, view in self._views.items()
        )
        return join(
            [
                declared if node.full_name != node.name else "",
                note(
                    "Read back from the driver, which knows parameters' bytes but not their types."
                ),
                *sections,
            ]
        )


class TimesView(Starter):
    launching = ("time",)

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph = graph

    def on_time(self) -> Task | None:
        if self.running:
            return None
        self._task = Task("timing", self._measure, self)
        return self._task

    def _measure(self) -> None:
        measure(self._graph)

    def render(self, page: Page) -> Html:
        timed = bool(self._graph.state.times)
        hint = "" if timed else "See where the time goes. Your arrays are left as they are."
        bar = page.bar(
            page.button("Time each node", "time", off=self.running), tag("span", "wb-dim", hint)
        )
        return join([bar, *map(warning, self._graph.warnings)])
