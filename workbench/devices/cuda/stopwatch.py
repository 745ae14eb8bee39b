"""Times one piece of work on a GPU."""

from __future__ import annotations

import ctypes
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path

import cupy
from cuda.bindings import driver

from workbench.devices.base import Call
from workbench.devices.cuda import function, memory
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.dispatch import Dispatch
from workbench.devices.program import Program
from workbench.model.bounds import Bounds

_ACTION = "time a launch"


class Stopwatch:
    """Two events around the work, behind a kernel that waits until all of it is queued."""

    def __init__(self, context: Context, arch: str) -> None:
        self._context, self._lock = context, threading.Lock()
        source = Path(__file__).with_name("gate.cu").read_text(encoding="utf-8")
        gate = function.load(context, arch, Program(source, "gate.cu", "gate"))
        with context.current():
            flag = context.check(
                driver.cuMemHostAlloc(4, driver.CU_MEMHOSTALLOC_DEVICEMAP), _ACTION
            )
            self._flag = int(context.check(driver.cuMemHostGetDevicePointer(flag, 0), _ACTION))
            self._start, self._stop = (
                context.check(driver.cuEventCreate(0), _ACTION) for _ in range(2)
            )
        self._opened = ctypes.c_uint.from_address(int(flag))
        self._opened.value = 0
        self._packet = bytearray(gate.signature.size)
        one_thread = Bounds((1,), (1, 1, 1), (1, 1, 1))
        self._gate = Dispatch(context, Call("gate", gate, one_thread, 0, self._packet, ()))
        self._flush_size = 2 * context.attribute("L2_CACHE_SIZE")

    def time(self, run: Callable[[], None], cold: bool) -> tuple[float, float]:
        check = self._context.check
        with self._lock, self._context.current():
            stream = cupy.cuda.get_current_stream()
            if cold:
                scratch = memory.allocate(self._context, self._flush_size)
                check(driver.cuMemsetD8Async(scratch.ptr, 0, self._flush_size, stream.ptr), _ACTION)
            ticket = (self._opened.value + 1) % 2**32
            struct.pack_into("<QI", self._packet, 0, self._flag, ticket)
            self._gate.issue(stream)
            try:
                check(driver.cuEventRecord(self._start, stream.ptr), _ACTION)
                began = time.perf_counter()
                run()
                host = time.perf_counter() - began
                check(driver.cuEventRecord(self._stop, stream.ptr), _ACTION)
            finally:
                self._opened.value = ticket
            check(driver.cuEventSynchronize(self._stop), _ACTION)
            return 1e-3 * check(driver.cuEventElapsedTime(self._start, self._stop), _ACTION), host
