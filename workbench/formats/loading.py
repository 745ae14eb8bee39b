"""`wb.load`: open a file, unpack it, and hand it to the reader that its contents call for."""

from __future__ import annotations

import gc
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.devices.interfaces.device import Device
from workbench.errors import FormatError
from workbench.formats import measurement_file, unpacking
from workbench.formats.importers import (
    columns,
    kernel_tuner,
    nsight,
    nvbench,
    nvbench_csv,
    own_table,
    t4,
    table,
    triton_cache,
)
from workbench.formats.importers.options import Found, LoadOptions, alone
from workbench.formats.importers.values import reading
from workbench.formats.launch import launch_file
from workbench.formats.measurement_file import Measurement
from workbench.formats.paths import accessing, regular_path
from workbench.formats.sweep import sweep_file
from workbench.formats.sweep.following import Growing, Stamp, stamp_of
from workbench.model import live_objects
from workbench.model.results.sweep import Sweep
from workbench.support.decoding import decoded

if TYPE_CHECKING:
    import pandas as pd

_OURS = re.compile(rf'\s*\{{[^\n]*"format"\s*:\s*"{sweep_file.FORMAT.tag}"')
_HEAD = 1 << 16
# A table's title may start with a bracket too.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{])')
_JSON_MEMBER = re.compile(r'^[ \t]*\{\s*"\w+"\s*:', re.M)


def load(
    path: str | os.PathLike[str] | pd.DataFrame,
    *,
    device: str | int | Device | None = None,
    benchmark: str | int | None = None,
    time: str | None = None,
    unit: str | None = None,
    parameters: Sequence[str] | None = None,
    decimal: str | None = None,
    status: str | None = None,
    ok: object = None,
) -> Any:
    """Read a `Sweep`, a `Launch` or a `Graph`. The format is told from the file's contents.

    A sweep may be ours, a Kernel Tuner cache, T4 results, Triton's autotune file or cache folder,
    NVBench's JSON or CSV, Nsight Systems' kernel summary, a CSV file or a DataFrame. A recorded
    measurement gives its sweep or its DataFrame. Files may be gzipped. Times are given in seconds.
    This compiles nothing, runs nothing and changes no file.

    The arrays of a launch or a graph go on `device`. In an NVBench file, `benchmark` and `device`
    choose by name or number, as `benchmark` does in a Triton folder. In a table, `time` names the
    column of times, `unit` is "s", "ms", "us" or "ns", `parameters` lists the columns that are
    settings, and `decimal` is "." or ",". `status` names the column that says which rows passed,
    and `ok` is the value that they have there, a list of such values, or a limit such as "<0.01".
    Each is needed only where the table leaves it open.

    Raises `FileAccessError`, `ArgumentValueError` for an option that does not fit the file, or
    `FormatError` for a file that is damaged, ambiguous, of another format or over a limit.

        sweep = wb.load("results.csv", time="gpu", unit="us")
    """
    options = LoadOptions(device, benchmark, time, unit, parameters, decimal, status, ok)
    if launch := _launch_path(path):
        options.allow(str(launch), "a launch or a graph", "device")
        with accessing("read", launch):
            return live_objects.note(launch_file.load(launch, options.device))
    found = _contents(path, options)
    if isinstance(found, Measurement) and options == LoadOptions():
        return found.result
    return live_objects.note(_sweeps(found, str(path), options).first())


def load_all(path: str | os.PathLike[str], **options: Any) -> Found:
    """Return every sweep that the options of `load` leave, by a label such as "copy, device 0".

    A label does not depend on the options.
    Raises as `load` does, and `FormatError` for a launch or a graph.
    """
    checked = LoadOptions(**options)
    if launch := _launch_path(path):
        raise FormatError(f"'{launch}' holds a launch or a graph, and no sweep.")
    return _sweeps(_contents(path, checked), str(path), checked)


def _sweeps(found: Found | Measurement, name: str, options: LoadOptions) -> Found:
    """Read a measurement's table as any other table."""
    if isinstance(found, Found):
        return found
    sweep = _in_table(columns.of_frame(found.result, name), options).first()
    return alone(replace(sweep, device_name=found.device))


