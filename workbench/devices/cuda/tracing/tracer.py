"""CUPTI as a device's tracer."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.cuda.tracing import activity, api_calls
from workbench.devices.cuda.tracing.decoding import decoded
from workbench.devices.interfaces.tracer import Recording, Tracer
from workbench.errors import DeviceError
from workbench.model.results.events import Events, Kind

_NVTX_TOOL = "NVTX_INJECTION64_PATH"


class CudaTracer(Tracer):
    def __init__(self, context: Context) -> None:
        self._context = context

    @contextmanager
    def recording(self, lines: bool) -> Iterator[Recording]:
        result = Recording()
        with library.in_use("wb.timeline") as cupti:
            with ExitStack() as stack:
                try:
                    places = stack.enter_context(api_calls.subscribed(cupti, lines))
                    records = stack.enter_context(activity.collected(cupti, self._context))
                except CuptiError as error:
                    raise DeviceError(
                        f"Recording could not start: {error}. That happens if another profiler, "
                        "such as Nsight Systems, is running, or if CUPTI is newer than the driver."
                    ) from None
                stack.enter_context(_nvtx_sent_to(cupti))
                api_calls.leave_out_other_calls(cupti)
                began = cupti.now()
                yield result
                returned = cupti.now()
            events = decoded(cupti, records, places)
        result.events, result.duration = _since(began, returned, events)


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


def _since(began: int, returned: int, events: Events) -> tuple[Events, int]:
    """Count times from `began`. The recording lasts until the GPU has finished too."""
    rows, work = events.rows, events.on_gpu()
    if untimed := np.count_nonzero(work["end"] == 0):
        raise DeviceError(f"CUPTI has no times for {untimed:,} kernels or copies.")
    ended = max(returned, int(work["end"].max(initial=0)))
    is_open = (rows["kind"] == Kind.RANGE) & (rows["end"] > ended)
    rows["end"][is_open] = returned
    for field in ("start", "end"):
        rows[field] -= began
    return events, ended - began
