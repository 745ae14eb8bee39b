"""Builds a kernel's library, and loads it into this process."""

from __future__ import annotations

import ctypes
import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.compiling.dwarf import read_signature, read_variables
from workbench.devices.compiling.program import Program
from workbench.devices.compiling.symbols import is_local
from workbench.devices.cpu import abi
from workbench.devices.cpu.compiling import device_side, front_end, toolchain
from workbench.devices.cpu.compiling.instrument import AccessSite, Unsupported
from workbench.devices.cpu.compiling.sanitizer_hooks import Purpose, Watching
from workbench.devices.cpu.compiling.translate import debug_stub, translate, without_body
from workbench.devices.interfaces.function import Function, Linking, VariableDeclaration
from workbench.errors import CompileError, DeviceError, UnsupportedFeatureError
from workbench.interop.ctypes_internals import unloader
from workbench.model.launch.bounds import dim3
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.limits import DEFAULT_SHARED_MEM
from workbench.model.launch.types import Array, CType, Pointer, Scalar, pointer_depth, untyped
from workbench.support.numbers import round_up


class CpuVariable(NamedTuple):
    """A variable outside any thread. `kind` is global, constant, shared or dynamic shared.

    `key` is its name for Python, if it has one. `owner` keeps its memory alive.
    """

    name: str
    key: str
    kind: str
    alignment: int
    shape: list[int]
    address: int
    size: int
    owner: Any


@dataclass(eq=False, kw_only=True)
class CpuFunction(Function):
    """If it has a `refusal`, its library is empty, and that says why it cannot run.

    `image` is the library's file, from which each other core loads its own copy.
    """

    library: ctypes.CDLL
    image: bytes = field(repr=False)
    program: Program
    sites: list[AccessSite]
    slots: list[CpuVariable]
    frame_bytes: int
    granule: int
    refusal: str
    watched: dict[Purpose, CpuFunction] = field(default_factory=dict)


