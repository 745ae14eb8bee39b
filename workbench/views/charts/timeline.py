"""A timeline's charts. Drawing one costs the same for any number of events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.results.events import EventKind
from workbench.model.results.timeline import Timeline, Track
from workbench.model.results.timeline_comparison import TimelineComparison
from workbench.support.text import duration, shortened, time_unit
from workbench.views.charts.chart import Axis, Box, Chart, Hit, Label, Mark, categories, linear

# Nanoseconds from the start of a timeline.
Span = tuple[int, int]

_TONES = {
    EventKind.KERNEL: "blue",
    EventKind.COPY: "amber",
    EventKind.FILL: "green",
    EventKind.CALL: "grey",
    EventKind.RANGE: "sand",
    EventKind.OP: "sky",
}
_MARKED = "pink"
# A track with more events in view than this is drawn as that many columns, shaded by busy time.
_MOST_BOXES, _SHADES, _MOST_LANES, _BARS = 300, 8, 24, 12
_TRACK_PIXELS, _HALF, _CHARS_ACROSS = 19, 0.42, 100


def drawn_tracks(timeline: Timeline) -> list[Track]:
    """Return them all or, of too many, the streams and then the threads that are the busiest."""
    ranked = sorted(
        timeline.tracks, key=lambda each: (each.kind != EventKind.KERNEL, -each.covered[-1])
    )
    kept = set(map(id, ranked[:_MOST_LANES]))
    return [each for each in timeline.tracks if id(each) in kept]


def events(
    timeline: Timeline, span: Span | None = None, marked: Mapping[int, Track] | None = None
) -> Chart:
    """`marked` has events to draw in another colour, by their track's place in `drawn_tracks`."""
    if not (tracks := drawn_tracks(timeline)):
        raise ArgumentValueError("Nothing was recorded, so there is nothing to draw.")
    span = span or (0, max(timeline.nanoseconds, 1))
    names = categories("", [each.label for each in tracks], downward=True)
    title = "Emulated work" if timeline.emulated else "Host and GPU"
    chart = Chart(title, _time_axis(span), names, _TRACK_PIXELS * len(tracks), selectable=True)
    for y, track in enumerate(tracks):
        chart.marks += _track_marks(timeline, track, span, y, None)
        if marked and y in marked:
            chart.marks += _track_marks(timeline, marked[y], span, y, _MARKED)
    tones = {mark.tone for mark in chart.marks if isinstance(mark, Box)}
    keys = [
        (kind.name.lower(), _TONES[kind])
        for kind in (EventKind.KERNEL, EventKind.COPY, EventKind.FILL)
    ]
    chart.legend = [key for key in [*keys, ("picked", _MARKED)] if key[1] in tones]
    if left_out := len(timeline.tracks) - len(tracks):
        chart.caption = f"The {left_out:,} least busy rows are left out."
    return chart


def _time_axis(span: Span) -> Axis:
    """Far into a recording, the ticks of a short span count from its start."""
    low, high = 1e-9 * span[0], 1e-9 * span[1]
    offset = low if high > 1000 * (high - low) else 0
    unit, length = time_unit(high - offset)
    ticks = linear("", low - offset, high - offset, f" {unit}", length).ticks
    inside = [(offset + value, text) for value, text in ticks if low <= offset + value <= high]
    return Axis(low, high, f"from {offset:.9f} s" if offset else "", inside, ruled=True)


def _track_marks(
    timeline: Timeline, track: Track, span: Span, y: int, tone: str | None
) -> Iterator[Mark]:
    if len(seen := track.within(*span)) > _MOST_BOXES:
        yield from _columns(track, span, y, tone or _TONES[track.kind])
        return
    (rows, texts), (low, high) = timeline.events, span
    least, chosen = (high - low) / 1000, rows[seen]
    columns = (chosen[field].tolist() for field in ("kind", "name", "start", "end"))
    for position, kind, name, start, end in zip(seen.tolist(), *columns, strict=True):
        if end < low:
            continue
        left = min(max(start, low), high - least)
        x0, x1 = 1e-9 * left, 1e-9 * max(min(end, high), left + least)
        hit = Hit(f"{shortened(texts[name], 100)}, {duration(1e-9 * (end - start))}", position)
        yield Box(x0, y - _HALF, x1, y + _HALF, tone or _TONES[kind], hit=hit)
        if (room := int(_CHARS_ACROSS * (x1 - x0) / (1e-9 * (high - low))) - 1) >= 5:
            ink = (
                "ink" if kind == EventKind.OP else "paper" if kind == EventKind.KERNEL else "black"
            )
            yield Label(x0, y, shortened(texts[name], room), tone=ink, dx=3)


def _columns(track: Track, span: Span, y: int, tone: str) -> Iterator[Box]:
    edges = np.linspace(*span, _MOST_BOXES + 1)
    busy = np.diff(track.covered_until(edges)) / np.diff(edges)
    first = 0
    for shade, alike in groupby(np.ceil(_SHADES * busy - 1e-6).astype(int).tolist()):
        last = first + len(list(alike))
        if shade > 0:
            x0, x1 = 1e-9 * float(edges[first]), 1e-9 * float(edges[last])
            yield Box(x0, y - _HALF, x1, y + _HALF, tone, 0.2 + 0.8 * shade / _SHADES)
        first = last


def _bars(title: str, bars: Sequence[tuple[str, float, str]], emulated: bool) -> Chart:
    """Each bar has a name, seconds and a tone."""
    times = [0, *(time for _, time, _ in bars)]
    unit, length = time_unit(max(map(abs, times)))
    across = linear("emulated time" if emulated else "", min(times), max(times), f" {unit}", length)
    names = categories("", [shortened(name, 44) for name, _, _ in bars], downward=True)
    chart = Chart(title, across, names, _TRACK_PIXELS * len(bars))
    for y, (name, time, tone) in enumerate(bars):
        hit = Hit(f"{shortened(name, 100)}, {duration(abs(time))}")
        chart.marks.append(Box(0, y - 0.35, time, y + 0.35, tone, hit=hit))
    return chart


def kernels(timeline: Timeline) -> Chart:
    if not (groups := timeline.groups["kernels"][:_BARS]):
        raise ArgumentValueError("No kernel ran.")
    bars = [(each.name, each.total, "blue") for each in groups]
    return _bars("The kernels with the most time", bars, timeline.emulated)


def idle(timeline: Timeline) -> Chart:
    if timeline.emulated:
        raise ArgumentValueError("The CPU device's idle time says nothing about a GPU.")
    bars = [(cause, time, "amber") for cause, time in timeline.idle.items()]
    return _bars("Busy and idle time", [("busy", timeline.busy, "blue"), *bars], emulated=False)


def changes(comparison: TimelineComparison) -> Chart:
    if not (changed := [each for each in comparison.changes[:_BARS] if each.change != "same"]):
        raise ArgumentValueError("No kernel changed.")
    bars = [(c.name, c.difference, "red" if c.difference > 0 else "green") for c in changed]
    first, second = comparison.names
    return _bars(f"Time in {second}, less that in {first}", bars, comparison.a.emulated)
