"""Says what a kernel did wrong on the CPU device, and where."""

from __future__ import annotations

import ctypes
from typing import cast

from workbench.devices.base import Call
from workbench.devices.cpu import abi
from workbench.devices.cpu.abi import Page, Status
from workbench.devices.cpu.function import CpuFunction, quote
from workbench.errors import KernelFaultError
from workbench.model.buffer import Reference
from workbench.model.text import count


def interrupted(state: abi.Launch, call: Call) -> str:
    return f"Kernel '{call.name}' was interrupted, {_where(state, call)}"


def explain(
    status: Status, state: abi.Launch, call: Call, arrays: list[Reference]
) -> KernelFaultError:
    if status in (Status.BAD_READ, Status.BAD_WRITE, Status.MISALIGNED):
        what = _bad_access(status, state, call, arrays)
    else:
        name = cast(CpuFunction, call.function).sites[state.site].variable
        local = f"local variable '{name}'" if name else "a local variable"
        what = {
            Status.BAD_LOCAL: "went out of bounds, to "
            + _outside(_signed(state.address), state.size, state.extent, local),
            Status.DEADLOCK: "is deadlocked: its threads wait at barriers or warp operations "
            "that the others never reach",
            Status.STACK_OVERFLOW: "recursed too deeply",
            Status.ASSERTION: "failed an assertion",
            Status.TRAP: "trapped, or ran off the end of a function that returns a value",
            Status.BAD_MASK: f"called a warp operation from lane {state.size}, "
            f"which is not in its mask {state.address:#010x}",
            Status.BAD_RANK: f"mapped to block rank {state.size} in a cluster of {state.extent}, "
            "or mapped a pointer that is not to shared memory",
            Status.TOO_MANY_LOCALS: f"took the address of more than {state.extent:,} local "
            "variables at once, which is the CPU device's limit (is it recursing too deeply?)",
        }[status]
    return KernelFaultError(f"Kernel '{call.name}' {what}, {_where(state, call)}")


def _where(state: abi.Launch, call: Call) -> str:
    function = cast(CpuFunction, call.function)
    place = quote(function.program, function.sites[state.site])
    return f"in block {tuple(state.at_block)}, thread {tuple(state.at_thread)}, at {place}"


def _signed(value: int) -> int:
    return ctypes.c_int64(value).value


def _outside(offset: int, size: int, extent: int, name: str) -> str:
    """Speak in elements of `size` bytes where that is exact."""
    if size and offset % size == 0 and extent % size == 0:
        return f"index {offset // size} of {name}, which has {count(extent // size, 'element')}"
    return f"{count(size, 'byte')} at offset {offset} of {name}, which has {count(extent, 'byte')}"


def _bad_access(status: Status, state: abi.Launch, call: Call, arrays: list[Reference]) -> str:
    function = cast(CpuFunction, call.function)
    page, slot = abi.page_and_slot(state.address)
    region = function.library.wb_region(state.address).contents
    verb = "wrote" if status == Status.BAD_WRITE else "read"
    if not region.origin:
        if abs(_signed(state.address)) < 2**32:
            return f"{verb} through a null pointer"
        cause = "dangling" if page == Page.LOCALS else "uninitialized or wild"
        return f"{verb} through a pointer that is {cause} ({state.address:#x})"

    # The page is left out, since a block sees a neighbour's shared memory through another.
    offset = (state.address % 2**48) - (region.origin % 2**48)
    step, hint = state.size, ""
    if page == Page.ARGUMENTS:
        reference = arrays[slot]
        assert reference.buffer
        name, itemsize = f"argument '{reference.label}'", reference.buffer.dtype.itemsize
        step = min(step, itemsize) if itemsize and step % itemsize == 0 else step
    elif page == Page.LOCALS:
        name = "a local variable"
    else:
        variable = function.variables[slot]
        name = f"{variable.kind} variable '{variable.name}'"
        hint = " (set its size in bytes with shared_mem=)" * (variable.kind == "dynamic shared")
    if status == Status.MISALIGNED:
        needs = f"is not aligned to {state.extent} bytes"
        return f"made a misaligned access: offset {offset} of {name} {needs}"
    if 0 <= offset <= region.readable - state.size:
        return f"wrote to {name}, which is read-only"
    if 0 <= offset < region.readable and step < state.size:
        offset = region.readable
    return f"{verb} out of bounds, at {_outside(offset, step, region.readable, name)}{hint}"
