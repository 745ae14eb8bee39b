"""`wb.timeline`."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import overload

import numpy as np

from workbench.analysis.timelines.attribution import with_ops_from_ranges
from workbench.analysis.timelines.summary import timeline_of
from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.tracer import RecordedEvents
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError
from workbench.interop import torch_internals
from workbench.interop.fork_safety import new_lock
from workbench.model import live_objects
from workbench.model.results.diagnostics import remark
from workbench.model.results.events import MAX_EVENTS, EventKind, Events, Texts
from workbench.model.results.timeline import Timeline, TimelineOrigin
from workbench.runtime.memory.snapshot import memory_of, preserved
from workbench.runtime.work import Runnable, as_work
from workbench.support.notebook import cell_name
from workbench.support.text import brief, shortened

OPS_COST_TIME = (
    "Recording ops slows the host, so the GPU is idle for longer than it would be. The kernels' "
    "own times hold. Leave ops off to judge the idle time."
)
_NO_OPS = remark(
    "No op was seen. PyTorch reports them through NVTX, which cannot be recorded once PyTorch has "
    "used it outside a timeline."
)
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
    work: Runnable | Callable[[], object] | None = None, *, lines: bool = True, ops: bool = False
) -> Timeline | AbstractContextManager[Timeline]:
    """Run code once, as it is, and record every kernel, copy and fill, whatever library made it.

    `work` is a function with no arguments, or a launch or a graph, whose arrays are put back
    afterwards. With none, this records a `with` block. Run the code once before, to warm it up.

    With `lines`, each event has the line of your Python that queued it. With `ops`, it has
    PyTorch's op and shapes too, which slows the host a good deal.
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
        return result
    if not callable(work) or hasattr(work, "definition"):
        raise ArgumentTypeError(
            "wb.timeline needs a function with no arguments, a Launch or a Graph, but got "
            f"{brief(work)}. Pass the function itself, as in wb.timeline(step)."
        )
    if iscoroutinefunction(work) or isgeneratorfunction(work) or isasyncgenfunction(work):
        raise ArgumentTypeError(
            f"A call of {brief(work)} would not run its body. Await it, or loop over it, in a "
            "block that starts: with wb.timeline() as t"
        )
    with _recorded(get_device(), lines, ops) as result:
        work()
    return result


@contextmanager
def _recorded(device: Device, lines: bool, ops: bool) -> Iterator[Timeline]:
    # The block itself may capture, so this is only a check.
    with capture_rules.outside_captures("wb.timeline"), _lock:
        if _recording:
            raise DeviceError("wb.timeline is recording already. Only one can at a time.")
        _recording.add(device.name)
    result, ops = Timeline.unfinished(), ops and not device.emulated and "torch" in sys.modules
    assert device.tracer

    def around() -> AbstractContextManager[None]:
        return torch_internals.in_a_timeline(ops, exclusive=not device.emulated)

    try:
        with device.tracer.recording(lines, around) as recording:
            yield result
    finally:
        _recording.clear()
    result.finish(timeline_from(recording, _origin(device, lines, ops)))
    live_objects.note(result)


def _origin(device: Device, lines: bool, ops: bool) -> TimelineOrigin:
    extras = " and ".join(name for name, on in (("lines", lines), ("ops", ops)) if on)
    method = "the host's clock" if device.emulated else "CUPTI's activity records"
    method += f", with {extras}" if extras else ""
    warnings = (OPS_COST_TIME,) if ops else ()
    return TimelineOrigin(device.description, device.arch, device.emulated, method, warnings)


def timeline_from(recording: RecordedEvents, origin: TimelineOrigin) -> Timeline:
    if len(recording.events.rows) > MAX_EVENTS:
        raise DeviceError(f"There were more than the limit of {MAX_EVENTS:,} events.")
    events = _with_code(with_ops_from_ranges(recording.events))
    if OPS_COST_TIME in origin.warnings and EventKind.OP not in events.rows["kind"]:
        origin = origin._replace(warnings=(_NO_OPS,))
    return timeline_of(events, recording.duration, origin)


def _with_code(events: Events) -> Events:
    """Add the text of each line, and give a notebook's cells their own names."""
    rows, texts = events.rows, Texts(events.texts)

    def code(place: int) -> str:
        file, line = divmod(place, 1 << 32)
        return shortened(linecache.getline(events.texts[file], line).strip(), 200) if line else ""

    rows["code"] = texts.numbers(rows["file"].astype(np.int64) << 32 | rows["line"], code)
    rows["file"] = texts.numbers(rows["file"], lambda file: cell_name(events.texts[file]))
    return Events(rows, texts.as_list())
