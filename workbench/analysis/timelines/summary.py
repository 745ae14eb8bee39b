"""Makes a `Timeline` of events. All that grows with their number is worked out here, once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from workbench.analysis.timelines import idle
from workbench.analysis.timelines.attribution import attribute, by_track, depths
from workbench.model.results.events import EventKind, Events
from workbench.model.results.timeline import (
    GROUPINGS,
    Group,
    Idle,
    Place,
    Timeline,
    TimelineOrigin,
    Track,
    idle_by_cause,
)
from workbench.support.text import count, duration

_NOTABLY_IDLE, _SHORT_SECONDS, _RANGE_DEPTHS = 0.2, 50e-6, 3
_IDLE_BECAUSE = {
    idle.WAITING: "because the host waits for it, and has queued nothing more",
    idle.COPYING: "waiting for copies to or from the host",
    idle.ALLOCATING: "while memory is allocated or freed",
    idle.LOADING: "while CUDA starts or loads code, as on a first call",
    idle.HOST_CODE: "while the host runs other code",
}


def timeline_of(events: Events, nanoseconds: int, origin: TimelineOrigin) -> Timeline:
    rows = events.rows[np.lexsort((-events.rows["end"], events.rows["start"]))]
    attribute(rows)
    events, seconds = Events(rows, events.texts), 1e-9 * nanoseconds
    busy, stretches = idle.busy_and_idle(events, nanoseconds)
    groups = {grouping: _groups(events, grouping) for grouping in GROUPINGS}
    # The host does the CPU device's work, so it cannot be what that waits for.
    stretches = () if origin.emulated else stretches
    return Timeline(
        **origin._asdict(),
        events=events,
        duration=seconds,
        busy=busy,
        idle_stretches=stretches,
        groups=groups,
        tracks=(*_host_tracks(rows), *_streams(rows)),
        verdict=_verdict(groups, seconds, busy, stretches, origin.emulated),
    )


def _groups(events: Events, grouping: str) -> tuple[Group, ...]:
    (rows, texts), (kinds, one, other) = events, GROUPINGS[grouping]
    own = np.flatnonzero(np.isin(rows["kind"], kinds))
    if not rows[one][own].any():
        return ()
    keys = rows[one][own].astype(np.int64) << 32 | rows[other][own]
    _, firsts, members, calls = np.unique(keys, True, True, True)
    totals = np.bincount(members, rows["end"][own] - rows["start"][own])
    sizes, whole, found = np.bincount(members, rows["bytes"][own]), totals.sum() or 1, []
    for n in np.lexsort((firsts, -totals)).tolist():
        row = rows[first := int(own[firsts[n]])]
        if grouping == "lines":
            name, detail = Place.of(row, texts).short, texts[row["code"]]
        else:
            name, detail = texts[row[one]], texts[row[other]]
        total = float(totals[n])
        figures = int(calls[n]), 1e-9 * total, float(total / whole), int(sizes[n])
        found.append(Group(name, detail, *figures, first))
    return tuple(found)


def _host_tracks(rows: np.ndarray) -> Iterator[Track]:
    """Threads are numbered in the order of their first event. Only the outermost ops are drawn."""
    ranges, ops, calls = (
        dict(by_track(rows, kind)) for kind in (EventKind.RANGE, EventKind.OP, EventKind.CALL)
    )
    firsts = sorted(
        (own[0], thread) for each in (ranges, ops, calls) for thread, own in each.items()
    )
    threads = dict.fromkeys(thread for _, thread in firsts)
    for number, thread in enumerate(threads, start=1):
        name = f"thread {number}" if len(threads) > 1 else "host"
        for kind, own, levels in ((EventKind.RANGE, ranges, _RANGE_DEPTHS), (EventKind.OP, ops, 1)):
            if thread in own:
                depth = depths(rows, own[thread])
                for level in range(min(levels, depth.max() + 1)):
                    label = "" if level else f"{name}, {kind.name.lower()}s"
                    yield Track.of(label, kind, rows, own[thread][depth == level])
        if thread in calls:
            yield Track.of(f"{name}, CUDA", EventKind.CALL, rows, calls[thread])


def _streams(rows: np.ndarray) -> Iterator[Track]:
    work = np.flatnonzero(rows["kind"] < EventKind.CALL)
    work = work[np.lexsort((rows["track"][work], rows["device"][work]))]
    devices, streams = rows["device"][work], rows["track"][work]
    starts = np.flatnonzero((np.diff(devices) != 0) | (np.diff(streams) != 0)) + 1
    for own in np.split(work, starts) if len(work) else ():
        device = f"GPU {rows['device'][own[0]]}, " if devices[0] != devices[-1] else ""
        yield Track.of(f"{device}stream {rows['track'][own[0]]}", EventKind.KERNEL, rows, own)


def _verdict(
    groups: dict[str, tuple[Group, ...]],
    seconds: float,
    busy: float,
    stretches: tuple[Idle, ...],
    emulated: bool,
) -> str:
    kernels, whole = groups["kernels"], duration(seconds)
    if not (kernels or groups["copies"]):
        return f"No work on the {'CPU device' if emulated else 'GPU'} was recorded in {whole}."
    most = "no kernel ran"
    if kernels:
        most = f"{kernels[0].name} takes {kernels[0].share:.0%} of the kernels' time"
    if emulated:
        return f"Emulated: the CPU device works for {duration(busy)} of {whole}, and {most}."
    if busy >= (1 - _NOTABLY_IDLE) * seconds:
        return f"The GPU is busy for {busy / (seconds or 1):.0%} of {whole}, and {most}."
    part = "over 99%" if 0 < busy < 0.005 * seconds else f"{1 - busy / seconds:.0%}"
    start = f"The GPU is idle for {part} of {whole}"
    cause, time = next(iter(idle_by_cause(stretches).items()))
    share = "mostly" if time > (seconds - busy) / 2 else "above all"
    if cause == idle.LAUNCHING:
        launches = sum(each.calls for each in kernels)
        kind = "short kernel" if busy < _SHORT_SECONDS * launches else "kernel"
        what = count(launches, kind) if launches else "its copies and fills"
        return f"{start}, {share} waiting for the host to launch {what}."
    place = next(each.place.short for each in stretches if each.cause == cause)
    where = f", {'before' if cause == idle.HOST_CODE else 'at'} {place}" if place else ""
    return f"{start}, {share} {_IDLE_BECAUSE[cause]}{where}."
