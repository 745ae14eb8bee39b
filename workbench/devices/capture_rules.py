"""The captures under way in this process, and what each mode forbids meanwhile.

Both devices go through these rules, so that they give the same errors.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.errors import CaptureError
from workbench.interop.fork_safety import in_each_child, new_lock
from workbench.model.launch.capture_mode import CaptureMode


@dataclass(eq=False)
class CaptureStatus:
    """One capture. `failure` is the first thing that invalidated it."""

    device: str
    mode: CaptureMode
    thread: threading.Thread = field(default_factory=threading.current_thread)
    failure: str | None = None


_active: list[CaptureStatus] = []
_tool_running = new_lock()
_deferred: deque[Callable[[], object]] = deque()


def _forget_other_threads() -> None:
    _active[:] = [status for status in _active if status.thread is threading.current_thread()]


in_each_child(_forget_other_threads)


def begin(device: str, mode: CaptureMode) -> CaptureStatus:
    status = CaptureStatus(device, mode)
    with _tool_running:
        _active.append(status)
    return status


def end(status: CaptureStatus) -> None:
    _active.remove(status)
    _release_deferred()


def release_when_safe(release: Callable[[], object]) -> None:
    """Free a device resource now or, since freeing can break a capture, once none is under way."""
    _deferred.append(release)
    _release_deferred()


def _release_deferred() -> None:
    while not _active:
        try:
            release = _deferred.popleft()
        except IndexError:
            return
        release()


@contextmanager
def outside_captures(what: str) -> Iterator[None]:
    """Guard a tool of ours that waits for a device, so that it never breaks a capture.

    It is refused during one, and another thread's capture does not begin until it is done.
    """
    with _tool_running:
        if _active:
            raise CaptureError(
                f"{what} has to wait for the device, which is not allowed during a capture. "
                "The capture is unharmed: end it first."
            )
        yield


def before_synchronize(device: str, what: str) -> None:
    _invalidate(
        [status for status in _active if status.device == device],
        f"{what} is not allowed during a capture in any mode, because captured work has not run. "
        "Do it before the capture, or after graph.launch().",
    )


def before_allocation(device: str) -> None:
    for status in list(_active):
        own = status.thread is threading.current_thread()
        forbidden = status.mode is CaptureMode.GLOBAL or (
            own and status.mode is CaptureMode.THREAD_LOCAL
        )
        if status.device == device and forbidden:
            _invalidate(
                [status],
                f"device.allocate (cudaMalloc) in {'the capturing' if own else 'another'} thread "
                f"is not allowed during a {status.mode.name} capture. "
                "Allocate first, or capture with mode=wb.CaptureMode.RELAXED.",
            )


def _invalidate(victims: list[CaptureStatus], reason: str) -> None:
    for status in victims:
        status.failure = status.failure or reason
    if victims:
        raise CaptureError(f"{reason} The capture is now invalid.")
