"""A trace as a device gives it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

ACCESSES = ("read", "write", "atomic")

# `run` counts the clusters that ran, and `thread` the threads of one. Threads of a warp with one
# `context` act together. `memory` is -1 for a step, which says that a part of a line was reached.
# Its `offset` tells the parts apart. A write that `copies` is a cp.async of the read before it.
EVENT = np.dtype(
    [
        ("context", "u8"),
        ("offset", "i8"),
        ("size", "u4"),
        ("site", "u4"),
        ("run", "u4"),
        ("thread", "u2"),
        ("memory", "i2"),
        ("access", "u1"),
        ("alignment", "u1"),
        ("copies", "?"),
        ("bypasses_l1", "?"),
    ]
)


class TracedMemory(NamedTuple):
    """An argument's array or a variable. It starts `skew` bytes past a multiple of 256."""

    name: str
    space: str
    itemsize: int
    shape: tuple[int, ...]
    skew: int = 0


class Site(NamedTuple):
    """A line of code. For one in a header, `called_from` is the source's line that led there."""

    file: str
    line: int
    called_from: int | None


class Recorded(NamedTuple):
    """The raw events of a trace. An event's `site` indexes `sites`."""

    events: np.ndarray[Any, Any]
    memories: list[TracedMemory]
    sites: list[Site]
    warnings: list[str]
