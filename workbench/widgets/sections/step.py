"""The parts that show one step of some work: a launch, or another kind of graph node."""

from __future__ import annotations

from dataclasses import dataclass, field

from workbench.runtime.graph.nodes import Node
from workbench.runtime.launch.launch import Launch
from workbench.views.markup import code, div, note
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.core.tools import Tool
from workbench.widgets.sections.arguments import ArgumentsView
from workbench.widgets.sections.bounds import BoundsView
from workbench.widgets.sections.code import CodeView
from workbench.widgets.sections.occupancy import OccupancyView
from workbench.widgets.sections.packet import PacketView
from workbench.widgets.sections.shape import ShapeView
from workbench.widgets.tools.check_and_trace import CheckTool, TraceTool
from workbench.widgets.tools.profile import ProfileTool


@dataclass
class StepParts:
    """`editors` are always in view, under their headings, and `tabs` one at a time."""

    editors: dict[str, Part] = field(default_factory=dict)
    tabs: dict[str, Part] = field(default_factory=dict)
    tools: list[Tool] = field(default_factory=list)


def parts_of(step: Launch | Node, profiler: Tool | None = None) -> StepParts:
    """`profiler` is that of a kernel in a graph, which needs the nodes before it."""
    if isinstance(step, Launch):
        # In machine code, nothing but its pointers tells what a struct is.
        opened = step.packet.holding_arrays() if step.state.definition.runs_on else set[str]()
        parts = StepParts(
            {"Arguments": ArgumentsView(step, opened), "Launch shape": ShapeView(step)},
            {
                "Threads": BoundsView(step),
                "Occupancy": OccupancyView(step),
                "Packet": PacketView(step, opened),
                "Code": CodeView(step),
            },
        )
        if step.kernel.definition.inspectable:
            parts.tools += CheckTool(step), TraceTool(step)
        parts.tools.append(profiler or ProfileTool(step))
        return parts
    return StepParts({"": _NodeSummary(step)})


class _NodeSummary(Part):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node

    def render(self, page: Page) -> Fragments:
        yield div("", code(self._node.name))
        yield note("Only a kernel has arguments and a launch shape.")
