"""The part of the device interface that times work."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from workbench.errors import DeviceError
from workbench.model.launch.buffer import Buffer

if TYPE_CHECKING:
    from workbench.devices.interfaces.function import Call
    from workbench.devices.interfaces.graph import DeviceGraph

MAX_REPEATS = 16


class Restore(NamedTuple):
    live: Buffer
    saved: Buffer


class Conditions(NamedTuple):
    """`clock` is in Hz, or None if unknown. Each of `warnings` is for the user."""

    clock: float | None = None
    warnings: tuple[str, ...] = ()


class Timer(ABC):
    """Times work on the current stream. Neither restoring nor flushing is in a timed span."""

    method: str

    @abstractmethod
    def once(self, run: Callable[[], None]) -> tuple[float, float]:
        """Call `run`, and wait. Return about how long it took the device, and the host."""

    @abstractmethod
    def series(
        self, work: Call | DeviceGraph, restores: Sequence[Restore], cache: str, repeats: int
    ) -> Callable[[], float]:
        """Return a function that runs the work `repeats` times, and gives its mean time.

        Each run follows the restores and, unless `cache` is "hot", a flush.
        """

    @abstractmethod
    def each_node(self, graph: DeviceGraph, cache: str) -> Callable[[], list[float]]:
        """Return a function that runs the graph's nodes in turn, and gives the time of each."""

    def queued(self, cache: str, repeats: int) -> Callable[[Callable[[], None]], float | None]:
        """Return a function that gives the mean device time of what its argument queues.

        The host's time is left out. It gives None if its argument waited for the device.
        """
        raise NotImplementedError

    def energy_of_calls(self, batch: Callable[[], None]) -> float:
        """Return the joules of one call of `batch`, which must take about 10 ms."""
        raise NotImplementedError

    def cache_setter(self, cache: str) -> Callable[[], None]:
        """Return a function that leaves the cache "cold" or "dirty", or does nothing for "hot"."""
        return lambda: None

    def require_energy(self) -> None:
        """Raise unless `energy` can work."""
        raise DeviceError("Energy is measured only on a GPU. The CPU device has no figure for it.")

    def energy(
        self, work: Call | DeviceGraph, restores: Sequence[Restore], seconds: float
    ) -> float:
        """Return the joules of one run of about `seconds`, without those of the restores."""
        raise NotImplementedError

    def conditions(self) -> Conditions:
        """Watch the device for a moment, which also wakes it from idle."""
        return Conditions()

    def peak_bandwidth(self) -> float | None:
        """Return the bytes a second that a large copy reads and writes, measured once."""
        return None

    def peak_flops(self, precision: str) -> float | None:
        """Return the FLOP/s of "float32" or "float64" multiply-adds, measured once."""
        return None
