"""`wb.load`: open a file, unpack it, and hand it to the reader that its contents call for."""

from __future__ import annotations

import codecs
import gzip
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from workbench.devices.base import Device
from workbench.errors import FormatError
from workbench.formats import kernel_tuner, launch_file, sweep_file
from workbench.formats.paths import accessing, regular_path
from workbench.model import catalog
from workbench.model.sweep import Sweep
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch

# For a file that is read whole, on disk and unpacked. Its trials take about six times as much.
MAX_BYTES = 256 << 20

_GZIP = b"\x1f\x8b"
_OURS = re.compile(rb'(\xef\xbb\xbf)?\s*\{[^\n]*"format"\s*:\s*"%b"' % sweep_file.FORMAT.encode())
_HEAD = 1 << 16
# Each takes a file's text and name, and gives None for a file of another format.
_READERS = (kernel_tuner.parse,)


def load(path: str | os.PathLike[str], *, device: str | Device | None = None) -> Any:
    """Read a `Sweep`, a `Launch` or a `Graph`. The format is told from the file's contents.

    A sweep is ours or a Kernel Tuner cache, plain or gzipped. Its times are given in seconds, and a
    last record that was cut short is skipped. The arrays of a launch or a graph go on `device`.
    This compiles nothing, runs nothing and changes no file.

    Raises `FileAccessError`, or `FormatError` for a file that is damaged, of another format or
    over a limit.
    """
    found = regular_path(path)
    with accessing("read", found):
        try:
            return catalog.note(_load(found, str(found), device))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FormatError(f"'{found}' is a damaged gzip file: {error}.") from None


def _load(path: Path, name: str, device: str | Device | None) -> Sweep | Launch | Graph:
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if head.startswith(launch_file.MAGIC):
        return launch_file.load(path, device)
    if _OURS.match(head):
        return sweep_file.load(path)
    if path.stat().st_size > MAX_BYTES:
        raise FormatError(f"'{name}' is over the limit of {MAX_BYTES >> 20} MiB.")
    data = _unpacked(path, name) if head.startswith(_GZIP) else path.read_bytes()
    if _OURS.match(data[:_HEAD]):
        return sweep_file.parse(data, name)
    text = _text(data, name)
    del data
    for parse in _READERS:
        if (sweep := parse(text, name)) is not None:
            return sweep
    raise _unknown(name, "" if text.strip() else " It is empty.")


def _unpacked(path: Path, name: str) -> bytes:
    chunks, size = [], 0
    with gzip.open(path) as file:
        while chunk := file.read(1 << 20):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_BYTES:
                raise FormatError(f"'{name}' unpacks to over the limit of {MAX_BYTES >> 20} MiB.")
    return b"".join(chunks)


def _text(data: bytes, name: str) -> str:
    try:
        # An incremental decoder leaves out a last character that was cut in two.
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeError:
        raise _unknown(name, " It is not UTF-8 text.") from None


def _unknown(name: str, cause: str) -> FormatError:
    return FormatError(
        f"'{name}' is not a sweep or a launch in a format that we read.{cause} wb.load reads the "
        "files of wb.save and wb.tune(..., save=), and Kernel Tuner's caches, plain or gzipped."
    )
