"""CuPy's private names. Each function needs CuPy to have been imported."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any


def include_folder() -> Path:
    """Return the folder of CuPy's headers. If it has moved, the compiler names what it misses."""
    return Path(sys.modules["cupy"].__path__[0]) / "_core" / "include"


def memory_owner(array: Any) -> Any:
    """Return the object whose memory an array borrows, or None if CuPy does not tell of one."""
    return getattr(array.data.mem, "_owner", None)


def stream_owner(stream: Any) -> Any:
    """Return the other library's stream that this one wraps, or None if CuPy does not tell."""
    return getattr(getattr(stream, "_foreign_stream_ref", None), "_owner", None)
