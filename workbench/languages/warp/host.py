"""Runs a kernel that Warp compiled for the host, from its packet."""

from __future__ import annotations

import ctypes
import itertools
import tempfile
import weakref
from pathlib import Path

from workbench.devices.interfaces.function import Call
from workbench.errors import DeviceError, KernelFaultError
from workbench.languages.warp.compiling import WarpCode
from workbench.model.launch.signature import Parameter
from workbench.model.launch.types import alignment_of
from workbench.support.numbers import round_up

_numbers = itertools.count()


class OnHost:
    def __init__(self, code: WarpCode, adjoint: bool) -> None:
        import warp

        warp.init()
        self._runtime = runtime = warp._src.context.runtime
        handle = f"workbench_{next(_numbers)}".encode()
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            path = Path(folder, "kernel.o")
            path.write_bytes(code.image)
            if runtime.llvm.wp_load_obj(bytes(path), handle, warp.config.legacy_cpu_linker):
                raise DeviceError(f"Warp could not load the code of '{code.name}'.")
        weakref.finalize(self, runtime.llvm.wp_unload_obj, handle).atexit = False
        address = runtime.llvm.wp_lookup(handle, code.symbol(adjoint, on_host=True).encode())
        if not address:
            raise DeviceError(f"Warp's code has no '{code.symbol(adjoint, on_host=True)}'.")
        self._entry = ctypes.CFUNCTYPE(None)(address)

    def __call__(self, call: Call) -> None:
        signature, core = call.function.signature, self._runtime.core
        halves = [signature.half(name) for name in ("bounds", "forward", "adjoint")]
        core.wp_take_cpu_block_error()
        self._entry(*(_as_struct(call.packet, half) for half in halves))
        if error := core.wp_take_cpu_block_error():
            raise KernelFaultError(f"Kernel '{call.name}': {error.decode(errors='replace')}")


def _as_struct(packet: bytes, parameters: tuple[Parameter, ...]) -> ctypes.Array[ctypes.c_char]:
    """On the host each half is a struct of its own, which may be padded differently."""
    data = bytearray()
    for each in parameters:
        data = data.ljust(round_up(len(data), alignment_of(each.type)), b"\0")
        data += packet[each.offset : each.end]
    return ctypes.create_string_buffer(bytes(data), len(data) + 8)
