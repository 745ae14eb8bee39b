"""Builds one of this package's C files once, on Linux, with any C compiler at hand.

The files include no header. What they use of Python and of the C library is in the process already.
"""

from __future__ import annotations

import ctypes
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached, load_library

_FLAGS = ("-O2", "-fPIC", "-fno-stack-protector")

# The commands that make library.so, in order.
Recipe = list[list[str]]


def recipes(source: Path) -> list[Recipe]:
    """Return one for each compiler that is installed."""
    found = []
    if compiler := shutil.which("cc"):
        found.append([[compiler, *_FLAGS, "-shared", str(source), "-o", "library.so"]])
    if find_spec("ziglang"):
        zig = [sys.executable, "-m", "ziglang"]
        compile_it = [*zig, "clang", *_FLAGS, "-c", str(source), "-o", "library.o"]
        found.append([compile_it, [*zig, "ld.lld", "-shared", "library.o", "-o", "library.so"]])
    return found


def build(candidates: list[Recipe]) -> Entry:
    for commands in candidates:
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            runs = (
                subprocess.run(c, cwd=folder, capture_output=True, check=False) for c in commands
            )
            if not any(run.returncode for run in runs):
                return {"library": (Path(folder) / "library.so").read_bytes()}
    raise OSError("no working C compiler was found")


def library_of(source: Path) -> ctypes.PyDLL:
    """Raises `OSError` with the reason if there is none."""
    if sys.platform != "linux":
        raise OSError("it is built only on Linux")
    key = ("native code", platform.machine(), source.read_text(encoding="utf-8"))
    return load_library(cached(key, lambda: build(recipes(source))))
