"""A whole file's bytes, plain or gzipped, within a limit of size."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

from workbench.errors import FormatError

# For a file that is read whole, on disk and unpacked. Its trials take about six times as much.
MAX_BYTES = 256 << 20
# How much of its start is looked at to tell a file's format.
HEAD = 1 << 16

CUT_WARNING = "The gzip file is cut short, so only the whole rows before the cut were read."

_GZIP = b"\x1f\x8b"


def over_the_limit() -> str:
    return f"over the limit of {MAX_BYTES >> 20} MiB"


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD)


def contents(path: Path) -> bytes:
    """Return all that a file unpacks to. Raises `FormatError` if it is cut short."""
    data, cut = recoverable(path)
    if cut:
        raise cut_short(str(path))
    return data


def cut_short(name: str) -> FormatError:
    return FormatError(f"'{name}' is a damaged gzip file: it is cut short.")


def recoverable(path: Path) -> tuple[bytes, bool]:
    """Return as much as can be unpacked, and whether the file ended before its gzip stream did."""
    if path.stat().st_size > MAX_BYTES:
        raise FormatError(f"'{path}' is {over_the_limit()}.")
    with path.open("rb") as file:
        if not file.peek(len(_GZIP)).startswith(_GZIP):
            return file.read(), False
        chunks, size, cut = [], 0, False
        try:
            with gzip.open(file) as packed:
                # At a cut, read would lose the part of a chunk that it had gathered.
                while chunk := packed.read1(1 << 20):
                    chunks.append(chunk)
                    size += len(chunk)
                    if size > MAX_BYTES:
                        raise FormatError(f"'{path}' unpacks to {over_the_limit()}.")
        except EOFError:
            cut = True
        except (zlib.error, gzip.BadGzipFile) as error:
            raise FormatError(f"'{path}' is a damaged gzip file: {error}.") from None
    return b"".join(chunks), cut
