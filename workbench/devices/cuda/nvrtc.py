"""Compiles CUDA C++ for a GPU. Needs NVRTC, but no GPU, driver or CuPy."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any, NamedTuple

from cuda import pathfinder
from cuda.bindings import nvrtc

from workbench.devices.cache import Entry, cached
from workbench.devices.cuda.probe import install_command
from workbench.devices.dwarf import read_signature
from workbench.devices.program import Program, source_error
from workbench.errors import CompileError, DeviceError
from workbench.model.signature import Signature

_PTX_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")


class Compiled(NamedTuple):
    symbol: str
    cubin: bytes
    ptx: str
    signature: Signature


@cache
def version() -> str:
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except RuntimeError as error:
        raise DeviceError(f"NVRTC did not load ({error}). Run: {install_command()}") from error
    return f"{major}.{minor}"


def kernel_symbols(program: Program, arch: str) -> list[str]:
    return ptx_entries(_compile(program, arch, debug=True)["ptx"].decode())


def ptx_entries(ptx: str) -> list[str]:
    return [match[1] for match in _PTX_ENTRY.finditer(ptx)]


def compile_kernel(program: Program, arch: str) -> Compiled:
    """Compile twice: once to run, and once with debug information for the signature."""
    debug, real = _compile(program, arch, debug=True), _compile(program, arch, debug=False)
    symbol, ptx = real["symbol"].decode(), real["ptx"].decode()
    declared = next((m[2] or "" for m in _PTX_ENTRY.finditer(ptx) if m[1] == symbol), None)
    if declared is None:
        raise CompileError(f"'{program.entry}' is not a __global__ function with a body.")
    alignments = [_alignment(each) for each in declared.split(",") if each.strip()]
    signature = read_signature(debug["cubin"], debug["symbol"].decode(), alignments, False)
    return Compiled(symbol, real["cubin"], ptx, signature)


def _alignment(declaration: str) -> int:
    # In `.param .u64 .ptr .align 1 p`, the alignment is that of the target, not the pointer.
    match = re.search(r"\.param\s+(?:\.align\s+(\d+)|\.[a-z](\d+))", declaration)
    assert match, declaration
    return int(match[1]) if match[1] else int(match[2]) // 8


@cache
def _toolkit_headers() -> tuple[str, ...]:
    found = (pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl"))
    return tuple(folder for folder in found if folder)


def _compile(program: Program, arch: str, debug: bool) -> Entry:
    given = list(program.options)
    options = [f"-I{folder}" for folder in _toolkit_headers()]
    if not any(option.startswith(("-arch", "--gpu-architecture")) for option in given):
        options.append(f"-arch={arch}")
    if not any(option.lstrip("-").startswith("std") for option in given):
        options.append("-std=c++17")
    if debug:
        clashing = ("-G", "--device-debug", "-dopt", "--dopt", "-lineinfo", "--generate-line-info")
        given = [option for option in given if not option.startswith(clashing)] + ["-G"]
    elif program.max_registers:
        given = [option for option in given if "maxrregcount" not in option]
        given.append(f"--maxrregcount={program.max_registers}")
    options += given
    key = ("nvrtc", version(), program.digest, *options)
    return cached(key, lambda: _run(program, options))


def _run(program: Program, options: list[str]) -> Entry:
    _, handle = nvrtc.nvrtcCreateProgram(program.text.encode(), b"<kernel>", 0, [], [])
    try:
        if program.entry:
            nvrtc.nvrtcAddNameExpression(handle, program.entry.encode())
        with program.headers.include_options(dict(program.defines)) as includes:
            encoded = [os.fsencode(option) for option in (*includes, *options)]
            (status,) = nvrtc.nvrtcCompileProgram(handle, len(encoded), encoded)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = _output(handle, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise source_error(program, log or status.name)
        entry = {"cubin": _output(handle, "CUBIN"), "ptx": _output(handle, "PTX").rstrip(b"\0")}
        if program.entry:
            entry["symbol"] = nvrtc.nvrtcGetLoweredName(handle, program.entry.encode())[1]
        if not entry["cubin"]:
            raise CompileError(f"The options {program.options} leave NVRTC with no cubin to run.")
        return entry
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


def _output(handle: Any, kind: str) -> bytes:
    output = bytearray(getattr(nvrtc, f"nvrtcGet{kind}Size")(handle)[1])
    if output:
        getattr(nvrtc, f"nvrtcGet{kind}")(handle, output)
    return bytes(output)
