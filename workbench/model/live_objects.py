"""The launches, logs, graphs and sweeps that are alive in this process, for `wb.show()`."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, TypeVar

T = TypeVar("T")

_alive: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def note(made: T) -> T:
    """Remember an object without keeping it alive, and return it."""
    _alive[next(_numbers)] = made
    return made


def alive(kind: type[T]) -> list[T]:
    """Return the objects of one kind, oldest first."""
    found = (reference() for reference in _alive.valuerefs())
    return [each for each in found if isinstance(each, kind)]
