"""Compiled code and autotuned winners on disk, shared between processes.

An entry is a zip file named by the hash of its key. It is written atomically, damage is a miss,
and reading writes nothing. A cache that cannot be written only costs time.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import io
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from workbench.errors import ArgumentValueError

FORMAT_VERSION = 1
DEFAULT_MIB = 1024

Entry = dict[str, bytes]

# Bytes that this process has put in each folder since it last trimmed it.
_written: dict[Path, int] = {}


def folder() -> Path:
    root = os.environ.get("WORKBENCH_CACHE_DIR") or platformdirs.user_cache_dir("kernel-workbench")
    return Path(root).expanduser() / f"compiled-v{FORMAT_VERSION}"


def cached(key: tuple[str | None, ...], make: Callable[[], Entry]) -> Entry:
    """Return the entry for `key`, from `make` on a miss. A key with None in it is never stored."""
    if None in key:
        return make()
    path = folder() / hashlib.sha256(repr(key).encode()).hexdigest()
    entry = _read(path)
    if entry is None:
        entry = make()
        with contextlib.suppress(OSError):
            _write(path, entry)
    return entry


def load_library(entry: Entry) -> ctypes.PyDLL:
    """Load an entry's shared "library". Calls of it keep the GIL."""
    with tempfile.NamedTemporaryFile(prefix="workbench-", suffix=".so") as file:
        file.write(entry["library"])
        file.flush()
        return ctypes.PyDLL(file.name)


def stamp(paths: Iterable[str]) -> str:
    """Return a part of a key that changes when these files or folders are installed anew."""
    entries = [each for path in map(Path, paths) for each in (path, *sorted(path.glob("*")))]
    facts = ((each.name, each.stat()) for each in entries if each.exists())
    return repr([(name, status.st_size, status.st_mtime_ns) for name, status in facts])


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read(path: Path) -> Entry | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, payload = data[:32], data[32:]
    if checksum != _checksum(path, payload):
        return None
    with zipfile.ZipFile(io.BytesIO(payload)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _write(path: Path, entry: Entry) -> None:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in entry.items():
            archive.writestr(name, content)
    payload = packed.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(_checksum(path, payload) + payload)
    os.replace(partial.name, path)
    # Listing the folder is slow, so a trim leaves room for a tenth of the limit.
    limit = _limit()
    _written[path.parent] = _written.get(path.parent, limit) + len(payload)
    if _written[path.parent] >= limit // 10:
        _written[path.parent] = 0
        _trim(path.parent, limit - limit // 10)


def _limit() -> int:
    text = os.environ.get("WORKBENCH_CACHE_MIB", "").strip() or str(DEFAULT_MIB)
    if not text.isdecimal():
        raise ArgumentValueError(f"WORKBENCH_CACHE_MIB must be a whole number, but got {text!r}.")
    return int(text) << 20


def _trim(directory: Path, size: int) -> None:
    """Drop the oldest entries. Another process may be doing the same."""
    files = []
    for entry in os.scandir(directory):
        with contextlib.suppress(FileNotFoundError):
            files.append((entry.stat().st_mtime_ns, entry.stat().st_size, Path(entry)))
    for _, length, path in sorted(files, reverse=True):
        size -= length
        if size < 0:
            path.unlink(missing_ok=True)
