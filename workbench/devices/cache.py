"""Compiled code on disk, shared between processes.

An entry is a zip file named by the hash of its key. It is written atomically, damage is a miss,
and reading writes nothing. A cache that cannot be written only costs time.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import tempfile
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30

Entry = dict[str, bytes]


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
    _trim(path.parent)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(_checksum(path, payload) + payload)
    os.replace(partial.name, path)


@cache
def _trim(directory: Path) -> None:
    """Drop the oldest entries past the size limit, once in a process."""
    files = [(entry.stat(), entry.path) for entry in os.scandir(directory)]
    total = 0
    for stat, name in sorted(files, key=lambda file: -file[0].st_mtime):
        total += stat.st_size
        if total > MAX_BYTES:
            os.unlink(name)
