"""Reads a file again while a sweep is still being written to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.model.results.sweep import Sweep

Stamp = tuple[int, int]


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Growing:
    """`stamp` is from before the file was read, so that nothing written meanwhile is missed."""

    path: Path
    stamp: Stamp
    read: Callable[[], Sweep]

    def __call__(self) -> Sweep | None:
        """A file may be gone or half written for a moment, while its tuner replaces it."""
        try:
            newer = self.read() if stamp_of(self.path) != self.stamp else None
        except (OSError, WorkbenchError):
            return None
        return newer if isinstance(newer, Sweep) else None
