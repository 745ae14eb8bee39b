"""Records and callbacks that are made up here, for the real CUPTI and our C. That needs no GPU."""

import ctypes
import inspect
import threading
import time

import numpy as np
import pytest

from workbench import errors
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import struct_type
from workbench.devices.cuda.tracing import activity, api_calls, callbacks
from workbench.devices.cuda.tracing.decoding import decoded, require_every_kernel
from workbench.devices.cuda.tracing.tracer import counted_from
from workbench.model.results.events import Texts
from workbench.support import interrupts

pytestmark = pytest.mark.nvrtc
LAUNCH, ALLOCATE, NODE_CREATED = 307, 243, 13


@pytest.fixture
def log(loaded_cupti, monkeypatch):
    monkeypatch.setattr(library, "loaded", lambda: loaded_cupti)
    yield api_calls.log()
    api_calls.log().clear()


def record(struct, **fields):
    """Each has a buffer of its own, with room for what later versions add."""
    return np.frombuffer(bytes(struct_type(struct)(**fields)).ljust(512, b"\0"), np.uint8).copy()


def call_the_driver(number, correlation, status=0, captured=False):
    """As a library's call does, this lets go of the GIL."""
    callback = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 4)(("wb_callback", callbacks.library()))
    own, result = ctypes.c_uint64(), ctypes.c_int(status)
    places = {"correlationData": own, "functionReturnValue": result}
    fields = {name: ctypes.addressof(each) for name, each in places.items()}
    data = struct_type("CallbackData")(correlationId=correlation, **fields)
    callback(0, api_calls.DRIVER_API, number, ctypes.addressof(data))
    if captured:
        callback(0, api_calls.RESOURCE, NODE_CREATED, 0)
    data.callbackSite = 1
    callback(0, api_calls.DRIVER_API, number, ctypes.addressof(data))


def test_each_call_is_logged_with_its_thread_its_line_and_its_outcome(log):
    with api_calls.with_lines(files := Texts()):
        began = time.monotonic_ns()
        call_the_driver(ALLOCATE, 1)
        call_the_driver(LAUNCH, 2)
        call_the_driver(LAUNCH, 3, status=1)
        call_the_driver(LAUNCH, 4, captured=True)
        with callbacks.own_work():
            call_the_driver(LAUNCH, 5)
    call_the_driver(LAUNCH, 6)
    calls = log.since(0)
    assert began < calls["start"][0] < calls["end"][-1] < time.monotonic_ns()
    assert set(calls["thread"].tolist()) == {threading.get_ident() & 0xFFFFFFFF}
    source, first = inspect.getsourcelines(call_the_driver)
    line = first + next(n for n, text in enumerate(source) if "DRIVER_API" in text)
    # An allocation may hold its library's lock, so it does not wait for the GIL.
    assert (calls["line"].tolist(), files.as_list()) == ([0, *[line] * 4, 0], ["", __file__])
    others = [0, 0, api_calls.FAILED, api_calls.CAPTURED, api_calls.OUR_OWN, 0]
    assert (calls["flags"] - api_calls.IN_PYTHON).tolist() == others


def test_records_and_calls_become_events_from_the_start_of_the_recording(loaded_cupti, log):
    names = [ctypes.create_string_buffer(each) for each in (b"_Z5saxpyfPKfPfi", b"step")]
    kernel, label = map(ctypes.addressof, names)
    times = {"start": 1125, "end": 1300, "correlationId": 5}
    buffers = [
        record("ActivityKernel9", kind=activity.KERNEL, **times, name=kernel, gridX=4),
        record("ActivityMarker2", kind=activity.MARKER, flags=2, timestamp=1102, id=1, name=label),
    ]
    records, texts = activity.by_kind(loaded_cupti, buffers), Texts(["", "train.py"])
    calls = np.zeros(2, api_calls.CALL)
    calls[["id", "start", "end", "correlation", "file", "line"]] = [
        (ALLOCATE, 103, 105, 4, 0, 0),
        (LAUNCH, 110, 120, 5, 1, 12),
    ]
    require_every_kernel(records, calls)
    events = decoded(loaded_cupti, records, 1000, calls, texts)
    (rows, texts), duration = counted_from(100, 200, events)
    found = [(texts[r["name"]], r["start"], r["end"], r["line"], r["grid"][0]) for r in rows]
    assert duration == 200
    assert sorted(found) == [
        ("cuLaunchKernel", 10, 20, 12, 0),
        ("cuMemAlloc", 3, 5, 12, 0),
        ("saxpy", 25, 200, 0, 4),
        ("step", 2, 200, 0, 0),
    ]
    calls["correlation"] += 1
    with pytest.raises(errors.DeviceError, match="no record of 1 of 1 launches"):
        require_every_kernel(records, calls)


def test_calls_past_the_limit_are_refused(log, monkeypatch):
    monkeypatch.setattr(log._header, "most", 2)
    for correlation in range(3):
        call_the_driver(LAUNCH, correlation)
    with pytest.raises(errors.DeviceError, match="more than the limit"):
        log.since(0)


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
