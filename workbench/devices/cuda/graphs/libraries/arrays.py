"""Lists the memory of other libraries' live arrays."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from itertools import compress
from typing import Any

import cupy

from workbench.devices.cuda import allocations
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.graphs.libraries import pytorch
from workbench.interop.warp import capture as warp_capture
from workbench.model.launch.buffer import Buffer


def _with_subclasses(roots: list[type]) -> Iterator[type]:
    for kind in roots:
        yield kind
        yield from _with_subclasses(type.__subclasses__(kind))


def _memory_of_array(array: Any, /) -> Iterator[Buffer]:
    if array.data is not None:
        yield allocations.raw_buffer(array.data.mem)


def _memory_of_pointer(pointer: Any, /) -> Iterator[Buffer]:
    if pointer.mem is not None:
        yield allocations.raw_buffer(pointer.mem)


def _memory_of_pinned(pointer: Any, /) -> Iterator[Buffer]:
    if pointer.mem is not None:
        yield Buffer.of_bytes(pointer.mem, "cpu", pointer.mem.ptr, pointer.mem.size)


def live_memory(context: Context) -> list[Buffer]:
    """Return the memory behind every array of CuPy, PyTorch and Warp that is on a GPU or pinned.

    A captured node holds no arrays, and no pool can be asked who owns an address. So the garbage
    collector's list is the only way from a pointer back to its owner. A GPU reads and writes
    pinned host memory as it does its own, so that is listed as this GPU's.
    """
    readers = dict.fromkeys(_with_subclasses([cupy.ndarray]), _memory_of_array)
    readers[cupy.cuda.MemoryPointer] = _memory_of_pointer
    readers[cupy.cuda.PinnedMemoryPointer] = _memory_of_pinned
    for library in (pytorch, warp_capture):
        readers |= dict.fromkeys(_with_subclasses(library.array_classes()), library.memory_of)
    # Every capture goes through every object, so the loop is kept in C.
    objects = gc.get_objects()
    arrays = compress(objects, map(readers.__contains__, map(type, objects)))
    found = [buffer for each in arrays for buffer in readers[type(each)](each)]
    with context.current():
        pinned = [
            each for each in found if each.device == "cpu" and allocations.is_pinned(each.address)
        ]
    here = f"cuda:{context.index}"
    return [
        *(each for each in found if each.device != "cpu"),
        *(each._replace(device=here) for each in pinned),
    ]


def fft_plans() -> list[Any]:
    """Return CuPy's cached plans. Its cache may drop one, which frees tables that no array owns."""
    return [node.plan for _, node in cupy.fft.config.get_plan_cache()]
