"""Notices that host code changed a captured array on the CPU device.

On a GPU, the same array operation would be a node, and each replay would repeat it. Here it ran
once, so the graph would compute something else.
"""

from __future__ import annotations

import inspect
import sys

from workbench.devices.arrays import host_arrays
from workbench.devices.interfaces.device import Device
from workbench.errors import CaptureError
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory import pointers

# A larger array that no launch has been given is more likely a data set, and is slow to read.
_LARGEST_UNKNOWN = 1 << 26


class HostWrites:
    """Watches each array from the start of a capture if it is found, else from its first use."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._watched: dict[tuple[int, int], tuple[Buffer, int]] = {}
        self._used: dict[tuple[int, int], str] = {}
        self._changed: set[tuple[int, int]] = set()
        named = (b for b in host_arrays(_named_by_callers()) if b.nbytes <= _LARGEST_UNKNOWN)
        for buffer in (*pointers.known_arrays(device), *named):
            if (buffer.address, buffer.nbytes) not in self._watched:
                self._look_at(buffer)

    def use(self, what: str, buffer: Buffer) -> None:
        """Note that a node uses an array. `what` starts the error."""
        self._used.setdefault((buffer.address, buffer.nbytes), what)
        self._look_at(buffer)

    def require_none(self) -> None:
        for (start, size), (buffer, _) in list(self._watched.items()):
            users = (w for (at, n), w in self._used.items() if at < start + size and start < at + n)
            if what := self._used.get((start, size)) or next(users, None):
                self._look_at(buffer)
                if (start, size) in self._changed:
                    raise CaptureError(
                        f"{what} was changed by host code during the capture. A GPU would repeat "
                        "that at each replay, but the CPU device ran it once and cannot capture "
                        "it. Use wb.fill, wb.copy or a kernel, or change it before the capture."
                    )

    def _look_at(self, buffer: Buffer) -> None:
        if buffer.nbytes:
            key, checksum = (buffer.address, buffer.nbytes), self._device.memory.checksum([buffer])
            if self._watched.setdefault(key, (buffer, checksum))[1] != checksum:
                self._changed.add(key)


def _named_by_callers() -> list[object]:
    """Return the values of the calling code's variables."""
    values: list[object] = []
    frame = (own := inspect.currentframe()) and own.f_back
    del own
    while frame:
        names = frame.f_locals
        values += [*names.values(), *frame.f_globals.values()]
        # Before Python 3.13, a function's frame keeps this copy, and so each value, alive. It is
        # left alone if it has more holders than the frame and this code, such as a debugger.
        is_copy = type(names) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
        if is_copy and sys.getrefcount(names) <= 3:
            names.clear()
        frame = frame.f_back
    return values
