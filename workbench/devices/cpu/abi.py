"""What Python and runtime/scheduler.c agree on."""

from __future__ import annotations

import ctypes
from enum import IntEnum

PAGE_SIZE = 1024


class Status(IntEnum):
    FINISHED = 0
    PAUSED = 1
    PRINT = 2
    BAD_READ = 3
    BAD_WRITE = 4
    MISALIGNED = 5
    BAD_LOCAL = 6
    DEADLOCK = 7
    STACK_OVERFLOW = 8
    ASSERTION = 9
    TRAP = 10
    BAD_MASK = 11
    BAD_RANK = 12
    TOO_MANY_LOCALS = 13


class Page(IntEnum):
    ARGUMENTS = 1
    GLOBALS = 2
    SHARED = 3
    LOCALS = 4
    CLUSTER = 16


def origin(page: Page, slot: int) -> int:
    """Return a kernel's pointer to a region. It lies mid-range, so a wild index keeps its slot."""
    return page << 58 | slot << 48 | 1 << 47


def page_and_slot(pointer: int) -> tuple[int, int]:
    return pointer >> 58, pointer >> 48 & PAGE_SIZE - 1


class Region(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("origin", "base", "readable", "writable")]


class Launch(ctypes.Structure):
    _fields_ = [
        *[(name, ctypes.c_uint32 * 3) for name in ("grid", "block", "cluster")],
        *[(name, ctypes.c_uint64) for name in ("parameters", "arguments", "globals", "shared")],
        *[(name, ctypes.c_uint64) for name in ("locals", "shared_memory", "stacks")],
        *[(name, ctypes.c_uint64) for name in ("shared_size", "stack_size", "stack_margin")],
        ("site", ctypes.c_uint32),
        *[(name, ctypes.c_uint32 * 3) for name in ("at_thread", "at_block")],
        *[(name, ctypes.c_uint64) for name in ("address", "size", "extent")],
    ]
