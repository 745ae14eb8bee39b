"""Copies of the memory that a launch points into, from before it ran and from after."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.errors import LiftError
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory.snapshot import aligned_buffer, read_bytes


def runs_of(buffers: Iterable[Buffer]) -> list[range]:
    """Return the addresses that they cover. Those that touch are joined."""
    runs: list[range] = []
    for each in sorted(buffers, key=lambda each: each.address):
        if runs and each.address <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, max(runs[-1].stop, each.end))
        elif each.nbytes:
            runs.append(range(each.address, each.end))
    return runs


class Region(NamedTuple):
    """What lay at the program's `address`, and new memory for it, which is aligned alike."""

    address: int
    before: np.ndarray
    after: np.ndarray
    copy: Buffer

    def holds(self, buffer: Buffer) -> bool:
        return self.address <= buffer.address and buffer.end <= self.address + self.copy.nbytes

    def moved(self, buffer: Buffer) -> Buffer:
        """Return the same array in the copy."""
        part = self.copy.part(buffer.address - self.address, buffer.nbytes)
        return part._replace(dtype=buffer.dtype, shape=buffer.shape)


class MemoryCopies:
    """They are on the host, since the program may be using all of the device's memory."""

    def __init__(self, device: Device, buffers: Iterable[Buffer]) -> None:
        self._device, self._buffers = device, {(b.address, b.nbytes): b for b in buffers}.values()
        self._runs = runs_of(self._buffers)
        self._before, self._after = self._read(), list[np.ndarray]()

    def _read(self) -> list[np.ndarray]:
        """Each buffer is read by itself, since the driver copies from one allocation at a time."""
        contents = [np.empty(len(run), np.uint8) for run in self._runs]
        for each in (each for each in self._buffers if each.nbytes):
            position = bisect_right(self._runs, each.address, key=lambda run: run.start) - 1
            offset = each.address - self._runs[position].start
            contents[position][offset : offset + each.nbytes] = read_bytes(self._device, each)
        return contents

    def note_output(self) -> None:
        self._after = self._read()

    def contents(self, wanted: range) -> tuple[np.ndarray, np.ndarray]:
        """Return what those addresses held before the kernel, and after it."""
        for run, before, after in zip(self._runs, self._before, self._after, strict=True):
            if run.start <= wanted.start and wanted.stop <= run.stop:
                part = slice(wanted.start - run.start, wanted.stop - run.start)
                return before[part], after[part]
        raise LiftError("One of its arrays is not the memory that the driver was given.")

    def is_output(self, buffer: Buffer) -> bool:
        """Tell whether a buffer within the copied memory still holds what the kernel left there."""
        _, after = self.contents(range(buffer.address, buffer.end))
        return np.array_equal(after, read_bytes(self._device, buffer))

    def regions(self, buffers: Iterable[Buffer]) -> list[Region]:
        return [
            Region(
                run.start, *self.contents(run), aligned_buffer(self._device, len(run), run.start)
            )
            for run in runs_of(buffers)
        ]


def region_of(regions: Iterable[Region], buffer: Buffer) -> Region:
    return next(each for each in regions if each.holds(buffer))