def keep_real_addresses(function: CpuFunction, arguments: np.ndarray[Any, Any]) -> None:
    """After a launch, a pointer to one of its arrays must not name the next launch's instead.

    `arguments` is the page of its arrays.
    """
    for name, each in function.declarations.items():
        if each.written and pointer_depth(each.type):
            memory = ctypes.c_uint64 * (each.type.size // 8)
            words = np.ctypeslib.as_array(memory.from_address(function.variables[name].address))
            for origin, address, size, _ in arguments[arguments[:, 0] != 0]:
                inside = words - origin <= size
                words[inside] = words[inside] - origin + address


def quote(program: Program, site: AccessSite) -> str:
    """Say where a site is, with the line itself when it is in the user's source."""
    lines = program.source.split("\n")
    if site.file == program.filename and 0 < site.line <= len(lines):
        return f"line {site.line}:\n    {lines[site.line - 1].strip()[:200]}"
    return f"line {site.line} of {site.file}"


def kernel_symbols(program: Program) -> list[str]:
    def find() -> Entry:
        return {"symbols": " ".join(front_end.kernel_symbols(program)).encode()}

    key = ("cpu symbols", toolchain.fingerprint(), program.digest)
    return cached(key, find)["symbols"].decode().split()


def build(program: Program, target: toolchain.HostPlatform, purpose: Purpose = "run") -> Entry:
    module, kernel = front_end.compile_kernel(program)
    how = "dllexport" if target.system == "win32" else "", Watching(program, purpose)
    try:
        host, refusal = translate(module, kernel, *how), ""
    except Unsupported as error:
        refusal = (
            f"The CPU device cannot run '{program.entry}': it does not model {error}, "
            f"at {quote(program, error.site)}"
        )
        # A kernel with TMA never runs here, but can be recorded, saved, and tuned on another host.
        if purpose != "run" or not any("CUtensorMap_st" in each for each in module.types):
            raise UnsupportedFeatureError(refusal) from None
        host = translate(*without_body(module, kernel), *how)
    facts = host.facts | {"cooperative": "@__wb_grid_barrier(" in host.ir, "refusal": refusal}
    if "@__wb_surface_write(" in host.ir:
        # The runtime makes those stores, which may be of one byte.
        facts["granule"] = 1
    return {
        "library": toolchain.shared_library(host.ir, host.libm_names, target),
        "debug": toolchain.debug_object(debug_stub(module, kernel)),
        "facts": json.dumps(facts).encode(),
    }


def compile_kernel(program: Program, purpose: Purpose = "run") -> Entry:
    target = toolchain.host()
    key = ("cpu kernel", toolchain.fingerprint(), target.triple, program.digest, purpose)
    return cached(key, lambda: build(program, target, purpose))


def load(program: Program, built: Entry, linking: Linking | None = None) -> CpuFunction:
    facts, library = json.loads(built["facts"]), open_library(built["library"])

    table = (ctypes.c_uint64 * (1 + 2 * len(facts["variables"]))).in_dll(library, "wb_table")
    variables = [
        CpuVariable._make([*each, table[1 + 2 * n], table[2 + 2 * n], library])
        for n, each in enumerate(facts["variables"])
    ]
    for slot, each in enumerate(variables):
        if home := linking and linking.homes.get(each.key):
            variables[slot] = each._replace(address=home.address, owner=home.owner)
    declarations = _declarations(variables, facts["declarations"], built["debug"])
    shared = 0
    for variable in variables:
        if variable.kind == "shared":
            shared = round_up(shared, variable.alignment) + variable.size
    for what, size, limit in (
        ("static shared memory", shared, DEFAULT_SHARED_MEM),
        ("local variables", table[0], abi.MAX_LOCAL_BYTES),
    ):
        if size > limit:
            raise CompileError(
                f"'{program.entry}' has {size:,} bytes of {what}, but the limit is {limit:,}."
            )
    return CpuFunction(
        signature=read_signature(built["debug"], facts["symbol"], facts["alignments"], True),
        registers=None,
        spills=None,
        static_shared_mem=shared,
        max_threads=facts["max_threads"],
        cluster=dim3(facts["cluster"]) if facts["cluster"] else None,
        ptx=None,
        ignored=_ignored(program),
        variables={
            v.key: Buffer.of_bytes(v.owner, "cpu", v.address, v.size)._replace(
                readonly=v.kind == "constant"
            )
            for v in variables
            if v.key in declarations
        },
        declarations=declarations,
        cooperative=facts["cooperative"],
        library=library,
        image=built["library"],
        program=program,
        sites=[AccessSite(*site) for site in facts["sites"]],
        slots=variables,
        granule=facts["granule"],
        refusal=facts["refusal"],
        frame_bytes=table[0] + 16 * facts["frame_count"],
    )


def _declarations(
    variables: list[CpuVariable], facts: dict[str, Any], debug: bytes
) -> dict[str, VariableDeclaration]:
    """`const` variables are left out, since they are part of the code."""
    described, found = read_variables(debug, relocate=True) if facts else {}, {}
    for slot, each in enumerate(variables):
        if not (each.key and each.size):
            continue
        symbol, kind, initialized, read, written = facts[each.key]
        local = is_local(symbol)
        if local and each.kind == "constant":
            continue
        if ctype := described.get(symbol, _type_of(kind, each)):
            address = abi.origin(abi.PageEntry.GLOBALS, slot)
            found[each.key] = VariableDeclaration(ctype, local, initialized, read, written, address)
    return found


def _type_of(kind: str, variable: CpuVariable) -> CType:
    """Describe a variable by its type in the IR, which does not know signs or members' names."""
    kind, size = re.sub(r"\[\d+ x |\]", "", kind), variable.size // prod(variable.shape)
    ctype: CType
    if kind == "ptr":
        ctype = Pointer("void*", size, CType("void", 0), const=False)
    elif re.fullmatch(r"float|double|i\d+", kind):
        ctype = Scalar(kind, size, "int" if kind[0] == "i" else "float")
    else:
        return untyped(variable.size, variable.alignment)
    for length in reversed(variable.shape):
        ctype = Array(f"{kind}[]", length * ctype.size, ctype, length)
    return ctype


def _ignored(program: Program) -> dict[str, str]:
    ignored = {
        f"option {option}": "the CPU device does not use NVRTC"
        for option in program.options
        if not device_side.takes_option(option)
    }
    if program.max_registers:
        ignored["maxnreg"] = "the CPU device has no GPU registers"
    if program.override:
        ignored["ir_override"] = "the CPU device runs the source, not PTX or a cubin"
    return ignored


def open_library(image: bytes) -> ctypes.CDLL:
    folder, suffix = tempfile.mkdtemp(prefix="workbench-"), toolchain.host().suffix
    path = Path(folder) / f"kernel{suffix}"
    path.write_bytes(image)
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise DeviceError(
            f"The CPU device could not load a kernel: {error}. "
            "If the temporary folder forbids running code, set TMPDIR to one that allows it."
        ) from error
    if suffix != ".dll":
        # Only Windows needs the file once it is loaded.
        shutil.rmtree(folder)
    # At exit, another thread may still be running the kernel.
    weakref.finalize(library, _close, unloader(library), folder).atexit = suffix == ".dll"
    library.wb_start.argtypes = [ctypes.POINTER(abi.LaunchParameters)]
    library.wb_region.argtypes = library.wb_virtual.argtypes = [ctypes.c_uint64]
    library.wb_virtual.restype = ctypes.c_uint64
    library.wb_region.restype = ctypes.POINTER(abi.Region)
    return library


def _close(unload: Callable[[], None], folder: str) -> None:
    unload()
    shutil.rmtree(folder, ignore_errors=True)
