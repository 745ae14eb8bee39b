"""Collects CUPTI's activity records, which it writes into buffers that we lend it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling.cupti import Cupti, struct_type
from workbench.devices.cuda.tracing import callbacks
from workbench.errors import DeviceError
from workbench.model.results.events import MAX_EVENTS

# CUpti_ActivityKind, and the struct of each.
COPY, FILL, KERNEL, MARKER, PEER_COPY = 1, 2, 10, 12, 22
_STRUCTS = {
    COPY: "ActivityMemcpy5",
    FILL: "ActivityMemset4",
    KERNEL: "ActivityKernel9",
    MARKER: "ActivityMarker2",
    PEER_COPY: "ActivityMemcpyPtoP4",
}
_BUFFER = np.dtype([("data", "u8"), ("used", "u8")])
# A buffer has 256 KiB, and no record has 256 bytes. So this many hold more than the limit.
_MOST_BUFFERS = MAX_EVENTS // 1024

Records = dict[int, np.ndarray]


@contextmanager
def collected(cupti: Cupti, context: Context, kinds: Iterable[int] = _STRUCTS) -> Iterator[Records]:
    """When the block ends, the result gets an array of the records of each kind."""
    records: Records = {}
    native, filled = callbacks.library(), callbacks.NativeList("wb_buffers", _BUFFER, _MOST_BUFFERS)
    context.wait()
    cupti.call_with("ActivityRegisterCallbacks", native.wb_lend_buffer, native.wb_take_buffer_back)
    _dropped(cupti)
    try:
        with ExitStack() as stack:
            stack.callback(cupti.flush)
            for kind in kinds:
                cupti.call_with("ActivityEnable", kind)
                stack.callback(cupti.succeeds, "ActivityDisable", kind)
            yield records
            context.wait()
        buffers = [_view(*each) for each in filled.since(0).tolist()]
        if dropped := _dropped(cupti):
            raise DeviceError(f"CUPTI dropped {dropped:,} records. Record less of the program.")
        records.update(by_kind(cupti, buffers))
    finally:
        filled.clear()


def _view(address: int, size: int) -> np.ndarray:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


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
