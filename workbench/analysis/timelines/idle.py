"""Splits the time in which the GPU computes nothing by its cause.

Time is cut into pieces at both ends of every event, and each idle piece goes to the first cause
that fits. A synchronization costs what the host would have queued meanwhile: the idle time that
follows it, up to the time that it waited.
"""

from __future__ import annotations

import re

import numpy as np

from workbench.model.results.events import EventKind, Events, positions_in
from workbench.model.results.timeline import Idle, Place

LAUNCHING, WAITING, COPYING = "launch overhead", "synchronization", "copies"
ALLOCATING, LOADING, HOST_CODE = "allocation", "loading code", "host code"

# A copy of this little to the host is made to read a value, as by .item().
_A_VALUE_BYTES = 1024
# A call of CUDA, or a pause between two, of this many nanoseconds is more than a launch takes.
_LONG = 1_000_000
_QUEUES_WORK, _WAITS = "Launch|Memcpy|Memset", "Synchronize"
_ALLOCATES = "[Aa]lloc|Free|Register|Mem(Create|Map|Unmap|Release)"


class _Pieces:
    """The pieces of a timeline. `left` is the time in each that has no cause yet."""

    def __init__(self, events: Events, duration: int) -> None:
        self.events, rows = events, events.rows
        timed = rows["kind"] <= EventKind.CALL
        ends = np.concatenate([[0, duration], rows["start"][timed], rows["end"][timed]])
        ends = np.sort(ends.clip(0, duration))
        self.edges = ends[np.append(True, np.diff(ends) > 0)]
        self.left = np.diff(self.edges)
        self.found: list[Idle] = []

    def named(self, kind: EventKind, pattern: str) -> np.ndarray:
        """Mark the events of a kind in whose name the pattern is found."""
        rows, search = self.events.rows, re.compile(pattern).search
        fits = np.array([bool(search(text)) for text in self.events.texts])
        return np.asarray((rows["kind"] == kind) & fits[rows["name"]])

    def during(self, marked: np.ndarray) -> np.ndarray:
        """Return for each piece the row of a marked event that covers it, or -1."""
        rows, own, times = self.events.rows, np.flatnonzero(marked), self.edges[:-1]
        if not len(own):
            return np.full(len(times), -1)
        ends = rows["end"][own]
        latest = np.maximum.accumulate(ends)
        holder = np.maximum.accumulate(np.where(ends == latest, np.arange(len(own)), 0))
        begun = np.searchsorted(rows["start"][own], times, "right") - 1
        return np.where((begun >= 0) & (latest[begun] > times), own[holder[begun]], -1)

    def blame(self, cause: str, culprits: np.ndarray, most: np.ndarray | None = None) -> None:
        """Give a cause what is left of each piece that has a culprit, or at `most` that much."""
        taken = np.where(culprits >= 0, self.left if most is None else most.clip(0, self.left), 0)
        self.left = self.left - taken
        pieces, rows = np.flatnonzero(taken), self.events.rows
        places = rows["file"].astype(np.int64) << 32 | rows["line"]
        # A culprit past the last row has no line.
        keys = np.append(places, 0)[culprits[pieces]]
        order = np.lexsort((-taken[pieces], keys))
        pieces, firsts = pieces[order], np.flatnonzero(np.diff(keys[order], prepend=-1))
        for own in np.split(pieces, firsts)[1:]:
            row, start = culprits[own[0]], int(self.edges[own[0]])
            place = Place.of(rows[row], self.events.texts) if row < len(rows) else Place()
            longest = start, start + int(taken[own[0]])
            self.found.append(Idle(cause, place, 1e-9 * int(taken[own].sum()), longest))


