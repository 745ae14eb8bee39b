"""CUPTI as a device's tracer."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.cuda.tracing import activity, api_calls
from workbench.devices.cuda.tracing.decoding import decoded
from workbench.devices.interfaces.tracer import RecordedEvents, Tracer
from workbench.errors import DeviceError
from workbench.model.results.events import EventKind, Events

_NVTX_TOOL = "NVTX_INJECTION64_PATH"


class CudaTracer(Tracer):
    def __init__(self, context: Context) -> None:
        self._context = context

    @contextmanager
    def recording(
        self, lines: bool, around: Callable[[], AbstractContextManager[None]]
    ) -> Iterator[RecordedEvents]:
        result = RecordedEvents()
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
                stack.enter_context(around())
                began = cupti.now()
                yield result
                returned = cupti.now()
            events = decoded(cupti, records, places)
        result.events, result.duration = counted_from(began, returned, events)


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
    rows, work = events.rows, events.on_gpu()
    # Our own wait for the GPU is the last call, unless the records went elsewhere.
    if not (rows["start"][rows["kind"] == EventKind.CALL] >= returned).any():
        raise DeviceError("Another profiler took CUPTI's records. Run one profiler at a time.")
    if untimed := np.count_nonzero(work["end"] == 0):
        raise DeviceError(
            f"CUPTI has no times for {untimed:,} kernels or copies. If they are on another GPU, "
            "wait for it before the recording ends."
        )
    ended = max(returned, int(work["end"].max(initial=0)))
    rows = rows[
        (rows["kind"] < EventKind.CALL) | ((rows["end"] > began) & (rows["start"] < returned))
    ]
    for field in ("start", "end"):
        rows[field] = rows[field].clip(began, ended) - began
    return Events(rows, events.texts), ended - began
