"""Who has to hear of a launch: open recorders, and captures under way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.graph import Stream
from workbench.errors import CaptureError
from workbench.model.launch.buffer import Buffer

if TYPE_CHECKING:
    from workbench.runtime.launch.state import LaunchState


class Recorder(Protocol):
    def add(self, state: LaunchState) -> None: ...

    def add_missed(self, name: str, reason: str) -> None: ...


class Capture(Protocol):
    device: Device
    thread: threading.Thread

    @property
    def stream(self) -> Stream: ...

    def includes(self, stream: Stream) -> bool: ...

    def add_launch(self, state: LaunchState, stream: Stream) -> None: ...

    def add_work(
        self, kind: str, work: Callable[[], None], buffers: tuple[Buffer, ...], stream: Stream
    ) -> None: ...


recorders: list[Recorder] = []
captures: list[Capture] = []
# Both kinds. Every launch tests this list, so it is changed in place and never rebound.
active: list[Recorder | Capture] = []

_muted: ContextVar[bool] = ContextVar("muted", default=False)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Keep this thread's launches out of the logs."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def listening() -> tuple[Recorder, ...]:
    return () if _muted.get() else tuple(recorders)


def note(state: LaunchState) -> None:
    for recorder in listening():
        recorder.add(state)


def own_capture() -> Capture | None:
    thread = threading.current_thread()
    for capture in tuple(captures):
        if capture.thread is thread:
            return capture
    return None


def route(what: str, device: Device, stream: Stream | None) -> tuple[Capture, Stream] | None:
    """Return the capture that takes this work and the stream it goes on, or None to run it."""
    own = own_capture() if captures else None
    if own and own.device is not device:
        raise CaptureError(
            f"{what} is for {device.name}, but this thread is capturing on {own.device.name}."
        )
    if stream is None:
        return (own, own.stream) if own else None
    for capture in tuple(captures):
        if capture.device is device and capture.includes(stream):
            return capture, stream
    if own:
        raise CaptureError(
            f"{what} names a stream that is not being captured, so it would run now and be "
            "missing from the graph. Leave out stream=, or capture that stream."
        )
    return None
