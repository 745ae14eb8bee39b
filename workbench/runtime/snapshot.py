"""Saves the arrays that some work uses, so that running it leaves no trace."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from workbench.devices.base import Device
from workbench.errors import ArgumentValueError
from workbench.model.buffer import Buffer
from workbench.runtime.graph import Graph, KernelNode
from workbench.runtime.launch import Launch


def buffers_of(work: Launch | Graph, tool: str) -> list[Buffer]:
    """Return all memory that the work could change. Const does not count: it can be cast away."""
    if isinstance(work, Graph):
        found = work._link.open().foreign_buffers()
        for node in work.nodes:
            found += buffers_of(node, tool) if isinstance(node, KernelNode) else node._buffers
        return found
    for reference in work._call.references:
        if reference.buffer is None:
            raise ArgumentValueError(
                f"{tool} cannot put back what argument '{reference.label}' of '{work.kernel.name}' "
                "points to, since it is a raw address in no known array. Pass the array itself."
            )
    arrays = [reference.buffer for reference in work._call.references if reference.buffer]
    return [*arrays, *work._build.function.state]


class Snapshot:
    def __init__(self, device: Device, buffers: Iterable[Buffer]) -> None:
        self._xp = device.xp
        distinct = {(b.address, b.nbytes): b for b in buffers if b.nbytes and not b.readonly}
        self._owners = list(distinct.values())
        self._saved = [(live, live.copy()) for live in map(device._bytes, self._owners)]

    def restore(self) -> None:
        for live, saved in self._saved:
            self._xp.copyto(live, saved)


@contextmanager
def preserved(device: Device, buffers: Iterable[Buffer]) -> Iterator[Snapshot]:
    """Put the arrays back on the way out, even after an error or an interrupt."""
    # Work on other streams may still be writing them.
    device.synchronize()
    with device._use_stream(None):
        snapshot = Snapshot(device, buffers)
        try:
            yield snapshot
        finally:
            # After a GPU fault this raises our own account of it, before CuPy can give a bare one.
            device.synchronize()
            snapshot.restore()
            device.synchronize()
