"""Loads callbacks.c, and reads the lists that it keeps."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_bool, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from workbench.devices.cuda.native_code import library_of
from workbench.devices.interfaces.profiler import NoCountersError
from workbench.errors import DeviceError
from workbench.model.results.events import MAX_EVENTS

SOURCE = Path(__file__).with_name("callbacks.c")


@cache
def library() -> ctypes.PyDLL:
    try:
        return library_of(SOURCE)
    except OSError as error:
        raise NoCountersError(f"CUPTI's callbacks need a small C library, but {error}.") from None


def own_work_counter() -> Callable[[int], object]:
    """Return what `own_work` calls with 1 and then -1, for code that must be quicker than that."""
    return library().wb_count_own_work if library.cache_info().currsize else int


@contextmanager
def own_work() -> Iterator[None]:
    """Mark this thread's calls of CUDA as this package's, and not the program's."""
    (count := own_work_counter())(1)
    try:
        yield
    finally:
        count(-1)


class _Header(ctypes.Structure):
    _fields_ = (
        ("items", c_void_p),
        *((name, c_size_t) for name in ("count", "room", "most")),
        *((name, c_bool) for name in ("lock", "overflowed")),
    )


class NativeList:
    """A list of callbacks.c, which takes at `most` that many items."""

    def __init__(self, name: str, item: np.dtype[Any], most: int) -> None:
        self._header, self._item = _Header.in_dll(library(), name), item
        self._header.most = most

    def __len__(self) -> int:
        return int(self._header.count)

    def since(self, first: int) -> np.ndarray:
        """Copy the items from that position on. What they point to lasts until `clear`."""
        if self._header.overflowed:
            raise DeviceError(f"There were more than the limit of {MAX_EVENTS:,} events.")
        items = np.empty(len(self) - first, self._item)
        span = c_size_t(first * items.itemsize), c_size_t(items.nbytes)
        library().wb_copy(byref(self._header), c_void_p(items.ctypes.data), *span)
        return items

    def clear(self) -> None:
        library().wb_clear(byref(self._header), c_size_t(self._item.itemsize))
