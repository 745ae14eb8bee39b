"""A table or a sweep, with the GPU and the code that made it. docs/formats.md has the fields."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats import registry, unpacking
from workbench.formats.options import LoadOptions
from workbench.formats.paths import accessing, regular_path
from workbench.formats.sweep import sweep_file
from workbench.formats.versions import VersionedFormat
from workbench.model.results.sweep import Sweep
from workbench.support.decoding import decoded
from workbench.support.json_fields import Record, field

FORMAT = VersionedFormat("kernel-workbench-measurement", "a measurement", current=1)
_LABELS = ("device", "date", "code")


class Measurement(NamedTuple):
    """A `result`, which is a DataFrame or a `Sweep`, with where, when and how it was measured."""

    device: str
    date: str
    code: str
    result: Any


def _table(frame: Any) -> Record:
    if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
        raise TypeError("it has several levels of labels")
    cells = frame.astype(object).where(frame.notna(), None).to_dict("split")
    return {"names": [frame.index.name, frame.columns.name], **cells}


def save(measurement: Measurement, path: Path) -> None:
    result = measurement.result
    record = FORMAT.header() | dict(zip(_LABELS, measurement, strict=False))
    try:
        if isinstance(result, Sweep):
            record["sweep"] = sweep_file.dumps(result).decode().splitlines()
        else:
            record["table"] = _table(result)
        text = json.dumps(record, indent=1, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ArgumentValueError(
            f"Cannot save '{path}', which takes a table of finite numbers and text: {error}."
        ) from None
    with accessing("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n", encoding="utf-8")


def _result(record: Record, name: str) -> Any:
    """Return the sweep, or the DataFrame with the GPU and the day in its `attrs`."""
    if "sweep" in record:
        return sweep_file.parse("\n".join(field(record, "sweep", list)).encode(), name)
    import pandas as pd

    table = field(record, "table", dict)
    data, index, columns, names = (
        field(table, key, list) for key in ("data", "index", "columns", "names")
    )
    if any(type(row) is not list or len(row) != len(columns) for row in data):
        raise ValueError("a row does not have a cell for each column")
    frame = pd.DataFrame(data, index, columns).rename_axis(index=names[0], columns=names[1])
    frame.attrs.update(device=record["device"], date=record["date"])
    return frame


def load(path: Path) -> Measurement:
    with accessing("read", path):
        text = decoded(unpacking.contents(regular_path(path)))
    with _parsing(str(path)):
        return _measurement(json.loads(text), str(path))


@registry.json_readers.register(priority=1)
def _read(document: Record, name: str, options: LoadOptions) -> Any:
    if not FORMAT.matches(document):
        return None
    with _parsing(name):
        result = _measurement(document, name).result
    if isinstance(result, Sweep):
        options.allow(name, "one of our own sweeps")
    return result


def _measurement(record: Record, name: str) -> Measurement:
    if not FORMAT.matches(record):
        raise ValueError("it is of another format")
    FORMAT.require_readable(record, name)
    # This raises for NaN and infinity, which Python's parser takes.
    json.dumps(record, allow_nan=False)
    device, date, code = (field(record, key, str) for key in _LABELS)
    return Measurement(device, date, code, _result(record, name))


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"Cannot read '{name}' as a measurement: {error}.") from None
