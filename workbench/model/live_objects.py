"""Weak references to the results made in this process, for `wb.show()` to list."""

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


def alive() -> list[object]:
    """Return the noted objects that still exist, oldest first."""
    found = (reference() for reference in _alive.valuerefs())
    return [each for each in found if each is not None]
