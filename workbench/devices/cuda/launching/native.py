"""Builds launcher.c once, on Linux, with any C compiler at hand. Without it launches use Python."""

from __future__ import annotations

import ctypes
import platform
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.cuda.probe import LIBRARY
from workbench.devices.interfaces.executor import Launcher

SOURCE = Path(__file__).with_name("launcher.c")
_FLAGS = ("-O2", "-fPIC", "-fno-stack-protector")


class _Native(NamedTuple):
    bind: Any
    launch: int
    current_stream: int


def recipes() -> list[list[list[str]]]:
    """Return the commands that make launcher.so, for each compiler that is installed."""
    found = []
    if compiler := shutil.which("cc"):
        found.append(
            [[compiler, *_FLAGS, "-shared", "-nostdlib", str(SOURCE), "-o", "launcher.so"]]
        )
    if find_spec("ziglang"):
        zig = [sys.executable, "-m", "ziglang"]
        compile_it = [*zig, "clang", *_FLAGS, "-c", str(SOURCE), "-o", "launcher.o"]
        found.append([compile_it, [*zig, "ld.lld", "-shared", "launcher.o", "-o", "launcher.so"]])
    return found


def build(candidates: list[list[list[str]]]) -> Entry:
    for commands in candidates:
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            runs = (
                subprocess.run(c, cwd=folder, capture_output=True, check=False) for c in commands
            )
            if not any(run.returncode for run in runs):
                return {"library": (Path(folder) / "launcher.so").read_bytes()}
    raise OSError("no working C compiler was found")


def load(library: bytes) -> Any:
    with tempfile.NamedTemporaryFile(prefix="workbench-", suffix=".so") as file:
        file.write(library)
        file.flush()
        bind = ctypes.PyDLL(file.name).wb_launcher
    bind.argtypes, bind.restype = [ctypes.py_object], ctypes.py_object
    return bind


def _current_stream_function() -> int:
    """Return the C function that CuPy's own kernels use. Fails if its signature has changed."""
    from cupy_backends.cuda import stream

    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = stream.__pyx_capi__["get_current_stream_ptr"]
    return int(pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"intptr_t (void)"))


@cache
def native() -> _Native | str:
    """Return the native launcher, or the reason why there is none."""
    if sys.platform != "linux":
        return "it is built only on Linux"
    try:
        key = ("launcher", platform.machine(), SOURCE.read_text(encoding="utf-8"))
        bind = load(cached(key, lambda: build(recipes()))["library"])
        launch = ctypes.cast(ctypes.CDLL(LIBRARY).cuLaunchKernelEx, ctypes.c_void_p).value
        return _Native(bind, launch or 0, _current_stream_function())
    except (AttributeError, ImportError, KeyError, OSError, ValueError) as error:
        return str(error)


def native_launcher(
    config: Any,
    function: int,
    offsets: Sequence[int],
    follow_stream: bool,
    last_launch: list[str],
    label: str,
    retry: Launcher,
) -> Launcher | None:
    """Return a function that launches a packet and sets `last_launch[0]`, or else calls `retry`."""
    parts = native()
    if isinstance(parts, str):
        return None
    objects = (last_launch, label, retry)
    pointers = (parts.launch, parts.current_stream * follow_stream, config.getPtr(), function)
    words = (*pointers, *map(id, objects), len(offsets), *offsets)
    job = struct.pack(f"{len(words)}P", *words)
    run: Launcher = parts.bind((job, config, *objects))
    return run