def busy_and_idle(events: Events, duration: int) -> tuple[float, tuple[Idle, ...]]:
    """Return the seconds in which kernels, fills and copies within the GPU ran, and the rest."""
    pieces, rows = _Pieces(events, duration), events.rows
    with_host, to_host = (pieces.named(EventKind.COPY, each) for each in ("host", "to .*host"))
    busy = np.where(
        pieces.during((rows["kind"] < EventKind.CALL) & ~with_host) >= 0, pieces.left, 0
    )
    pieces.left = pieces.left - busy

    queues, waits, allocates = (
        pieces.named(EventKind.CALL, x) for x in (_QUEUES_WORK, _WAITS, _ALLOCATES)
    )
    is_long = (rows["kind"] == EventKind.CALL) & (rows["end"] - rows["start"] > _LONG)
    loads = pieces.named(EventKind.CALL, "Load|Instantiate") | (
        is_long & ~pieces.named(EventKind.CALL, f"{_WAITS}|Memcpy|GraphLaunch")
    )
    # A thread that only waits or polls holds nothing up while another goes on queueing.
    queued = rows["start"][queues]
    is_alone = np.searchsorted(queued, rows["start"], "right") >= np.searchsorted(
        queued, rows["end"]
    )
    waits = (waits | _callers(rows, to_host, if_blocked=True)) & is_alone
    reads_a_value = to_host & (rows["bytes"] > 0) & (rows["bytes"] <= _A_VALUE_BYTES)
    transfers = with_host & ~reads_a_value

    pieces.blame(COPYING, pieces.during(transfers | _callers(rows, transfers)))
    pieces.blame(ALLOCATING, pieces.during(allocates))
    pieces.blame(LOADING, pieces.during(loads))
    pieces.blame(WAITING, pieces.during(waits | reads_a_value | _callers(rows, reads_a_value)))
    _blame_lost_lead(pieces, np.flatnonzero(waits), busy)
    _blame_the_rest(pieces, queues | waits | allocates | loads)
    return 1e-9 * int(busy.sum()), _merged(pieces.found)


def _blame_the_rest(pieces: _Pieces, is_call: np.ndarray) -> None:
    rows, calls, in_call = pieces.events.rows, np.flatnonzero(is_call), pieces.during(is_call)
    following = np.append(calls, len(rows))[np.searchsorted(rows["start"][calls], pieces.edges[1:])]
    # The pieces of one pause have the same call after them.
    pauses = np.bincount(following, np.diff(pieces.edges) * (in_call < 0))
    pieces.blame(HOST_CODE, np.where((in_call < 0) & (pauses[following] > _LONG), following, -1))
    pieces.blame(LAUNCHING, np.where(in_call >= 0, in_call, following))


def _callers(rows: np.ndarray, work: np.ndarray, if_blocked: bool = False) -> np.ndarray:
    """Mark the calls that queued the marked work, or only those that returned after it."""
    found = positions_in(rows["correlation"][work], rows["correlation"])
    marked = (found >= 0) & (rows["kind"] == EventKind.CALL) & (rows["correlation"] > 0)
    if if_blocked:
        marked &= np.append(rows["end"][work], 0)[found] <= rows["end"]
    return np.asarray(marked)


def _blame_lost_lead(pieces: _Pieces, waits: np.ndarray, busy: np.ndarray) -> None:
    rows, edges = pieces.events.rows, pieces.edges
    waits = waits[np.argsort(rows["end"][waits], kind="stable")]
    starts, ends = (
        np.searchsorted(edges, rows[field][waits].clip(0, edges[-1])) for field in ("start", "end")
    )
    busy_until, idle_until = np.append(0, np.cumsum(busy)), np.append(0, np.cumsum(pieces.left))
    waited = busy_until[ends] - busy_until[starts]
    if not waited.any():
        return
    waits, ends, waited = waits[waited > 0], ends[waited > 0], waited[waited > 0]
    last = np.searchsorted(ends, np.arange(len(busy)), "right") - 1
    since = idle_until[:-1] - idle_until[ends[last]]
    pieces.blame(WAITING, np.where(last >= 0, waits[last], -1), waited[last] - since)


def _merged(found: list[Idle]) -> tuple[Idle, ...]:
    merged: dict[tuple[str, Place], Idle] = {}
    for each in found:
        other = merged.get((each.cause, each.place), each._replace(time=0))
        longest = max(each.longest, other.longest, key=lambda span: span[1] - span[0])
        merged[each.cause, each.place] = each._replace(time=each.time + other.time, longest=longest)
    return tuple(sorted(merged.values(), key=lambda each: -each.time))
