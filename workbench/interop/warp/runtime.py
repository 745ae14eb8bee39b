"""Warp's runtime: its tape, and the loader of the code that it compiles for the host."""

from __future__ import annotations

import ctypes
import itertools
import tempfile
import weakref
from pathlib import Path
from typing import Any

from workbench.errors import DeviceError
from workbench.interop.versions import require_tested

_numbers = itertools.count()


def context() -> Any:
    """Return the module that has Warp's `runtime`, which is None until Warp has started."""
    import warp

    require_tested("warp")
    return warp._src.context


def is_taping() -> bool:
    runtime = context().runtime
    return bool(runtime and runtime.tape)


class HostEntryPoint:
    """A function in an object file of Warp's, which is loaded for as long as this lives."""

    def __init__(self, image: bytes, symbol: str) -> None:
        import warp

        warp.init()
        self._runtime = runtime = context().runtime
        handle = f"workbench_{next(_numbers)}".encode()
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            path = Path(folder, "kernel.o")
            path.write_bytes(image)
            if runtime.llvm.wp_load_obj(bytes(path), handle, warp.config.legacy_cpu_linker):
                raise DeviceError(f"Warp could not load the code of '{symbol}'.")
        weakref.finalize(self, runtime.llvm.wp_unload_obj, handle).atexit = False
        if not (address := runtime.llvm.wp_lookup(handle, symbol.encode())):
            raise DeviceError(f"Warp's code has no '{symbol}'.")
        self._entry = ctypes.CFUNCTYPE(None)(address)

    def __call__(self, *arguments: Any) -> str | None:
        """Run it, and return Warp's error if there is one."""
        take_error = self._runtime.core.wp_take_cpu_block_error
        take_error()
        self._entry(*arguments)
        return error.decode(errors="replace") if (error := take_error()) else None
