"""Lists the kernels that any code launches, from CUPTI's activity records.

It takes no subscription to CUPTI's callbacks, since `torch.profiler` never gives up its own.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling.cupti import Cupti, struct_type, text_at
from workbench.devices.interfaces.profiler import LaunchedKernel

_CONCURRENT_KERNEL, _FORCED = 10, 1
_BUFFER_BYTES = 1 << 20

# The buffers that CUPTI holds, by address, and those that it gave back, with their used bytes.
_lent: dict[int, Any] = {}
_filled: list[tuple[Any, int]] = []


def _lend_buffer(address: Any, size: Any, most_records: Any) -> None:
    buffer = (c_uint8 * _BUFFER_BYTES)()
    address[0], size[0], most_records[0] = ctypes.addressof(buffer), len(buffer), 0
    _lent[address[0]] = buffer


def _take_buffer_back(_context: int, _stream: int, address: int, _size: int, used: int) -> None:
    if (buffer := _lent.pop(address, None)) is not None:
        _filled.append((buffer, used))


_SIZE = POINTER(c_size_t)
_CALLBACKS = (
    ctypes.CFUNCTYPE(None, POINTER(c_uint64), _SIZE, _SIZE)(_lend_buffer),
    ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(_take_buffer_back),
)


def launched_by(cupti: Cupti, context: Context, run: Callable[[], None]) -> list[LaunchedKernel]:
    """Call `run`, and return its kernels on this device in the order of their launches."""
    context.wait()
    _filled.clear()
    cupti.call_with("ActivityRegisterCallbacks", *_CALLBACKS)
    cupti.call_with("ActivityEnable", _CONCURRENT_KERNEL)
    try:
        run()
        context.wait()
    finally:
        cupti.call_with("ActivityDisable", _CONCURRENT_KERNEL)
        cupti.call_with("ActivityFlushAll", _FORCED)
    records = [each for buffer, used in _filled for each in _kernel_records(cupti, buffer, used)]
    records.sort(key=lambda each: (each.correlationId, each.start))
    return [
        LaunchedKernel(
            text_at(each.name),
            (each.gridX, each.gridY, each.gridZ),
            (each.blockX, each.blockY, each.blockZ),
            each.registersPerThread,
            each.staticSharedMemory,
            each.dynamicSharedMemory,
        )
        for each in records
        if each.deviceId == context.index
    ]


def _kernel_records(cupti: Cupti, buffer: Any, used: int) -> list[Any]:
    found, address = [], c_void_p()
    while cupti.succeeds("ActivityGetNextRecord", buffer, c_size_t(used), byref(address)):
        found.append(struct_type("ActivityKernel9").from_address(address.value))
    return [each for each in found if each.kind == _CONCURRENT_KERNEL]
