"""Weak references to the results made in this process, for `wb.show()` to list."""

from __future__ import annotations

import itertools
import weakref
from functools import partial
from typing import Any, NamedTuple, TypeVar

from workbench.support.notebook import CellRun, running_cell

T = TypeVar("T")


class LiveObject(NamedTuple):
    """It is `superseded` if a later run of the cell that made it has made another result."""

    subject: object
    superseded: bool


_alive: dict[int, tuple[weakref.ref[Any], CellRun | None]] = {}
_numbers = itertools.count()


def note(made: T) -> T:
    """Remember an object without keeping it alive, and return it."""
    number = next(_numbers)
    _alive[number] = weakref.ref(made, partial(_alive.pop, number)), running_cell()
    return made


def alive() -> list[LiveObject]:
    """Return the noted objects that still exist, oldest first."""
    noted = [(reference(), origin) for reference, origin in _alive.copy().values()]
    latest = {origin.cell: origin for _, origin in noted if origin}
    return [
        LiveObject(subject, bool(origin and latest[origin.cell] != origin))
        for subject, origin in noted
        if subject is not None
    ]
