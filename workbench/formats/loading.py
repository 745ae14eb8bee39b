"""`wb.load`: offer a file to the registered readers, as a path, text, JSON or a table."""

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
from workbench.errors import FormatError, WorkbenchError
from workbench.formats import registry, unpacking
from workbench.formats.importers.common.json_values import reading
from workbench.formats.importers.tables import parsing
from workbench.formats.options import LoadOptions
from workbench.formats.paths import accessing, regular_path, user_path
from workbench.formats.sweep_set import SweepSet, with_warning
from workbench.model import live_objects
from workbench.model.results.sweep import Sweep
from workbench.support.decoding import decoded

if TYPE_CHECKING:
    import pandas as pd

# A table's title may start with a bracket too.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{])')
_JSON_MEMBER = re.compile(r'^[ \t]*\{\s*"\w+"\s*:', re.M)


class NoSweepError(FormatError):
    """The file is whole, but holds another kind of result, which is `found`."""

    found: object = None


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
    """Read a sweep, a profile, a timeline, a launch, a graph or a run, as its contents say.

    A sweep may be ours, a Kernel Tuner cache, T4 results, Triton's autotune file or cache folder,
    NVBench's JSON or CSV, Nsight Systems' kernel summary, a CSV file or a DataFrame. A recorded
    measurement gives its sweep or its DataFrame. Files may be gzipped. Times are given in seconds.
    A profile may be ours, or Nsight Compute's report or CSV, in which `benchmark` picks a launch.
    A timeline may be ours, or a trace of PyTorch's profiler.
    This compiles nothing, runs nothing and changes no file.

    Launches' arrays go on `device`. In an NVBench file, `benchmark` and `device`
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
    found = _read(path, options)
    # A file that holds a DataFrame gives it as it is, unless an option says how to read it.
    if isinstance(found, Sweep | SweepSet) or (is_frame(found) and options != LoadOptions()):
        return live_objects.note(_named_sweeps(found, path, options).first())
    return found


def load_all(path: str | os.PathLike[str], **keywords: Any) -> SweepSet:
    """Return every sweep that the options of `load` leave, by a label such as "copy, device 0".

    A label does not depend on the options.
    Raises as `load` does, and `FormatError` for a file that holds something else.
    """
    options = LoadOptions(**keywords)
    return _named_sweeps(_read(path, options), path, options)


def is_frame(obj: object) -> bool:
    # Whoever has a DataFrame has imported pandas, which is slow to import.
    return "pandas" in sys.modules and isinstance(obj, sys.modules["pandas"].DataFrame)


def _named_sweeps(found: Any, path: Any, options: LoadOptions) -> SweepSet:
    name = "DataFrame" if is_frame(path) else Path(path).name
    every = _sweeps(found, str(path), options)
    named = {label: replace(sweep, file_name=name) for label, sweep in every.sweeps.items()}
    return replace(every, sweeps=named)


def _sweeps(found: Any, name: str, options: LoadOptions) -> SweepSet:
    """Return what a reader gave as a set of sweeps."""
    if is_frame(found):
        read = registry.table_readers.read(parsing.of_frame(found, name), options)
        sweep = _sweeps(read, name, options).first()
        found = replace(sweep, device_name=found.attrs.get("device", sweep.device_name))
    if isinstance(found, Sweep):
        return SweepSet({found.kernel_name: found})
    if isinstance(found, SweepSet):
        return found
    error = NoSweepError(f"'{name}' holds a {type(found).__name__}, and no sweep.")
    error.found = found
    raise error


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would scan the growing list of trials over and over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _read(source: Any, options: LoadOptions) -> Any:
    """Return what the reader of a DataFrame, a folder or a file gives."""
    if is_frame(source):
        return registry.table_readers.read(parsing.of_frame(source), options)
    path = user_path(source)
    with accessing("read", path):
        if os.path.isdir(path):
            return registry.folder_readers.read(path, options)
        return _read_file(regular_path(path), str(path), options)


def _read_file(path: Path, name: str, options: LoadOptions) -> Any:
    # From before the file is read, so that nothing that is written meanwhile is missed.
    stamp = _stamp(path)
    if (found := registry.file_readers.read(path, options)) is not None:
        return _with_reload(found, path, stamp)
    data, cut = unpacking.recoverable(path)
    text = decoded(data)
    del data
    found = registry.text_readers.read(text, name, options)
    if cut:
        if not isinstance(found, Sweep):
            raise unpacking.cut_short(name)
        found = with_warning(found, unpacking.CUT_WARNING)
    if found is not None:
        return _with_reload(found, path, stamp)
    if not _JSON.match(text):
        return registry.table_readers.read(_table(text, name, options), options)
    with reading(name, "JSON file"):
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise _unknown_format(name, f" It is not valid JSON: {error}.") from None
    del text
    if isinstance(document, dict):
        found = registry.json_readers.read(document, name, options)
    if found is None:
        raise _unknown_format(name)
    return found


def _table(text: str, name: str, options: LoadOptions) -> parsing.ParsedTable:
    if not text.strip():
        raise FormatError(f"'{name}' is empty.")
    if "\0" in text:
        raise _unknown_format(name, " It has NUL characters. If it is text, save it as UTF-8.")
    if _JSON_MEMBER.search(text[: unpacking.HEAD]):
        raise _unknown_format(name, " It looks like JSON, but with other text before it.")
    if table := parsing.of_text(text, name, options.time):
        return table
    raise _unknown_format(name)


def _unknown_format(name: str, cause: str = "") -> FormatError:
    *others, last = registry.readable_formats()
    return FormatError(
        f"'{name}' is not in a format that we read.{cause} wb.load reads the files of wb.save and "
        f"wb.tune(..., save=), {', '.join(others)}, and {last}, plain or gzipped."
    )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _with_reload(found: Any, path: Path, stamp: tuple[int, int]) -> Any:
    """Let a panel follow a sweep that may still be running. Ours have a `start` once they end."""
    if isinstance(found, Sweep) and found.ended_early and not found.start:
        return replace(found, reload=partial(_reload, path.absolute(), stamp))
    return found


def _reload(path: Path, stamp: tuple[int, int]) -> Sweep | None:
    """Return the file's sweep, if the file has changed."""
    try:
        return load_all(path).first() if _stamp(path) != stamp else None
    except (OSError, WorkbenchError):
        # A file may be gone or half written for a moment, while its tuner replaces it.
        return None