def _is_frame(source: object) -> bool:
    # Whoever has a DataFrame has imported pandas, which is slow to import.
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def _folder(source: object) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    expanded = os.path.expanduser(os.fsdecode(source))
    return Path(expanded) if os.path.isdir(expanded) else None


def _head(path: Path) -> bytes:
    with accessing("read", path), path.open("rb") as file:
        return file.read(_HEAD)


def _launch_path(source: object) -> Path | None:
    if _is_frame(source) or _folder(source):
        return None
    path = regular_path(source)
    return path if _head(path).startswith(launch_file.MAGIC) else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Trials have no cycles, yet the collector would search them again and again as they grow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _contents(source: Any, options: LoadOptions) -> Found | Measurement:
    """A `Measurement` holds a table."""
    if _is_frame(source):
        return _in_table(columns.of_frame(source), options)
    if folder := _folder(source):
        with accessing("read", folder):
            return triton_cache.read_folder(folder, options)
    path = regular_path(source)
    with accessing("read", path):
        return _in_file(path, str(path), options)


def _followed(sweep: Sweep, path: Path, stamp: Stamp) -> Found:
    """Let a panel follow a file whose sweep may still be running. Our last line has the start."""
    if not sweep.ended_early or sweep.start:
        return alone(sweep)
    path = path.absolute()
    return alone(replace(sweep, reload=Growing(path, stamp, partial(_again, path))))


def _again(path: Path) -> Sweep:
    return load_all(path).first()


def _in_table(found: columns.ParsedTable, options: LoadOptions) -> Found:
    return nvbench_csv.read(found, options) or alone(
        own_table.read(found, options) or nsight.read(found, options) or table.read(found, options)
    )


def _in_text(text: str, name: str, options: LoadOptions) -> Found:
    """Read a file that is not JSON."""
    if not text.strip():
        raise FormatError(f"'{name}' is empty.")
    if "\0" in text:
        raise unpacking.unknown_format(
            name, " It has NUL characters. If it is text, save it as UTF-8."
        )
    if _JSON_MEMBER.search(text[:_HEAD]):
        raise unpacking.unknown_format(name, " It looks like JSON, but with other text before it.")
    nsight.refuse_compute(text[:_HEAD], name)
    if found := columns.of_text(text, name, options.time):
        return _in_table(found, options)
    raise unpacking.unknown_format(name)


def _in_file(path: Path, name: str, options: LoadOptions) -> Found | Measurement:
    stamp = stamp_of(path)
    # Our own sweep is read a line at a time, and may be larger than the others.
    if re.match(_OURS.pattern.encode(), _head(path)):
        options.allow(name, "one of our own sweeps")
        return _followed(sweep_file.load(path), path, stamp)
    data, cut = unpacking.surviving(path)
    text, notes = decoded(data), [unpacking.CUT] * cut
    del data
    if _OURS.match(text[:_HEAD]):
        options.allow(name, "one of our own sweeps")
        return alone(sweep_file.parse(text.encode(), name)).warned(*notes)
    if _JSON.match(text) and (sweep := kernel_tuner.parse(text, name)) is not None:
        options.allow(name, "a Kernel Tuner cache")
        return _followed(sweep, path, stamp).warned(*notes)
    if cut:
        raise unpacking.cut_short(name)
    if not _JSON.match(text):
        return _in_text(text, name, options)
    with reading(name, "JSON file"):
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise unpacking.unknown_format(name, f" It is not valid JSON: {error}.") from None
    if measurement_file.FORMAT.matches(document):
        measurement = measurement_file.parse(text, name)
        if not isinstance(measurement.result, Sweep):
            return measurement
        options.allow(name, "one of our own sweeps")
        return alone(measurement.result)
    del text
    for reader in (t4, nvbench, triton_cache):
        if isinstance(document, dict) and reader.recognises(document):
            found: Found = reader.read(document, name, options)
            return found
    raise unpacking.unknown_format(name)
