"""PyTorch's ops and their shapes, from a small observer in C++.

PyTorch's own observers keep far more of each op, and slow a step by a third or more.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from workbench.analysis.timelines.attribution import shapes_text
from workbench.devices.compiling.disk_cache import Entry, cached, load_library, stamp
from workbench.model.results.events import MAX_EVENTS, EventKind, Events, Texts, new_rows

_SOURCE = Path(__file__).with_suffix(".cpp")
_OP = np.dtype([("start", "i8"), ("end", "i8"), ("thread", "u4"), ("label", "u4")])
_TAKE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint64)


def _build(home: Path) -> Entry:
    if not (compiler := shutil.which(os.environ.get("CXX") or "c++")):
        raise OSError("no C++ compiler is installed")
    print("Compiling the recorder of PyTorch's ops. This happens once.", file=sys.stderr)
    abi = int(sys.modules["torch"].compiled_with_cxx11_abi())
    # Without NDEBUG, PyTorch's classes have other members than in its wheels.
    flags = "-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", f"-D_GLIBCXX_USE_CXX11_ABI={abi}"
    libraries = f"-L{home / 'lib'}", "-ltorch_cpu", "-lc10"
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        target = Path(folder, "library.so")
        command = [
            compiler,
            *flags,
            f"-I{home / 'include'}",
            str(_SOURCE),
            *libraries,
            f"-o{target}",
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            errors = (line for line in done.stderr.splitlines() if "error" in line)
            raise OSError(f"it did not compile: {next(errors, done.stderr[-200:])}")
        return {"library": target.read_bytes()}


@cache
def observer() -> ctypes.PyDLL | str:
    """Return the observer, or the reason why there is none. PyTorch must have been imported."""
    home = Path(sys.modules["torch"].__path__[0])
    key = "PyTorch's ops", stamp([str(home / "lib")]), _SOURCE.read_text(encoding="utf-8")
    try:
        return load_library(cached(key, lambda: _build(home)))
    except OSError as error:
        return str(error)


@contextmanager
def recorded(library: ctypes.PyDLL, into: list[Events]) -> Iterator[None]:
    """Add the ops of all threads, and the ranges of `record_function`."""
    parts: list[bytes] = []
    library.wb_start(ctypes.c_uint64(MAX_EVENTS + 1))
    try:
        yield
    finally:
        library.wb_stop(_TAKE(lambda data, size: parts.append(ctypes.string_at(data, size))))
    ops, texts = np.frombuffer(parts[0], _OP), Texts()
    labels = np.array([_decoded(each, texts) for each in parts[1:]], int).reshape(-1, 3)
    rows = new_rows(EventKind.OP, len(ops), start=ops["start"], end=ops["end"], track=ops["thread"])
    rows["kind"], rows["name"], rows["shapes"] = labels[ops["label"]].T
    into.append(Events(rows, texts.as_list()))


def _decoded(label: bytes, texts: Texts) -> tuple[int, int, int]:
    name, _, rest = label[1:].partition(b"\0")
    numbers, shapes = np.frombuffer(rest, np.int64).tolist(), []
    while numbers:
        shapes.append(numbers[1 : 1 + numbers[0]])
        del numbers[: 1 + numbers[0]]
    kind = EventKind.RANGE if label[0] else EventKind.OP
    return kind, texts.number(name.decode(errors="replace")), texts.number(shapes_text(str(shapes)))
