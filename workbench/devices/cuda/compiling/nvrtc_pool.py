"""NVRTC in subprocesses. Its threads hinder each other, and it can crash or never end."""

from __future__ import annotations

import os
import threading
from pathlib import Path

from workbench.devices.cuda.compiling import nvrtc_call
from workbench.errors import CompileError
from workbench.subprocesses.parent_side import ProcessEndedError, Subprocess

# NVRTC spends a third of its time allocating. These make glibc keep freed memory at hand, in huge
# pages. Other C libraries ignore them, and the user's own settings come last and so win.
_MALLOC_SETTINGS = (
    "glibc.malloc.tcache_count=2000",
    "glibc.malloc.hugetlb=1",
    f"glibc.malloc.top_pad={64 << 20}",
    f"glibc.malloc.mmap_threshold={32 << 20}",
    f"glibc.malloc.trim_threshold={256 << 20}",
)


class NvrtcPool:
    """Has as many processes as there have been calls at one time, until `close`."""

    def __init__(self, library: str) -> None:
        self._library, self._lock, self._closed = library, threading.Lock(), False
        self._processes: list[Subprocess] = []
        self._idle: list[Subprocess] = []

    def call(self, text: bytes, names: list[bytes], options: list[bytes]) -> nvrtc_call.Result:
        try:
            process = self._idle.pop()
        except IndexError:
            process = self._start()
        process.send((text, names, options))
        try:
            result: nvrtc_call.Result = process.receive()
        except ProcessEndedError as error:
            process.close()
            raise CompileError(f"NVRTC crashed. Its process {error}.") from None
        self._idle.append(process)
        return result

    def _start(self) -> Subprocess:
        # On Windows, NVRTC finds its library of built-ins through the path.
        path = os.pathsep.join([os.path.dirname(self._library), os.environ.get("PATH", "")])
        tunables = ":".join([*_MALLOC_SETTINGS, os.environ.get("GLIBC_TUNABLES", "")]).strip(":")
        process = Subprocess(
            "nvrtc_call:serve",
            self._library,
            environment=os.environ | {"PATH": path, "GLIBC_TUNABLES": tunables},
            standalone=Path(nvrtc_call.__file__).parent,
        )
        with self._lock:
            self._processes.append(process)
            if self._closed:
                process.kill()
        return process

    def close(self) -> None:
        """End every process. A call under way raises."""
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.close()
