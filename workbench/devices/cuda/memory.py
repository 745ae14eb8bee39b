"""GPU memory that is ours, or that a graph has to keep alive."""

from __future__ import annotations

import gc
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from workbench.devices.cuda.context import Context
from workbench.model.buffer import Buffer


class _Allocation:
    """The owner of one cuMemAlloc."""


def allocate(context: Context, size: int) -> Any:
    """Return a `MemoryPointer` to new memory whose freeing never breaks a capture."""
    with context.relaxed():
        address = context.check(driver.cuMemAlloc(max(size, 1)), f"allocate {size:,} bytes")
    owner = _Allocation()
    context.on_release(owner, lambda: driver.cuMemFree(address))
    return pointer_to(int(address), size, owner, context.index)


def pointer_to(address: int, size: int, owner: object, index: int) -> Any:
    return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, size, owner, index), 0)


def raw_buffer(memory: Any) -> Buffer:
    """Describe a whole CuPy allocation as bytes."""
    return Buffer.of_bytes(memory, f"cuda:{memory.device_id}", memory.ptr, memory.size)


def live_allocations() -> list[Any]:
    """Return the memory behind every CuPy array in the process.

    CuPy's graphs hold no arrays and its pools cannot be asked who owns an address, so the garbage
    collector's list is the only way from a pointer in a captured node back to its owner.
    """
    kinds, pending = set(), [cupy.ndarray]
    while pending:
        kinds.add(kind := pending.pop())
        pending += kind.__subclasses__()
    pointers = (each.data for each in gc.get_objects() if type(each) in kinds)
    return [pointer.mem for pointer in pointers if pointer is not None]


def split_by_owner(
    addresses: Iterable[int], allocations: Iterable[Any]
) -> tuple[list[Any], list[int]]:
    """Return the allocations that the addresses point into, and the addresses in none."""
    ordered = sorted(allocations, key=lambda memory: memory.ptr)
    starts = [memory.ptr for memory in ordered]
    # Memory that CuPy only borrows can lie inside another allocation.
    reach = np.maximum.accumulate([memory.ptr + memory.size for memory in ordered]).tolist()
    owners, strays = {}, []
    for address in addresses:
        position, found = bisect_right(starts, address) - 1, False
        while position >= 0 and reach[position] > address:
            memory = ordered[position]
            if address < memory.ptr + memory.size:
                owners[id(memory)], found = memory, True
            position -= 1
        if not found:
            strays.append(address)
    return list(owners.values()), strays
