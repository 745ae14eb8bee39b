"""Runs a Triton kernel through Triton's interpreter, from its packet, and checks each access."""

from __future__ import annotations

import linecache
import pickle
import traceback
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from workbench.devices.interfaces.function import Call
from workbench.errors import KernelFaultError
from workbench.interop.triton.interpreter import Interpreter, constant, descriptor, scalar_at
from workbench.languages.triton import descriptors
from workbench.languages.triton.argument_specs import ArgumentSpecs, Leaf, Tree, tuple_like
from workbench.languages.triton.compiling import CompileRequest
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.types import CType, Struct
from workbench.support import interrupts
from workbench.support.context_variables import set_to

_unchecked: ContextVar[bool] = ContextVar("unchecked", default=False)


class _BadAccess(Exception):
    pass


def unchecked(on: bool) -> AbstractContextManager[None]:
    return set_to(_unchecked, on)


class InterpretedKernel:
    """Runs a launch on the CPU device, from the request that the same kernel was compiled from."""

    def __init__(self, request: CompileRequest, float8_wgmma: bool) -> None:
        self._interpreter, self._function = Interpreter(float8_wgmma), pickle.loads(request.script)
        self._specs: ArgumentSpecs
        self._specs, self._constexprs, _ = pickle.loads(request.call)

    def __call__(self, call: Call) -> None:
        grid, program = list(call.bounds.grid), (0, 0, 0)
        grid[0] //= call.bounds.cluster[0]
        pairs = zip(self._specs, call.function.signature, strict=True)
        arrays = [(each.label, each.buffer) for each in call.references if each.buffer]
        check = None if _unchecked.get() else partial(_check_access, arrays)
        with self._interpreter.running(grid, check), np.errstate(all="ignore"):
            arguments = {name: _value(tree, p.type, call, p.offset) for (name, tree), p in pairs}
            arguments |= self._constexprs
            try:
                for z, y, x in product(*map(range, reversed(grid))):
                    program = x, y, z
                    self._interpreter.run_program(self._function, program, arguments)
                    interrupts.check()
            except Exception as error:
                raise _fault(call, program, error) from None


def _value(tree: Tree, ctype: CType, call: Call, offset: int) -> Any:
    if not isinstance(tree, Leaf):
        assert isinstance(ctype, Struct)
        pairs = zip(tree, ctype.members, strict=True)
        items = [_value(each, m.type, call, offset + m.offset) for each, m in pairs]
        return tuple_like(tree, items)
    if tree.type == "constexpr":
        return constant(tree.assumption)
    if found := descriptors.parsed(tree.type):
        return _descriptor(*found, ctype, call, offset)
    return scalar_at(tree.type, bytes(call.packet), offset)


def _descriptor(element: str, block: list[str], ctype: CType, call: Call, offset: int) -> Any:
    """It starts with its array's address, also where that is part of this device's tensor map."""
    members = ctype.decode(call.packet[offset : offset + ctype.size])
    flags = members.get("pads_with_nan"), members.get("rounds_to_tf32")
    for each in call.references:
        if each.offset == offset and each.encoding and (made := each.encoding.checked):
            settings = made.settings()
            flags = settings["fill"] == "nan", settings["element_type"] == "tfloat32"
    base = scalar_at(f"*{element}", bytes(call.packet), offset)
    sizes = members["shape"], members["strides"], list(map(int, block))
    return descriptor(base, *sizes, *map(bool, flags))


def _check_access(arrays: list[tuple[str, Buffer]], active: Any, size: int, writes: bool) -> None:
    interrupts.check()
    for _, array in arrays:
        if active.size and array.nbytes >= size and not (writes and array.readonly):
            active = active[(active < array.address) | (active > array.end - size)]
    if active.size:
        raise _BadAccess(_describe_access(int(active[0]), arrays, "writes" if writes else "reads"))


def _describe_access(address: int, arrays: list[tuple[str, Buffer]], verb: str) -> str:
    if not arrays:
        return f"it {verb} address {address:#x}, and has no array"
    name, array = min(arrays, key=lambda a: max(a[1].address - address, address - a[1].end + 1))
    if array.address <= address < array.end and array.readonly:
        return f"it {verb} '{name}', which is read-only"
    index = (address - array.first) // array.dtype.itemsize
    return f"it {verb} outside its arrays. The nearest is '{name}', {array}, at offset {index:,}"


def _fault(call: Call, program: tuple[int, ...], error: Exception) -> KernelFaultError:
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("triton.", "workbench.", "numpy."))
    ]
    place = ""
    if frames:
        place = f", at line {frames[-1][1]}:\n    {linecache.getline(*frames[-1]).strip()[:200]}"
    cause = error if isinstance(error, _BadAccess) else f"Triton's interpreter raised {error!r}"
    if not isinstance(error, _BadAccess | AssertionError):
        place += "\nThe kernel compiles for a GPU, so this is likely a limit of the interpreter."
    return KernelFaultError(f"Kernel '{call.name}' stopped in program {program}: {cause}{place}")
