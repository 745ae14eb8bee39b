"""A graph's steps that are not launches of ours: copies, fills, and other libraries' kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from workbench.devices.interfaces.function import RawLaunch
from workbench.devices.interfaces.graph import NodeInfo
from workbench.model.launch.buffer import Buffer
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
    def read(info: NodeInfo) -> Node:
        if info.kernel is None:
            return Node(info.kind, info.name, info.nbytes)
        return ForeignKernel(info.kind, info.name, launch=info.kernel)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ForeignKernel(Node):
    """Another library's kernel, as the driver has it. `Graph.nodes` makes a launch of it."""

    launch: RawLaunch
