"""Stops at one of the CPU device's launches. All of them are our own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from workbench.devices.array_owners import allocation_of
from workbench.devices.interfaces.function import Call, RawLaunch
from workbench.devices.interfaces.lifter import Intercepted, Lifter, Target, Watcher
from workbench.model.launch.buffer import Buffer


class CpuLifter(Lifter):
    def __init__(self) -> None:
        self._watcher: Watcher | None = None

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[Callable[[], int]]:
        self._watcher = watcher
        try:
            yield int
        finally:
            self._watcher = None

    @contextmanager
    def around(self, call: Call) -> Iterator[None]:
        """The block runs the call."""
        if not (self._watcher and self._watcher.wants(call.name)):
            yield
            return
        slots = tuple((each.offset, each.size) for each in call.function.signature.layout)
        launch = RawLaunch(
            call.name, call.function, call.bounds, call.shared_mem, slots, call.packet
        )
        targets = {
            each.offset: Target(each.address, _allocation(each.buffer))
            for each in call.references
            if each.buffer and each.address
        }
        with contextmanager(self._watcher.around)(Intercepted(launch, targets)):
            yield


def _allocation(buffer: Buffer) -> Buffer:
    whole = allocation_of(buffer)
    return Buffer.of_bytes(buffer.owner, buffer.device, whole.start, len(whole))
