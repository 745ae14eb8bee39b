"""Tells a caller how far a launch has come, every few milliseconds."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from workbench.support.context_variables import set_to

# It takes the number of blocks that have started, and that of all.
Listener = Callable[[int, int], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def reported_to(callback: Listener) -> AbstractContextManager[None]:
    """Report on this thread's launches."""
    return set_to(listener, callback)
