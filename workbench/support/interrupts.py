"""Ctrl-C for work in another thread, which a signal cannot reach."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The longest that a wait may last without a `check`, in seconds.
POLL = 0.05

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    token = _stop.set(event)
    try:
        yield
    finally:
        _stop.reset(token)


def check() -> None:
    """Raise `KeyboardInterrupt` if this thread's work has been told to stop."""
    if (event := _stop.get()) and event.is_set():
        raise KeyboardInterrupt
