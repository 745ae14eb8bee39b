"""`wb.timeline`."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import overload

import numpy as np

from workbench.analysis.timelines.summary import timeline_of
from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError
from workbench.interop.fork_safety import new_lock
from workbench.model import live_objects
from workbench.model.results.diagnostics import remark
from workbench.model.results.events import MAX_EVENTS, Events, Texts, joined
from workbench.model.results.timeline import Timeline, TimelineOrigin
from workbench.profiling.timelines import nvtx_ranges, reruns, torch_ops
from workbench.runtime.memory.snapshot import memory_of, preserved
from workbench.runtime.work import Runnable, as_work, require_plain_function
from workbench.support.notebook import cell_name
from workbench.support.text import brief, shortened

_recording: set[str] = set()
_lock = new_lock(_recording.clear)


@overload
def timeline(
    work: None = None, *, lines: bool = ..., ops: bool = ...
) -> AbstractContextManager[Timeline]: ...


@overload
def timeline(
    work: Runnable | Callable[[], object], *, lines: bool = ..., ops: bool = ...
) -> Timeline: ...


def timeline(
    work: Runnable | Callable[[], object] | None = None, *, lines: bool = True, ops: bool = True
) -> Timeline | AbstractContextManager[Timeline]:
    """Run code once, as it is, and record every kernel, copy and fill, whatever library made it.

    `work` is a function with no arguments, or a launch or a graph, whose arrays are put back
    afterwards. With none, this records a `with` block. Run the code once before, to warm it up.

    With `lines`, each event has the line of your Python that queued it. With `ops`, it has
    PyTorch's op and shapes too. Each slows the host a little.
    On the CPU device it has our own launches, with emulated times.

        t = wb.timeline(step)
        t.verdict, t.kernels, t.idle
    """
    for name, value in (("lines", lines), ("ops", ops)):
        if not isinstance(value, bool):
            raise ArgumentTypeError(f"{name} must be True or False, but got {brief(value)}.")
    if work is None:
        return _recorded(get_device(), lines, ops)
    if isinstance(work, Runnable):
        steps = as_work(work)
        steps.compile()
        with (
            capture_rules.outside_captures("wb.timeline"),
            preserved(steps.device, memory_of(steps, "wb.timeline").buffers),
            _recorded(steps.device, lines, ops) as result,
        ):
            work.launch()
        reruns.remember(result, work)
        return result
    require_plain_function(work, "wb.timeline", "wb.timeline(step)")
    with _recorded(get_device(), lines, ops) as result:
        work()
    reruns.remember(result, work)
    return result


@contextmanager
def _recorded(device: Device, lines: bool, ops: bool) -> Iterator[Timeline]:
    # The block itself may capture, so this is only a check.
    with capture_rules.outside_captures("wb.timeline"), _lock:
        if _recording:
            raise DeviceError("wb.timeline is recording already. Only one can at a time.")
        _recording.add(device.name)
    result, on_host = Timeline.unfinished(), list[Events]()
    assert device.tracer
    try:
        ops = ops and not device.emulated and "torch" in sys.modules
        observer = torch_ops.observer() if ops else ""
        with ExitStack() as stack:
            if not isinstance(observer, str):
                stack.enter_context(torch_ops.recorded(observer, on_host))
            stack.enter_context(nvtx_ranges.recorded(on_host))
            recording = stack.enter_context(device.tracer.recording(lines, "wb.timeline"))
            yield result
    finally:
        _recording.clear()
    ended = recording.began + recording.duration
    events = joined([recording.events, *(e.between(recording.began, ended) for e in on_host)])
    if len(events.rows) > MAX_EVENTS:
        raise DeviceError(f"There were more than the limit of {MAX_EVENTS:,} events.")
    origin = _origin(device, lines, observer)
    result.finish(timeline_of(_with_code(events), recording.duration, origin))
    live_objects.note(result)


def _origin(device: Device, lines: bool, observer: object) -> TimelineOrigin:
    """Where there is no `observer` of ops, it is the reason, or empty if none was wanted."""
    ops = not isinstance(observer, str)
    extras = " and ".join(name for name, on in (("lines", lines), ("ops", ops)) if on)
    method = "the host's clock" if device.emulated else "CUPTI's activity records"
    method += f", with {extras}" if extras else ""
    no_ops = remark(f"There are no ops. They need a small C++ library, but {observer}.")
    warnings = (no_ops,) if observer and not ops else ()
    return TimelineOrigin(device.description, device.arch, device.emulated, method, warnings)


def _with_code(events: Events) -> Events:
    """Add the text of each line, and give a notebook's cells their own names."""
    rows, texts = events.rows, Texts(events.texts)

    def code(place: int) -> str:
        file, line = divmod(place, 1 << 32)
        return shortened(linecache.getline(events.texts[file], line).strip(), 200) if line else ""

    rows["code"] = texts.numbers(rows["file"].astype(np.int64) << 32 | rows["line"], code)
    rows["file"] = texts.numbers(rows["file"], lambda file: cell_name(events.texts[file]))
    return Events(rows, texts.as_list())
