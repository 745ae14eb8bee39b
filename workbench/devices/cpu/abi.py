"""What Python and runtime/machine.h agree on."""

from __future__ import annotations

import ctypes
from enum import IntEnum, IntFlag, auto
from typing import Any

import numpy as np

PAGE_SIZE, MAX_COPIES, MAX_FINDINGS = 1024, 64, 256
COPY_BYTES, MARK_BYTES, RELEASE_BYTES, PLANES = 40, 12, 16, 5
MAX_SITES = 1 << 18
NAMED_BARRIERS, KEPT_REGISTERS = 16, 8
LOCAL_SPACING = 0x3F100
# A GPU's own limit for the local memory of one thread.
MAX_LOCAL_BYTES = 512 * 1024


class RunStatus(IntEnum):
    FINISHED = 0
    PAUSED = auto()
    PRINT = auto()
    FULL = auto()
    BAD_READ = auto()
    BAD_WRITE = auto()
    MISALIGNED = auto()
    BAD_LOCAL = auto()
    DEADLOCK = auto()
    STUCK_WARP = auto()
    STACK_OVERFLOW = auto()
    ASSERTION = auto()
    TRAP = auto()
    BAD_MASK = auto()
    BAD_RANK = auto()
    TOO_MANY_LOCALS = auto()
    MISALIGNED_LOCAL = auto()
    LOCAL_ATOMIC = auto()
    NEEDS_ROOM = auto()
    MISSED_GRID = auto()
    PARTIAL_WARP = auto()
    WRONG_SPACE = auto()
    BAD_CALL = auto()
    BAD_BARRIER = auto()
    BAD_TEXTURE = auto()
    BAD_SURFACE = auto()
    MISALIGNED_SURFACE = auto()
    RACE = auto()
    UNINITIALIZED = auto()
    EARLY_READ = auto()
    EARLY_VISIT = auto()
    LATE_VISIT = auto()
    SPLIT_BARRIER = auto()
    SKIPPED_BARRIER = auto()
    ABSENT_LANE = auto()
    ABSENT_SOURCE = auto()
    BAD_COLUMN = auto()
    BAD_LOCAL_COLUMN = auto()
    BAD_WIDTH = auto()
    UNWRITTEN_MEMBER = auto()
    SPLIT_GRID = auto()


class Flag(IntFlag):
    ATOMIC = auto()
    VOLATILE = auto()
    LOOSE = auto()
    IN_FLIGHT = auto()
    BLOCK_SCOPE = auto()
    SEEN = auto()
    READS = auto()
    WRITES = auto()
    BULK = auto()
    SAME = auto()
    FIXED = auto()
    HEARS = auto()
    BYPASSES_L1 = auto()


class Distance(IntEnum):
    SAME_WARP = 0
    OTHER_WARP = auto()
    OTHER_BLOCK = auto()
    OTHER_CLUSTER = auto()


class Gap(IntFlag):
    ORDER_MATTERS = auto()
    WROTE_CONST = auto()
    CLOCK_RAN_OUT = auto()


class PageEntry(IntEnum):
    ARGUMENTS = 1
    GLOBALS = 2
    SHARED = 3
    LOCALS = 4
    NOT_SHARED = 14
    CODE = 15
    CLUSTER = 16


def origin(page: PageEntry, slot: int) -> int:
    """Return a kernel's pointer to a region. It lies mid-range, so a wild index keeps its slot."""
    return page << 58 | slot << 48 | 1 << 47


def page_and_slot(pointer: Any) -> tuple[Any, Any]:
    """Take a pointer apart, or an array of them."""
    return pointer >> 58, pointer >> 48 & PAGE_SIZE - 1


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Region(ctypes.Structure):
    _fields_ = _each(ctypes.c_uint64, "origin base readable writable")


class Party(ctypes.Structure):
    _fields_ = _each(ctypes.c_uint32, "run thread site flags")


class Event(ctypes.Structure):
    _fields_ = [
        *_each(ctypes.c_uint64, "status count"),
        *_each(Party, "self other"),
        *_each(ctypes.c_uint64, "pointer size extent"),
        ("region", Region),
    ]


class Span(ctypes.Structure):
    _fields_ = [*_each(ctypes.c_uint64, "start size"), ("planes", ctypes.c_uint64 * PLANES)]


class Watch(ctypes.Structure):
    _fields_ = [
        *_each(Span, "arguments globals shared"),
        *_each(ctypes.c_uint64, "granule_shift undefined_site undefined_value printed"),
        *_each(ctypes.c_uint64, "backwards gaps published findings records"),
        *_each(ctypes.c_uint64, "finding_count record_count record_room recorded_runs bad_room"),
    ]


class Image(ctypes.Structure):
    _fields_ = [
        ("pointer", ctypes.c_uint64),
        *_each(ctypes.c_uint64 * 3, "extents pitches"),
        ("border", ctypes.c_uint8 * 16),
        ("address_modes", ctypes.c_uint32 * 3),
        *_each(ctypes.c_uint32, "geometry is_surface kind channel_bytes channels"),
        *_each(ctypes.c_uint32, "filters normalized_coords normalized_reads"),
    ]


class Suspended(ctypes.Structure):
    _fields_ = _each(ctypes.c_uint64, "bytes room progress")


class LaunchParameters(ctypes.Structure):
    _fields_ = [
        *_each(ctypes.c_uint32 * 3, "grid block cluster"),
        *_each(ctypes.c_uint64, "parameters arguments globals shared locals homes"),
        *_each(ctypes.c_uint64, "shared_memory stacks copies shared_size dynamic_shared_size"),
        *_each(ctypes.c_uint64, "stack_size stack_margin"),
        *_each(ctypes.c_uint64, "chosen runs watch suspended images image_count"),
        *_each(ctypes.c_uint64, "argument_count variable_count next end main overlay"),
        *_each(ctypes.c_uint64, "uses built_ins float_mode"),
        ("stop", Event),
    ]


RECORD = np.dtype(
    [
        *_each("u8", "pointer context"),
        *_each("u4", "size site caller run"),
        *_each("u2", "thread flags"),
        ("alignment", "u1"),
    ],
    align=True,
)
