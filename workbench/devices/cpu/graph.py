"""Streams and graphs on the CPU device. Work runs at once, so a graph is a recorded list."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from workbench.devices import capture_rules
from workbench.devices.cpu.emulator import Emulator, distinct_arrays
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.graph import DeviceGraph, Recording
from workbench.errors import CaptureError
from workbench.model.launch.buffer import Buffer


class CpuStream:
    """Stands in for a CUDA stream, so that the same code runs on both devices."""

    def __init__(self) -> None:
        self.capturing = False

    def synchronize(self) -> None:
        if self.capturing:
            capture_rules.before_synchronize("cpu", "Synchronizing the capturing stream")

    def __enter__(self) -> CpuStream:
        return self

    def __exit__(self, *exception: object) -> None:
        return None


class CpuGraph(DeviceGraph):
    def __init__(self, emulator: Emulator, steps: list[Call | Callable[[], None]]) -> None:
        self._emulator, self.steps, self.handles = emulator, steps, range(len(steps))

    def run(self, step: Call | Callable[[], None]) -> None:
        if isinstance(step, Call):
            self._emulator.run(step)
        else:
            step()

    def launch(self, stream: CpuStream | None) -> None:
        with self._emulator.lock:
            for step in self.steps:
                self.run(step)

    def update(self, position: int, call: Call) -> None:
        distinct_arrays(call)
        self.steps[position] = call

    def packet_editor(self, position: int) -> Callable[[bytes | bytearray], None]:
        steps, call = self.steps, self.steps[position]
        assert isinstance(call, Call)

        def edit(packet: bytes | bytearray) -> None:
            steps[position] = call._replace(packet=bytes(packet))

        return edit

    def edges(self) -> list[tuple[int, int]]:
        return list(pairwise(range(len(self.handles))))

    def foreign_buffers(self) -> list[Buffer]:
        return []

    def node_runners(self) -> list[Callable[[], None]]:
        return [partial(self.run, step) for step in self.steps]

    def close(self) -> None:
        self.steps = []


class CpuRecording(Recording):
    def __init__(self, emulator: Emulator, stream: CpuStream) -> None:
        if stream.capturing:
            raise CaptureError("That stream is already being captured.")
        stream.capturing = True
        self.stream, self._emulator = stream, emulator
        self._steps: list[Call | Callable[[], None]] = []

    def includes(self, stream: CpuStream) -> bool:
        return stream is self.stream

    def is_empty(self) -> bool:
        return not self._steps

    def add_kernel(self, call: Call, stream: CpuStream) -> int:
        distinct_arrays(call)
        self._steps.append(call)
        return len(self._steps) - 1

    def add_work(self, work: Callable[[], None], stream: CpuStream) -> int:
        self._steps.append(work)
        return len(self._steps) - 1

    def finish(self) -> DeviceGraph:
        self.abandon()
        return CpuGraph(self._emulator, self._steps)

    def abandon(self) -> None:
        self.stream.capturing = False
