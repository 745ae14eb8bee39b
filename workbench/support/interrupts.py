"""Ctrl-C for work in another thread, which a signal cannot reach."""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from workbench.support.context_variables import set_to

# The longest that a wait may last without a `check`, in seconds.
POLL = 0.05

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def stopped_by(event: threading.Event) -> AbstractContextManager[None]:
    return set_to(_stop, event)


def check() -> None:
    """Raise `KeyboardInterrupt` if this thread's work has been told to stop."""
    if (event := _stop.get()) and event.is_set():
        raise KeyboardInterrupt


@contextmanager
def kept_in_callbacks() -> Iterator[None]:
    """Send an interrupt again if it strikes in a ctypes callback, from which nothing is raised."""
    before = sys.unraisablehook

    def hook(lost: sys.UnraisableHookArgs) -> None:
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.005, _thread.interrupt_main).start()
        else:
            before(lost)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = before
