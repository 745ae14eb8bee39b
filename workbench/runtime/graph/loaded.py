"""A graph from a file. It can be shown and edited, and is compiled when it first has to run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.graph import DeviceGraph, Stream
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.capture_mode import CaptureMode
from workbench.runtime.graph.capture import graph_of
from workbench.runtime.graph.graph import Graph, KernelNode
from workbench.runtime.graph.state import Step


class _Uncaptured(DeviceGraph):
    """Edits are kept by the nodes, from which the real graph is captured."""

    def __init__(self, size: int) -> None:
        self.handles = range(size)

    def launch(self, stream: Stream | None) -> None:
        raise AssertionError("a loaded graph is made ready before it is launched")

    def update(self, position: int, call: Call) -> None:
        return None

    def packet_editor(self, position: int) -> Callable[[bytes | bytearray], None]:
        return lambda packet: None

    def edges(self) -> list[tuple[int, int]]:
        return list(pairwise(range(len(self.handles))))

    def foreign_buffers(self) -> list[Buffer]:
        return []

    def node_runners(self) -> list[Callable[[], None]]:
        raise AssertionError("a loaded graph is made ready before its nodes run")

    def close(self) -> None:
        return None


class LoadedGraph(Graph):
    """Its nodes run one after another, in the order in which they were first captured."""

    def __init__(self, device: Device, mode: CaptureMode, steps: Sequence[Step]) -> None:
        super().__init__(device, mode)
        self.state.adopt(_Uncaptured(len(steps)), list(steps))

    def compile(self) -> None:
        if not isinstance(self.state.executable, _Uncaptured):
            return
        # Compiling is slow, and a capture holds up other threads.
        for node in self.nodes:
            if isinstance(node, KernelNode):
                node.compile()
        steps = self.steps()
        self.state.adopt(graph_of(self.device, steps).state.open(), steps)
