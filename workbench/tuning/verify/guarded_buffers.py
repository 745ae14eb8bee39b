"""A sweep's private copies of a launch's arrays, each between two guard zones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison, Kind, Lane
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.timer import Restore
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory.snapshot import ALIGNMENT, Snapshot, aligned_buffer, read_bytes
from workbench.support.numbers import round_up

GUARD_BYTES = 1 << 16


class RegionContents(NamedTuple):
    """A region's bytes, and the address that they had, which decides the copy's alignment."""

    data: Array
    address: int


class Guard(NamedTuple):
    region: int
    past_the_end: bool
    comparison: ArrayComparison


def differ(device: Device, first: Buffer, second: Buffer) -> bool:
    """Tell whether two buffers of one size differ in any bit."""
    return bool(device.memory.compare([ArrayComparison.exact(first, second)])[0].wrong)


def _guard_bytes(size: int, seed: int) -> Array:
    """Return bytes that are ordinary numbers in every float type, and unlike any other guard's.

    With one fixed pattern or with NaN, `y[i] = x[i]` or `y[i] += x[i]` past both ends would leave
    the guard of y as it was.
    """
    noise = np.random.default_rng(seed).integers(0, 256, size, np.uint8)
    noise[1::2] = 0x3F + noise[1::2] % 2
    return noise


class GuardedBuffers:
    """Kernels run on `regions`. `restore` puts those and their guards back as they were."""

    def __init__(self, device: Device, contents: Sequence[RegionContents]) -> None:
        self.device, self.contents = device, contents
        self.regions: list[Buffer] = []
        self.saved: list[Buffer] = []
        self.guards: list[Guard] = []
        self._whole: list[Restore] = []
        self._fixed: list[Buffer] = []
        for index, (data, address) in enumerate(contents):
            begin = GUARD_BYTES + address % ALIGNMENT
            end = begin + data.size
            size = round_up(end + GUARD_BYTES, ALIGNMENT)
            live, saved = aligned_buffer(self.device, size), aligned_buffer(self.device, size)
            device.memory.upload(saved.part(begin, data.size), data)
            for after, (at, length) in enumerate([(0, begin), (end, size - end)]):
                noise = _guard_bytes(length + 1, 2 * index + after)[at % 2 :][:length]
                device.memory.upload(saved.part(at, length), noise)
                pair = live.part(at, length), saved.part(at, length)
                bytewise = ArrayComparison(*pair, 1, Lane(0, 1, Kind.BITS, 1))
                self.guards.append(Guard(index, bool(after), bytewise))
            self.regions.append(live.part(begin, data.size))
            self.saved.append(saved.part(begin, data.size))
            self._whole.append(Restore(live, saved))
            self._fixed.append(saved)
        self._sum = device.memory.checksum(self._fixed)

    def keep(self, data: Array, buffer: Buffer | None = None) -> Buffer:
        """Put bytes that no kernel should change on the device, in `buffer` if it is given."""
        buffer = buffer or self._room(data.size)
        self.device.memory.upload(buffer, data)
        self._sum = self.device.memory.checksum(self._fixed)
        return buffer

    def keep_copy(self, source: Buffer) -> Buffer:
        self.device.memory.copy(buffer := self._room(source.nbytes), source)
        self._sum = self.device.memory.checksum(self._fixed)
        return buffer

    def _room(self, size: int) -> Buffer:
        self._fixed.append(aligned_buffer(self.device, round_up(size, 8)))
        return self._fixed[-1].part(0, size)

    def forget(self) -> None:
        """Let go of all that was kept."""
        del self._fixed[len(self._whole) :]
        self._sum = self.device.memory.checksum(self._fixed)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Bring back what the regions hold now, after other runs."""
        snapshot = Snapshot(self.device, [live for live, _ in self._whole])
        yield
        snapshot.restore()

    def read(self, buffer: Buffer) -> Array:
        return read_bytes(self.device, buffer)

    def restore(self) -> None:
        for live, saved in self._whole:
            self.device.memory.copy(live, saved)

    def intact(self) -> bool:
        """Tell whether the saved data and all that was kept have escaped stray writes."""
        return self.device.memory.checksum(self._fixed) == self._sum
