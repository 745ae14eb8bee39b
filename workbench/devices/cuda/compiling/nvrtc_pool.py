"""NVRTC in helper processes. Its threads hinder each other, and it can crash or never end."""

from __future__ import annotations

import contextlib
import marshal
import os
import subprocess
import sys
import threading

from workbench.devices.cuda.compiling import nvrtc_call
from workbench.errors import CompileError

# NVRTC spends a third of its time allocating. These make glibc keep freed memory at hand, in huge
# pages. Other C libraries ignore them, and the user's own settings come last and so win.
_MALLOC_SETTINGS = (
    "glibc.malloc.tcache_count=2000",
    "glibc.malloc.hugetlb=1",
    f"glibc.malloc.top_pad={64 << 20}",
    f"glibc.malloc.mmap_threshold={32 << 20}",
    f"glibc.malloc.trim_threshold={256 << 20}",
)


class Helpers:
    """Each calling thread gets a process of its own, until `close`."""

    def __init__(self, library: str) -> None:
        self._library, self._lock, self._closed = library, threading.Lock(), False
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def call(self, text: bytes, names: list[bytes], options: list[bytes]) -> nvrtc_call.Result:
        process = self._own_process()
        assert process.stdin
        assert process.stdout
        request = marshal.dumps((text, names, options))
        try:
            process.stdin.write(len(request).to_bytes(8, "little") + request)
            process.stdin.flush()
            size = int.from_bytes(process.stdout.read(8), "little")
            result: nvrtc_call.Result = marshal.loads(process.stdout.read(size))
        except (EOFError, OSError, ValueError):
            with self._lock:
                self._processes.pop(threading.get_ident(), None)
            raise CompileError(f"NVRTC crashed, with exit code {_end(process)}.") from None
        return result

    def _own_process(self) -> subprocess.Popen[bytes]:
        if process := self._processes.get(threading.get_ident()):
            return process
        # On Windows, NVRTC finds its library of built-ins through the path.
        path = os.pathsep.join([os.path.dirname(self._library), os.environ.get("PATH", "")])
        tunables = ":".join([*_MALLOC_SETTINGS, os.environ.get("GLIBC_TUNABLES", "")]).strip(":")
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", nvrtc_call.__file__, self._library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PATH": path, "GLIBC_TUNABLES": tunables},
            start_new_session=True,
        )
        with self._lock:
            self._processes[threading.get_ident()] = process
            if self._closed:
                process.kill()
        return process

    def close(self) -> None:
        """End every helper. A call under way raises."""
        with self._lock:
            self._closed, processes = True, list(self._processes.values())
        for process in processes:
            process.kill()
        for process in processes:
            _end(process)


def _end(process: subprocess.Popen[bytes]) -> int:
    process.kill()
    for pipe in (process.stdin, process.stdout):
        assert pipe
        with contextlib.suppress(OSError):
            pipe.close()
    return process.wait()
