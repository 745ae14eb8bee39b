"""A timeline as a Chrome trace, for Perfetto. Its categories are those of PyTorch's profiler."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from workbench.formats import registry
from workbench.formats.timeline_file import origin_record
from workbench.formats.versions import VersionedFormat
from workbench.model.results.events import EVENT, EventKind
from workbench.model.results.timeline import Timeline
from workbench.support.json_fields import Record

# The member "workbench" of the trace, which other tools ignore.
FORMAT = VersionedFormat("kernel-workbench-trace", "a trace", current=1)
CATEGORIES = {
    EventKind.KERNEL: "kernel",
    EventKind.COPY: "gpu_memcpy",
    EventKind.FILL: "gpu_memset",
    EventKind.CALL: "cuda_runtime",
    EventKind.RANGE: "user_annotation",
    EventKind.OP: "cpu_op",
}
# The name in an event's "args" for each of our fields. One that is zero or empty is left out.
NUMBERS = {
    "correlation": "correlation",
    "registers": "registers per thread",
    "shared_mem": "shared memory",
    "bytes": "bytes",
    "line": "line",
}
TEXTS = {"full_name": "full name", "op": "op", "shapes": "shapes", "file": "file", "code": "code"}
# A GPU's process number is its index.
_HOST, _ROWS_AT_ONCE = 1 << 16, 10_000


def _events(timeline: Timeline) -> Iterator[Record]:
    rows, texts = timeline.events
    device = "CPU device, emulated" if timeline.emulated else "GPU {}"
    processes = {n: device.format(n) for n in set(timeline.events.on_gpu()["device"].tolist())}
    for number, name in (processes | {_HOST: "host"}).items():
        yield {"ph": "M", "name": "process_name", "pid": number, "args": {"name": name}}
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        columns = {name: rows[name][first : first + _ROWS_AT_ONCE] for name in EVENT.names or ()}
        for values in zip(*(each.tolist() for each in columns.values()), strict=True):
            yield from _event_and_arrow(dict(zip(columns, values, strict=True)), texts)


def _event_and_arrow(row: dict[str, Any], texts: list[str]) -> Iterator[Record]:
    args = {name: row[field] for field, name in NUMBERS.items() if row[field]}
    args |= {name: texts[row[field]] for field, name in TEXTS.items() if row[field]}
    if row["kind"] == EventKind.KERNEL:
        args |= {"grid": row["grid"], "block": row["block"]}
    on_gpu = row["kind"] < EventKind.CALL
    where = {
        "pid": row["device"] if on_gpu else _HOST,
        "tid": row["track"],
        "ts": row["start"] / 1e3,
    }
    what = {"cat": CATEGORIES[row["kind"]], "name": texts[row["name"]]}
    yield {"ph": "X", **what, **where, "dur": (row["end"] - row["start"]) / 1e3, "args": args}
    if row["correlation"]:
        end = {"ph": "f", "bp": "e"} if on_gpu else {"ph": "s"}
        yield {**end, "cat": "ac2g", "name": "ac2g", "id": row["correlation"], **where}


def _write(timeline: Timeline, file: BinaryIO) -> None:
    header = json.dumps(FORMAT.header() | origin_record(timeline))
    file.write(f'{{"workbench": {header}, "displayTimeUnit": "ms", "traceEvents": [\n'.encode())
    for number, event in enumerate(_events(timeline)):
        file.write(b",\n" * bool(number) + json.dumps(event).encode())
    file.write(b"\n]}\n")


registry.register_writer(registry.Writer("chrome", "a Chrome trace", Timeline, _write, (".json",)))
