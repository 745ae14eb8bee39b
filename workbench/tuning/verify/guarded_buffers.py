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
    """The zone on one side of a region. `comparison` finds the bytes of it that were written."""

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
    """Kernels run on `regions`, one for each allocation of the launch. `saved` has their contents.

    The saved contents and whatever is added with `store` are read-only data that a stray write
    could corrupt. So `intact` checks them all against a checksum.
    """

    def __init__(self, device: Device, contents: Sequence[RegionContents]) -> None:
        self.device, self.contents = device, contents
        self.regions: list[Buffer] = []
        self.saved: list[Buffer] = []
        self.guards: list[Guard] = []
        self._with_guards: list[Restore] = []
        self._read_only: list[Buffer] = []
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
            self._with_guards.append(Restore(live, saved))
            self._read_only.append(saved)
        self._update_checksum()

    def restore(self) -> None:
        """Put the regions and their guards back as they were at the start."""
        self.device.memory.restore(self._with_guards)

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """Put back what the regions and guards hold now, after other runs."""
        snapshot = Snapshot(self.device, [live for live, _ in self._with_guards])
        yield
        snapshot.restore()

    def read(self, buffer: Buffer) -> Array:
        return read_bytes(self.device, buffer)

    def store(self, data: Array, reuse: Buffer | None = None) -> Buffer:
        """Upload read-only bytes to a new buffer, or to one that an earlier call returned."""
        buffer = reuse or self._allocate(data.size)
        self.device.memory.upload(buffer, data)
        self._update_checksum()
        return buffer

    def store_copy(self, source: Buffer) -> Buffer:
        self.device.memory.copy(buffer := self._allocate(source.nbytes), source)
        self._update_checksum()
        return buffer

    def forget(self) -> None:
        """Free all that was stored."""
        del self._read_only[len(self._with_guards) :]
        self._update_checksum()

    def intact(self) -> bool:
        return self.device.memory.checksum(self._read_only) == self._checksum

    def _allocate(self, size: int) -> Buffer:
        self._read_only.append(aligned_buffer(self.device, round_up(size, 8)))
        return self._read_only[-1].part(0, size)

    def _update_checksum(self) -> None:
        self._checksum = self.device.memory.checksum(self._read_only)
