"""Saves the arrays that some work uses, so that running it leaves no trace."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from workbench.devices.arrays import Origin, describe
from workbench.devices.base import Device
from workbench.devices.comparison import Array, Comparison
from workbench.devices.timing import Restore
from workbench.errors import ArgumentValueError, DeviceError
from workbench.model.buffer import Buffer, Handle
from workbench.model.types import pointer_depth
from workbench.runtime import storages
from workbench.runtime.graph import Graph, KernelNode, launches_of
from workbench.runtime.launch import Launch
from workbench.runtime.relocation import map_values

# That of a GPU's allocations.
ALIGNMENT = 256


def buffers_of(work: Launch | Graph, tool: str) -> list[Buffer]:
    """Return all memory that the work could change. Const does not count: it can be cast away."""
    work._ready()
    if isinstance(work, Graph):
        found = work._link.open().foreign_buffers()
        work._link.require_in_place()
        for node in work.nodes:
            found += buffers_of(node, tool) if isinstance(node, KernelNode) else node._buffers
        return found
    arrays = arrays_of(work, f"{tool} cannot put back")
    members = (each for handle in handles_of(work).values() for each in vars(handle.owner).values())
    owned = (describe(each, "An array") for each in members if Origin.of(each))
    return [*arrays, *(each.spanned() for each in owned if each), *work._build.function.state]


def arrays_of(launch: Launch, refusal: str) -> list[Buffer]:
    """Return each pointer's array. `refusal` starts the error for a pointer that has none."""
    storages.require_in_place(storages.of_call(launch._call))
    for reference in launch._call.references:
        if reference.buffer is None:
            raise ArgumentValueError(
                f"{refusal} what argument '{reference.label}' of '{launch.kernel.name}' points "
                "to, since it is a raw address in no known array. Pass the array itself."
            )
    return [reference.buffer for reference in launch._call.references if reference.buffer]


def handles_of(launch: Launch) -> dict[str, Handle]:
    found: dict[str, Any] = {}
    map_values(launch._values, found.setdefault)
    return {label: value for label, value in found.items() if isinstance(value, Handle)}


def has_pointer_tables(work: Launch | Graph) -> bool:
    """Memory behind a pointer in an array is beyond any snapshot."""
    signatures = (each._build.signature for each in launches_of(work))
    return any(pointer_depth(each.type) > 1 for signature in signatures for each in signature)


def aligned_buffer(device: Device, size: int, skew: int = 0) -> Buffer:
    """As `new_buffer`, starting `skew` bytes past a multiple of `ALIGNMENT`."""
    block = new_buffer(device, size + ALIGNMENT)
    return block.part((skew - block.address) % ALIGNMENT, size)


def new_buffer(device: Device, size: int) -> Buffer:
    """Return uninitialized bytes from the current pool."""
    try:
        buffer = describe(device.xp.empty(size, "uint8"), "A new array")
    except MemoryError as error:
        raise DeviceError(
            f"{device.name} has no room for {size:,} more bytes. Timing and replaying need copies "
            "of each array, and tuning needs several. Free memory, or use smaller inputs."
        ) from error
    assert buffer
    return buffer


def read_bytes(device: Device, buffer: Buffer) -> Array:
    data = device._bytes(buffer)
    return device._download(Buffer.of_bytes(data, buffer.device, buffer.address, buffer.nbytes))


class Snapshot:
    def __init__(self, device: Device, buffers: Iterable[Buffer]) -> None:
        self._device = device
        distinct = {(b.address, b.nbytes): b for b in buffers if b.nbytes and not b.readonly}
        self.restores = [Restore(b, new_buffer(device, b.nbytes)) for b in distinct.values()]
        for live, saved in self.restores:
            device._copy(saved, live)

    def restore(self) -> None:
        for live, saved in self.restores:
            self._device._copy(live, saved)

    def changed(self) -> list[Restore]:
        """Return the restores that would now make a difference."""
        found = self._device._compare([Comparison.exact(*each) for each in self.restores])
        return [each for each, mismatch in zip(self.restores, found, strict=True) if mismatch.wrong]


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
