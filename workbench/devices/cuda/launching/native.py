"""Launches through launcher.c. Where that cannot be built, launches use Python."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from workbench.devices.cuda.native_code import library_of
from workbench.devices.cuda.probe import LIBRARY
from workbench.devices.interfaces.executor import Launcher

SOURCE = Path(__file__).with_name("launcher.c")


class _Native(NamedTuple):
    bind: Any
    launch: int
    current_stream: int


def binder_in(library: ctypes.PyDLL) -> Any:
    bind = library.wb_launcher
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
    try:
        bind = binder_in(library_of(SOURCE))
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
