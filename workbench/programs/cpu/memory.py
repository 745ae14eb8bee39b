"""A program's device memory: one sparse file, which it and this process map at the same address.

So a pointer means the same to both. The program's mapping of it cannot be touched, except where it
is managed or pinned.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from bisect import bisect_right, insort
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from workbench.errors import DeviceError
from workbench.programs.connection import Backtrace
from workbench.support.numbers import round_up

Bytes = np.ndarray[Any, np.dtype[np.uint8]]
Kind = Literal["device", "variable", "array", "managed", "pinned"]

ARENA_BYTES = 1 << 40
# Far from where Linux puts anything, so that the program finds the same range free.
_PLACES = range(16 * ARENA_BYTES, 80 * ARENA_BYTES, ARENA_BYTES)
_MAP_NORESERVE = 0x4000
_ALIGNMENT = 512
# Wide margins come out of this much of each half, and each takes a small share of what is left.
# Later ones are only as large as their allocations, so that the addresses do not run out.
_MARGINS_BYTES, _MARGIN_SHARE = ARENA_BYTES // 4, 1024
_ADDRESS = attrgetter("address")


@dataclass(eq=False)
class Allocation:
    """`mirror` is the address of the program's own memory that it stands for in a launch.

    `copies` has, for "to" and "from", the size and place of its only copy that way, or None.
    `element_size` is that of the type as which a kernel last took it. No other allocation has the
    `margin` of addresses on either side, so a pointer such as `x - 1` is known to be made from it.
    """

    kind: Kind
    address: int
    size: int
    allocated: Backtrace
    freed: Backtrace | None = None
    was_reset: bool = False
    mirror: int = 0
    margin: int = 0
    element_size: int = 1
    copies: dict[str, tuple[int, Backtrace] | None] = field(default_factory=dict)

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_on_host(self) -> bool:
        return self.kind in ("managed", "pinned")

    @property
    def span(self) -> int:
        """The bytes between its margins. There is room for a pointer to its end."""
        return round_up(self.size + 1, self.alignment)

    @property
    def alignment(self) -> int:
        return mmap.PAGESIZE if self.is_on_host else _ALIGNMENT

    @property
    def surroundings(self) -> range:
        """Its addresses, with its margins."""
        return range(self.address - self.margin, self.address + self.span + self.margin)


def _capacity() -> int:
    """Half of the machine's memory, or of its container's, so that the notebook is not killed."""
    total = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    try:
        with open("/sys/fs/cgroup/memory.max") as file:
            total = min(total, int(file.read()))
    except (OSError, ValueError):
        pass
    return total // 2


class DeviceMemory:
    """An address is not used again until all others have been, so a stale pointer is known."""

    def __init__(self) -> None:
        self.capacity, self.used = _capacity(), 0
        self.descriptor = os.memfd_create("workbench-device")
        os.ftruncate(self.descriptor, ARENA_BYTES)
        libc = self._libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_void_p
        size, flags = ctypes.c_size_t(ARENA_BYTES), mmap.MAP_SHARED | _MAP_NORESERVE
        access, offset = mmap.PROT_READ | mmap.PROT_WRITE, ctypes.c_long(0)
        for self.base in _PLACES:
            got = libc.mmap(
                ctypes.c_void_p(self.base), size, access, flags, self.descriptor, offset
            )
            if got == self.base:
                break
            libc.munmap(ctypes.c_void_p(got), size)
        else:
            os.close(self.descriptor)
            raise DeviceError(
                "wb.run could not reserve 1 TiB of addresses for device memory. Lift `ulimit -v`."
            )
        # A traceback may keep a view, so the addresses stay mapped for as long as any does.
        owner = (ctypes.c_char * ARENA_BYTES).from_address(self.base)
        weakref.finalize(owner, libc.munmap, ctypes.c_void_p(self.base), size)
        self._bytes = np.frombuffer(memoryview(owner), np.uint8)
        self.allocations: list[Allocation] = []
        # The upper half is for what the host can touch, which takes whole pages.
        self._next = {False: self.base, True: self.base + ARENA_BYTES // 2}

    def close(self) -> None:
        self._discard(self.base, ARENA_BYTES)
        os.close(self.descriptor)
        del self._bytes

    def _discard(self, address: int, size: int) -> None:
        start, end = round_up(address, mmap.PAGESIZE), address + size
        length = ctypes.c_size_t(max(end - end % mmap.PAGESIZE - start, 0))
        self._libc.madvise(ctypes.c_void_p(start), length, mmap.MADV_REMOVE)

    def bytes_at(self, address: int, size: int) -> Bytes:
        return self._bytes[address - self.base : address - self.base + size]

    def bytes_of(self, allocation: Allocation) -> Bytes:
        return self.bytes_at(allocation.address, allocation.size)

    @property
    def given_to_host(self) -> range:
        """The addresses of all managed and pinned memory so far, with its margins."""
        return range(self.base + ARENA_BYTES // 2, self._next[True])

    def holds(self, address: int) -> bool:
        return 0 <= address - self.base < ARENA_BYTES

    def find(self, address: int) -> Allocation | None:
        """Return the allocation, live or freed, that an address is in or just past."""
        position = bisect_right(self.allocations, address, key=_ADDRESS)
        found = self.allocations[position - 1] if position else None
        return found if found and address < found.address + found.span else None

    def find_near(self, address: int) -> Allocation | None:
        """As `find`, but the address may also be in the allocation's margins."""
        position = bisect_right(self.allocations, address, key=_ADDRESS)
        neighbours = self.allocations[max(position - 1, 0) : position + 1]
        return next((each for each in neighbours if address in each.surroundings), None)

    def allocate(self, kind: Kind, size: int, backtrace: Backtrace) -> Allocation | None:
        """Return None if there is no room. It starts as zeros, as a GPU's often does."""
        made = Allocation(kind, 0, size, backtrace)
        if self.used + size > self.capacity:
            return None
        half = made.is_on_host
        start = self.base + ARENA_BYTES // 2 * half
        end, least = start + ARENA_BYTES // 2, made.span + 2 * made.alignment
        if self._next[half] + least > end:
            self._start_again(half, start, end)
        if self._next[half] + least > end:
            return None
        left = end - least - self._next[half]
        wanted = max((start + _MARGINS_BYTES - self._next[half]) // _MARGIN_SHARE, size)
        made.margin = round_up(max(min(wanted, left // _MARGIN_SHARE), 1), made.alignment)
        made.address = self._next[half] + made.margin
        self._next[half] = made.surroundings.stop
        self.used += size
        insort(self.allocations, made, key=_ADDRESS)
        return made

    def _start_again(self, half: bool, start: int, end: int) -> None:
        """Forget the freed allocations that follow the last live one."""
        own = (each for each in self.allocations if start <= each.address < end)
        last = max((each.surroundings.stop for each in own if not each.freed), default=start)
        self.allocations = [each for each in self.allocations if not last <= each.address < end]
        self._next[half] = last

    def free(self, allocation: Allocation, backtrace: Backtrace) -> None:
        allocation.freed = backtrace
        self.used -= allocation.size
        self._discard(allocation.surroundings.start, len(allocation.surroundings))
