"""A timeline as one JSON document, with its events in packed columns. docs/formats.md has it."""

from __future__ import annotations

import base64
import json
import zlib
from typing import BinaryIO

import numpy as np

from workbench.analysis.timelines.summary import timeline_of
from workbench.formats import registry
from workbench.formats.versions import VersionedFormat
from workbench.model import live_objects
from workbench.model.results import diagnostics
from workbench.model.results.events import (
    EVENT,
    LONGEST,
    MAX_EVENTS,
    TEXT_FIELDS,
    EventKind,
    Events,
)
from workbench.model.results.timeline import Timeline, TimelineOrigin
from workbench.support.json_fields import Record, field

FORMAT = VersionedFormat("kernel-workbench-timeline", "a timeline", current=1)


def origin_record(timeline: Timeline) -> Record:
    warnings = diagnostics.to_pairs(timeline.warnings)
    return timeline.origin._asdict() | {"warnings": warnings, "duration": timeline.nanoseconds}


def read_origin(record: Record) -> tuple[int, TimelineOrigin]:
    """Return the duration in nanoseconds, and the rest of what `origin_record` wrote."""
    device, arch, method = (field(record, each, str) for each in ("device_name", "arch", "method"))
    warnings = diagnostics.from_pairs(field(record, "warnings", list))
    if (duration := field(record, "duration", int)) > LONGEST:
        raise ValueError("it lasts for years")
    return duration, TimelineOrigin(device, arch, field(record, "emulated", bool), method, warnings)


def _write(timeline: Timeline, file: BinaryIO) -> None:
    rows, texts = timeline.events
    columns = {
        name: base64.b64encode(zlib.compress(rows[name].tobytes(), 1)).decode()
        for name in EVENT.names or ()
    }
    events = {"events": len(rows), "texts": texts, "columns": columns}
    file.write(json.dumps(FORMAT.header() | origin_record(timeline) | events).encode() + b"\n")


registry.register_writer(
    registry.Writer(registry.NATIVE, "a timeline", Timeline, _write, also_suits=(".wbt",))
)


@registry.reader_of(FORMAT)
def _read(document: Record, name: str) -> Timeline:
    with FORMAT.reading(name):
        duration, origin = read_origin(document)
        events = _events(document, duration)
    return live_objects.note(timeline_of(events, duration, origin))


def _events(document: Record, duration: int) -> Events:
    texts, columns = field(document, "texts", list), field(document, "columns", dict)
    if (total := field(document, "events", int)) > MAX_EVENTS:
        raise ValueError(f"it has more than the limit of {MAX_EVENTS:,} events")
    if texts[:1] != [""] or not all(isinstance(each, str) for each in texts):
        raise ValueError("'texts' must be a list of texts, of which the first is empty")
    rows = np.zeros(total, EVENT)
    for name in EVENT.names or ():
        column, unpacker = rows[name], zlib.decompressobj()
        data = unpacker.decompress(base64.b64decode(field(columns, name, str)), column.nbytes + 1)
        if len(data) != column.nbytes or not unpacker.eof:
            raise ValueError(f"the column '{name}' does not have {total:,} values")
        column[...] = np.frombuffer(data, column.dtype).reshape(column.shape)
    if any((rows[name] >= len(texts)).any() for name in TEXT_FIELDS):
        raise ValueError("an event refers to a text that it does not have")
    in_order = (rows["start"] >= 0) & (rows["start"] <= rows["end"]) & (rows["end"] <= duration)
    if not (in_order & (rows["kind"] < len(EventKind))).all():
        raise ValueError("an event is of no known kind, or lies outside it")
    return Events(rows, texts)
