"""Collects CUPTI's activity records, which it writes into buffers that we lend it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling.cupti import Cupti, struct_type
from workbench.errors import DeviceError
from workbench.model.results.events import MAX_EVENTS

# CUpti_ActivityKind, and the struct of each.
COPY, FILL, DRIVER, RUNTIME, KERNEL, MARKER, PEER_COPY = 1, 2, 4, 5, 10, 12, 22
_STRUCTS = {
    COPY: "ActivityMemcpy5",
    FILL: "ActivityMemset4",
    DRIVER: "ActivityAPI",
    RUNTIME: "ActivityAPI",
    KERNEL: "ActivityKernel9",
    MARKER: "ActivityMarker2",
    PEER_COPY: "ActivityMemcpyPtoP4",
}
_FORCED = 1
_BUFFER_BYTES = 4 << 20
# No record is as long as this, so that many buffers hold more than the limit.
_MOST_BUFFERS = 256 * MAX_EVENTS // _BUFFER_BYTES

# The buffers that CUPTI holds, by address, and the used part of those that it gave back.
_lent: dict[int, np.ndarray] = {}
_filled: list[np.ndarray] = []
Records = dict[int, np.ndarray]


def _lend_buffer(address: Any, size: Any, most_records: Any) -> None:
    address[0] = size[0] = most_records[0] = 0
    if len(_filled) < _MOST_BUFFERS:
        buffer = np.zeros(_BUFFER_BYTES, np.uint8)
        address[0], size[0] = buffer.ctypes.data, len(buffer)
        _lent[address[0]] = buffer


def _take_buffer_back(_context: int, _stream: int, address: int, _size: int, used: int) -> None:
    if (buffer := _lent.pop(address, None)) is not None:
        _filled.append(buffer[:used])


_SIZE = POINTER(c_size_t)
_CALLBACKS = (
    ctypes.CFUNCTYPE(None, POINTER(c_uint64), _SIZE, _SIZE)(_lend_buffer),
    ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(_take_buffer_back),
)


@contextmanager
def collected(cupti: Cupti, context: Context, kinds: Iterable[int] = _STRUCTS) -> Iterator[Records]:
    """When the block ends, the result gets an array of the records of each kind."""
    records: Records = {}
    context.wait()
    cupti.call_with("ActivityRegisterCallbacks", *_CALLBACKS)
    _dropped(cupti)
    try:
        with ExitStack() as stack:
            stack.callback(cupti.succeeds, "ActivityFlushAll", _FORCED)
            for kind in kinds:
                cupti.call_with("ActivityEnable", kind)
                stack.callback(cupti.succeeds, "ActivityDisable", kind)
            yield records
            context.wait()
        if len(_filled) >= _MOST_BUFFERS:
            raise DeviceError(f"There were more than the limit of {MAX_EVENTS:,} events.")
        if dropped := _dropped(cupti):
            raise DeviceError(f"CUPTI dropped {dropped:,} records. Record less of the program.")
        records.update(by_kind(cupti, _filled))
    finally:
        _filled.clear()


def _dropped(cupti: Cupti) -> int:
    """Return how many records were lost since this was last asked."""
    cupti.succeeds("ActivityGetNumDroppedRecords", None, 0, byref(number := c_size_t()))
    return number.value


def by_kind(cupti: Cupti, buffers: Iterable[np.ndarray]) -> Records:
    types = {kind: np.dtype(struct_type(name)) for kind, name in _STRUCTS.items()}
    parts = {kind: [np.zeros(0, dtype)] for kind, dtype in types.items()}
    for buffer in buffers:
        offsets = np.fromiter(_record_addresses(cupti, buffer), np.int64) - buffer.ctypes.data
        for kind, dtype in types.items():
            if len(own := offsets[buffer[offsets] == kind]):
                windows = np.lib.stride_tricks.sliding_window_view(buffer, dtype.itemsize)
                parts[kind].append(windows[own].view(dtype)[:, 0])
    return {kind: np.concatenate(each) for kind, each in parts.items()}


def _record_addresses(cupti: Cupti, buffer: np.ndarray) -> Iterator[int]:
    """Only CUPTI knows how long its version of each record is."""
    address, following = c_uint64(), cupti.function("ActivityGetNextRecord")
    arguments = c_void_p(buffer.ctypes.data), c_size_t(len(buffer)), byref(address)
    while len(buffer) and not following(*arguments):
        yield address.value
