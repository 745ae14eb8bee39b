"""A graph's nodes that cannot be edited: copies, fills, and other libraries' kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod

from workbench.devices.interfaces.graph import NodeInfo
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.occupancy import ARCHITECTURES, Occupancy, occupancy
from workbench.model.launch.packet import Packet
from workbench.model.launch.signature import Parameter, Signature
from workbench.model.launch.types import CType
from workbench.runtime.memory import moved_arrays


@dataclass(frozen=True, eq=False)
class Node:
    """`kind` is "copy", "fill", "kernel", or CUDA's name for another. `nbytes` are written.

    One of our own copies or fills has its `buffers`, the target first, and a function to `run` it.
    """

    kind: str
    name: str
    nbytes: int | None = None
    run: Callable[[], None] | None = field(default=None, repr=False)
    buffers: tuple[Buffer, ...] = field(default=(), repr=False)

    @property
    def movable(self) -> moved_arrays.Storages:
        return moved_arrays.of_work(self.kind, self.buffers)

    @classmethod
    def of(cls, kind: str, work: Callable[[], None], buffers: tuple[Buffer, ...]) -> Node:
        return cls(kind, " ← ".join(map(str, buffers)), buffers[0].nbytes, work, buffers)

    @staticmethod
    def read(info: NodeInfo, arch: str) -> Node:
        if (kernel := info.kernel) is None:
            return Node(info.kind, info.name, info.nbytes)
        layout = (
            Parameter(f"arg{place}", CType("bytes", size), offset)
            for place, (offset, size) in enumerate(kernel.slots)
        )
        shared, threads = kernel.static_shared_mem + kernel.shared_mem, prod(kernel.bounds.block)
        known = arch in ARCHITECTURES
        return ForeignKernel(
            info.kind,
            info.name,
            full_name=kernel.full_name,
            bounds=kernel.bounds,
            shared_mem=kernel.shared_mem,
            static_shared_mem=kernel.static_shared_mem,
            registers=kernel.registers,
            occupancy=occupancy(arch, threads, kernel.registers, shared) if known else None,
            packet=Packet(Signature(tuple(layout)), kernel.packet, {}),
        )


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ForeignKernel(Node):
    """Another library's kernel, as the driver has it. The driver knows no names or types."""

    full_name: str
    bounds: Bounds
    shared_mem: int
    static_shared_mem: int
    registers: int
    occupancy: Occupancy | None
    packet: Packet
