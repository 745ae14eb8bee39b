"""Runs a kernel that Warp compiled for the host, from its packet."""

from __future__ import annotations

import ctypes

from workbench.devices.interfaces.function import Call
from workbench.errors import KernelFaultError
from workbench.interop.warp.runtime import HostEntryPoint
from workbench.model.launch.signature import Parameter
from workbench.model.launch.types import alignment_of
from workbench.support.numbers import round_up


def run_on_host(entry: HostEntryPoint, call: Call) -> None:
    halves = [call.function.signature.half(name) for name in ("bounds", "forward", "adjoint")]
    if error := entry(*(_as_struct(call.packet, half) for half in halves)):
        raise KernelFaultError(f"Kernel '{call.name}': {error}")


def _as_struct(packet: bytes, parameters: tuple[Parameter, ...]) -> ctypes.Array[ctypes.c_char]:
    """On the host each half is a struct of its own, which may be padded differently."""
    data = bytearray()
    for each in parameters:
        data = data.ljust(round_up(len(data), alignment_of(each.type)), b"\0")
        data += packet[each.offset : each.end]
    return ctypes.create_string_buffer(bytes(data), len(data) + 8)
