"""Finds the op and the line behind each call of CUDA, and behind the work that it queued."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from workbench.model.results.events import EventKind, positions_in

_NO_SHAPE = re.compile(r"(, \[\])+$|^\[\]$")


def shapes_text(sizes: str) -> str:
    """Take PyTorch's list of shapes, and drop the last arguments, which are not tensors."""
    return _NO_SHAPE.sub("", sizes[1:-1])


def by_track(rows: np.ndarray, kind: EventKind) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each thread, with the positions of its events of a kind."""
    own = np.flatnonzero(rows["kind"] == kind)
    own = own[np.argsort(rows["track"][own], kind="stable")]
    tracks, firsts = np.unique(rows["track"][own], return_index=True)
    yield from zip(tracks.tolist(), np.split(own, firsts[1:]), strict=False)


def depths(rows: np.ndarray, nested: np.ndarray) -> np.ndarray:
    """Return how many of one thread's events lie around each of them. They are in order."""
    ended = np.searchsorted(np.sort(rows["end"][nested]), rows["start"][nested], "right")
    return np.asarray(np.arange(len(nested)) - ended).clip(min=0)


def attribute(rows: np.ndarray) -> None:
    """Fill in the rows, which are in order of start, with the longer first. What is known stays."""
    calls_of = dict(by_track(rows, EventKind.CALL))
    for thread, ops in by_track(rows, EventKind.OP):
        if thread in calls_of:
            _give_ops(rows, calls_of[thread], ops)
    calls, work = (
        np.flatnonzero(rows["kind"] == EventKind.CALL),
        np.flatnonzero(rows["kind"] < EventKind.CALL),
    )
    found = positions_in(rows["correlation"][calls], rows["correlation"][work])
    known = (found >= 0) & (rows["correlation"][work] > 0)
    work, callers = work[known], calls[found[known]]
    for field in ("op", "shapes", "file", "line", "code"):
        rows[field][work] = np.where(rows[field][work], rows[field][work], rows[field][callers])


def _give_ops(rows: np.ndarray, calls: np.ndarray, ops: np.ndarray) -> None:
    """The ops at one depth do not overlap. Deeper ones come later, so the innermost stays."""
    levels, starts = depths(rows, ops), rows["start"][calls]
    ops = ops[np.argsort(levels, kind="stable")]
    for level in np.split(ops, np.flatnonzero(np.diff(np.sort(levels))) + 1):
        before = np.searchsorted(rows["start"][level], starts, "right") - 1
        inside = (before >= 0) & (rows["end"][level[before]] > starts)
        around = level[before[inside]]
        rows["op"][calls[inside]] = rows["name"][around]
        rows["shapes"][calls[inside]] = rows["shapes"][around]
