"""Keeps a forked child from waiting for its parent's other threads, which it does not have."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

_locks: weakref.WeakKeyDictionary[Any, Callable[[], object] | None] = weakref.WeakKeyDictionary()


def new_lock(recover: Callable[[], object] | None = None) -> threading.RLock:  # noqa: TID251
    """Return a reentrant lock that a forked child finds free, unless the child itself holds it.

    If another thread held it, the child first calls `recover`, to undo what that thread had begun.
    """
    lock = threading.RLock()  # noqa: TID251
    _locks[lock] = recover
    return lock


def in_each_child(action: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)


def _property_locks() -> Iterator[Any]:
    """Up to Python 3.11, a `cached_property` holds a lock while it works out any value."""
    for name, module in list(sys.modules.items()):
        if name.startswith("workbench.") and module:
            for kind in (each for each in vars(module).values() if isinstance(each, type)):
                for member in vars(kind).values():
                    if isinstance(member, functools.cached_property) and hasattr(member, "lock"):
                        yield member.lock


def _free_locks() -> None:
    for lock, recover in [*_locks.items(), *dict.fromkeys(_property_locks()).items()]:
        if lock.acquire(blocking=False):
            lock.release()
            continue
        # The standard library does this for its own locks.
        lock._at_fork_reinit()
        if recover:
            recover()


in_each_child(_free_locks)
