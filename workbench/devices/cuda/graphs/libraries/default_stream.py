"""Makes work on a default stream fail during a capture, whoever queues it.

A `<<<>>>` that names no stream would run at once, and be missing from the graph. The driver refuses
the legacy default stream, in every thread, while a blocking stream is captured. So one is captured
beside the real capture, and stays empty. The per-thread default stream is forked from it and never
joined, which the driver allows only if it got no work.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cuda.bindings import driver

from workbench.devices.cuda.context import Context

PER_THREAD = 2
# The legacy default stream has two handles.
HANDLES = (0, 1, PER_THREAD)
_ACTION = "begin a capture"
_RELAXED = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


class DefaultStreamGuard:
    """After `stop`, which any thread may call, `used` tells whether a default stream got work."""

    def __init__(self, context: Context) -> None:
        self._context, self._thread = context, threading.current_thread()
        self._stream: Any = None
        self.used = False

    def start(self) -> None:
        check = self._context.check
        with self._context.relaxed():
            self._stream = check(driver.cuStreamCreate(0), _ACTION)
            check(driver.cuStreamBeginCapture(self._stream, _RELAXED), _ACTION)
            is_free = not check(driver.cuStreamIsCapturing(PER_THREAD), _ACTION)
            if is_free and threading.current_thread() is self._thread:
                fork = check(driver.cuEventCreate(0), _ACTION)
                check(driver.cuEventRecord(fork, self._stream), _ACTION)
                check(driver.cuStreamWaitEvent(PER_THREAD, fork, 0), _ACTION)
                driver.cuEventDestroy(fork)

    def stop(self) -> None:
        stream, self._stream = self._stream, None
        if stream is None:
            return
        with self._context.relaxed():
            status, graph = driver.cuStreamEndCapture(stream)
            if status:
                self.used = True
            else:
                driver.cuGraphDestroy(graph)
            driver.cuStreamDestroy(stream)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let a library start, for which it may need the default stream."""
        was_on = self._stream is not None
        self.stop()
        try:
            yield
        finally:
            if was_on:
                self.start()
