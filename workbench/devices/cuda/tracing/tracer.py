"""CUPTI as a device's tracer."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from cuda.bindings import driver

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import Cupti
from workbench.devices.cuda.tracing import activity, api_calls
from workbench.devices.cuda.tracing.decoding import decoded, require_every_kernel
from workbench.devices.interfaces.tracer import RecordedEvents, Tracer
from workbench.errors import DeviceError
from workbench.model.results.events import Events, Texts

_NVTX_TOOL = "NVTX_INJECTION64_PATH"


class CudaTracer(Tracer):
    def __init__(self, context: Context) -> None:
        self._context = context

    @contextmanager
    def recording(self, lines: bool, tool: str) -> Iterator[RecordedEvents]:
        result, texts = RecordedEvents(), Texts()
        with library.in_use(tool) as cupti:
            with ExitStack() as stack:
                with library.starting("Recording"):
                    _reset_the_clock(cupti)
                    stack.enter_context(api_calls.subscribed())
                    records = stack.enter_context(activity.collected(cupti, self._context))
                stack.enter_context(_nvtx_sent_to(cupti))
                if lines:
                    stack.enter_context(api_calls.with_lines(texts))
                first, lead = len(api_calls.log()), _lead_of(cupti)
                result.began = time.monotonic_ns()
                yield result
                returned = time.monotonic_ns()
                calls = api_calls.log().since(first)
                self._wait_for_other_gpus()
            calls = calls[(calls["start"] >= result.began) & (calls["end"] <= returned)]
            require_every_kernel(records, calls)
            events = decoded(cupti, records, lead, calls, texts)
        result.events, result.duration = counted_from(result.began, returned, events)

    def _wait_for_other_gpus(self) -> None:
        for index in range(self._context.check(driver.cuDeviceGetCount(), "count the GPUs")):
            is_active = driver.cuDevicePrimaryCtxGetState(driver.CUdevice(index))[-1]
            if is_active and index != self._context.index:
                Context(index).wait()


def _reset_the_clock(cupti: Cupti) -> None:
    """torch.profiler leaves CUPTI with a clock that does not count nanoseconds."""
    if "torch" in sys.modules and abs(cupti.now() - time.time_ns()) > 10**9:
        library.reset(cupti)


def _lead_of(cupti: Cupti) -> int:
    """Return how far CUPTI's clock is ahead of `time.monotonic_ns`, by the quickest reading."""
    readings = [(time.monotonic_ns(), cupti.now(), time.monotonic_ns()) for _ in range(8)]
    before, theirs, after = min(readings, key=lambda each: each[2] - each[0])
    return theirs - (before + after) // 2


@contextmanager
def _nvtx_sent_to(cupti: Cupti) -> Iterator[None]:
    """Each library reads this variable once, at its first use of NVTX."""
    if _NVTX_TOOL in os.environ:
        yield
        return
    os.environ[_NVTX_TOOL] = cupti.path
    try:
        yield
    finally:
        del os.environ[_NVTX_TOOL]


def counted_from(began: int, returned: int, events: Events) -> tuple[Events, int]:
    """Keep what happened from `began` until the code `returned` and the GPU had finished."""
    work = events.on_gpu()
    if untimed := np.count_nonzero(work["end"] <= 0):
        raise DeviceError(
            f"CUPTI has no times for {untimed:,} kernels or copies, which were still queued when "
            "the recording ended. Let other threads finish their work before that."
        )
    ended = max(returned, int(work["end"].max(initial=0)))
    return events.between(began, ended), ended - began
