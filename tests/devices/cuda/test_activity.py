"""Activity records that are written out here, and read by the real CUPTI. That needs no GPU."""

import ctypes
import time

import numpy as np
import pytest

from workbench import errors
from workbench.devices.cuda.profiling.cupti import struct_type
from workbench.devices.cuda.tracing import activity
from workbench.devices.cuda.tracing.decoding import decoded
from workbench.devices.cuda.tracing.tracer import counted_from
from workbench.support import interrupts

pytestmark = pytest.mark.nvrtc
LAUNCH, SYNCHRONIZE, GET_DEVICE = 211, 165, 17


def record(struct, **fields):
    """Each has a buffer of its own, with room for what later versions add."""
    return np.frombuffer(bytes(struct_type(struct)(**fields)).ljust(512, b"\0"), np.uint8).copy()


def test_records_become_events_from_the_start_of_the_recording(loaded_cupti):
    names = [ctypes.create_string_buffer(each) for each in (b"_Z5saxpyfPKfPfi", b"step")]
    kernel, label = map(ctypes.addressof, names)
    call = {"kind": activity.RUNTIME, "threadId": 9}
    buffers = [
        record("ActivityAPI", **call, cbid=SYNCHRONIZE, start=80, end=90),
        record("ActivityAPI", **call, cbid=GET_DEVICE, start=105, end=106),
        record("ActivityAPI", **call, cbid=LAUNCH, start=110, end=120, correlationId=5),
        record("ActivityKernel9", kind=activity.KERNEL, start=125, end=300, name=kernel, gridX=4),
        record("ActivityMarker2", kind=activity.MARKER, flags=2, timestamp=102, id=1, name=label),
        record("ActivityAPI", **call, cbid=SYNCHRONIZE, start=210, end=310),
    ]
    events = decoded(loaded_cupti, activity.by_kind(loaded_cupti, buffers), {5: ("train.py", 12)})
    (rows, texts), duration = counted_from(100, 200, events)
    found = [(texts[r["name"]], r["start"], r["end"], r["line"], r["grid"][0]) for r in rows]
    assert (duration, sorted(found)) == (
        200,
        [("cudaLaunchKernel", 10, 20, 12, 0), ("saxpy", 25, 200, 0, 4), ("step", 2, 200, 0, 0)],
    )
    with pytest.raises(errors.DeviceError, match="Another profiler took"):
        counted_from(100, 400, events)


def test_an_interrupt_in_a_callback_is_not_lost():
    @ctypes.CFUNCTYPE(None)
    def interrupted():
        raise KeyboardInterrupt

    def run():
        with interrupts.kept_in_callbacks():
            interrupted()
            for _ in range(1000):
                time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        run()
