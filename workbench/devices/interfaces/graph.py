"""A capture under way, and the graph that comes of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from workbench.devices.interfaces.function import Call, RawLaunch
from workbench.model.launch.buffer import Buffer, Storage

Stream = Any


class NodeInfo(NamedTuple):
    """Another library's node as its device reports it. `nbytes` is what a copy or a fill writes."""

    kind: str
    name: str
    nbytes: int | None = None
    kernel: RawLaunch | None = None


class DeviceGraph(ABC):
    """A finished capture. `handles` are its nodes in order, as `Recording` names them.

    `foreign_nodes` has those of other libraries, and `storages` the tensors that they were given.
    """

    handles: Sequence[Hashable]
    foreign_nodes: Mapping[Any, NodeInfo] = MappingProxyType({})
    storages: Sequence[Storage] = ()

    @abstractmethod
    def launch(self, stream: Stream | None) -> None: ...

    @abstractmethod
    def update(self, position: int, call: Call) -> None:
        """Make a kernel node run `call`."""

    @abstractmethod
    def packet_editor(self, position: int) -> Callable[[bytes | bytearray], None]:
        """Return a quick way to give a kernel node other scalars. It holds until any `update`."""

    @abstractmethod
    def edges(self) -> list[tuple[int, int]]:
        """Return each dependency as two positions in `handles`, the earlier one first."""

    @abstractmethod
    def foreign_buffers(self) -> list[Buffer]:
        """Return the memory that other libraries' nodes point into."""

    def open_node(self, position: int, make: Callable[[dict[int, Buffer | None]], Call]) -> None:
        """Let another library's kernel be edited as our own are.

        `make` gets the memory behind each pointer, by its offset, and returns the node's call.
        """
        raise NotImplementedError

    @abstractmethod
    def node_runners(self) -> list[Callable[[], None]]:
        """Return, for each node, a function that queues it by itself. They hold until any edit."""

    @abstractmethod
    def close(self) -> None: ...


class Recording(ABC):
    """A capture under way. Each `add_` method returns the new node's handle."""

    stream: Stream

    def default_stream(self) -> Stream:
        """Return the stream for the capturing thread's work when it names none."""
        return self.stream

    @abstractmethod
    def includes(self, stream: Stream) -> bool:
        """Tell whether work on `stream` goes into this capture."""

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def add_kernel(self, call: Call, stream: Stream) -> Hashable: ...

    @abstractmethod
    def add_work(self, work: Callable[[], None], stream: Stream) -> Hashable:
        """Capture one copy or fill, which `work` issues on the current stream."""

    @abstractmethod
    def finish(self) -> DeviceGraph: ...

    @abstractmethod
    def abandon(self) -> None:
        """End the capture and drop what it holds. Never raises."""
