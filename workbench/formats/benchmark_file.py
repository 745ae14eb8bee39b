"""A benchmark as one JSON document, and as CSV. docs/formats.md has the fields."""

from __future__ import annotations

import json
import math
from dataclasses import fields
from typing import Any, BinaryIO

from workbench.formats import registry
from workbench.formats.exporters.csv_table import write_frame
from workbench.formats.versions import VersionedFormat
from workbench.model import live_objects
from workbench.model.results import diagnostics
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.points import Point, key_of, point_label
from workbench.model.results.sweep import STATUSES
from workbench.support.json_fields import Record, field, optional

FORMAT = VersionedFormat("kernel-workbench-benchmark", "a benchmark", current=1)
STORED_FIGURES = "time", "error", "host", "elapsed", "bytes_per_second", "flops_per_second"
_TEXTS = "implementation", "status", "reason", "method"
_PEAKS = "peak_bytes_per_second", "peak_flops_per_second"


def _entry_record(entry: Entry) -> Record:
    """JSON has no NaN or infinity."""
    record = {each.name: getattr(entry, each.name) for each in fields(entry)}
    for name in STORED_FIGURES:
        record[name] = (
            "inf" if record[name] == math.inf else record[name] if record[name] >= 0 else None
        )
    return record


def _write(benchmark: Benchmark, file: BinaryIO) -> None:
    record = {each.name: getattr(benchmark, each.name) for each in fields(benchmark)}
    record["warnings"] = diagnostics.to_pairs(benchmark.warnings)
    record["entries"] = list(map(_entry_record, record.pop("entries")))
    file.write(json.dumps(FORMAT.header() | record, allow_nan=False).encode() + b"\n")


def _write_csv(benchmark: Benchmark, file: BinaryIO) -> None:
    frame = benchmark.to_frame()
    write_frame(frame.assign(ended_early=True) if benchmark.ended_early else frame, file)


registry.register_writer(
    registry.Writer(registry.NATIVE, "a benchmark", Benchmark, _write, also_suits=(".wbb", ".json"))
)
registry.register_writer(registry.Writer("csv", "CSV", Benchmark, _write_csv, (".csv",), (".txt",)))


@registry.reader_of(FORMAT)
def _read(document: Record, name: str) -> Benchmark:
    with FORMAT.reading(name):
        peaks: Any = {each: amount(document[each]) for each in _PEAKS if document.get(each)}
        benchmark = Benchmark(
            checked(list(map(_entry, field(document, "entries", list)))),
            optional(document, "reference", str),
            field(document, "device_name", str),
            field(document, "emulated", bool),
            optional(document, "cache", str),
            diagnostics.from_pairs(field(document, "warnings", list)),
            precision=field(document, "precision", str),
            ended_early=field(document, "ended_early", bool),
            margin=amount(document.get("margin")),
            **peaks,
        )
    return live_objects.note(benchmark)


def amount(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"{str(value)[:40]!r} is no number from 0 up")
    return float(value)


def point_from(record: Any) -> Point:
    values = record.values() if isinstance(record, dict) else [record]
    for each in values:
        if (
            not isinstance(each, int | float | str | None)
            or each in (math.inf, -math.inf)
            or each != each
        ):
            raise ValueError("a point has a value that is no number or text")
    return dict(record)


def _entry(record: Any) -> Entry:
    known: Any = {name: field(record, name, str) for name in _TEXTS}
    for name in STORED_FIGURES:
        if (value := record.get(name)) is not None:
            known[name] = math.inf if (name, value) == ("error", "inf") else amount(value)
    samples = tuple(map(amount, field(record, "samples", list)))
    return Entry(point_from(field(record, "point", dict)), samples=samples, **known)


def checked(entries: list[Entry]) -> tuple[Entry, ...]:
    """Raises `ValueError` unless they make one benchmark."""
    seen = set()
    for each in entries:
        if each.point.keys() != entries[0].point.keys():
            raise ValueError("its points do not have the same axes")
        if each.status not in STATUSES or (each.status == "ok" and math.isnan(each.cost)):
            raise ValueError(
                f"an entry of {each.implementation[:40]!r} has no known status or time"
            )
        if (key := (each.implementation, key_of(each.point))) in seen:
            raise ValueError(
                f"it has {each.implementation[:40]!r} twice at {point_label(each.point)}"
            )
        seen.add(key)
    return tuple(entries)
