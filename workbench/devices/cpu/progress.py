"""Tells a caller how far a launch has come, every few milliseconds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# It takes the number of blocks that have started, and that of all.
Listener = Callable[[int, int], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(callback: Listener) -> Iterator[None]:
    """Report on this thread's launches."""
    token = listener.set(callback)
    try:
        yield
    finally:
        listener.reset(token)
