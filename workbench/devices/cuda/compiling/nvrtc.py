"""Compiles CUDA C++ for a GPU. Needs NVRTC, but no GPU, driver or CuPy."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import NamedTuple

from workbench.devices.compiling.disk_cache import Entry, cached, stamp
from workbench.devices.compiling.program import Assembly, MachineCode, Program, source_error
from workbench.devices.cuda.compiling import nvrtc_call, targets, toolkit, whole_source
from workbench.devices.cuda.compiling.nvrtc_pool import NvrtcPool
from workbench.devices.cuda.compiling.ptx import ENTRY, has_variables, ptx_entries
from workbench.errors import CompileError, DeviceError
from workbench.model.launch.signature import Signature
from workbench.model.launch.types import Array, CType, Pointer, Struct

# The linker name of an instance spells a kernel's parameter types, even for extern "C".
_TYPE_OF = "__wb_type_of"
_TYPE_DECLARATION = f"template <class> __global__ void {_TYPE_OF}();\n"

Caller = Callable[[bytes, list[bytes], list[bytes]], nvrtc_call.Result]


class _RejectedError(Exception):
    """NVRTC did not compile a source."""

    def __init__(self, log: str) -> None:
        self.log = log


class CompiledKernel(NamedTuple):
    """`spills` is the bytes of spill stores that ptxas reports.

    `variables` has the types of the source's variables by linker name, and None for a `const` one.
    """

    symbol: str
    cubin: bytes
    ptx: str
    signature: Signature
    spills: int | None
    variables: dict[str, CType | None]


def version() -> str:
    return "{}.{}".format(*toolkit.version())


def _call_here(text: bytes, names: list[bytes], options: list[bytes]) -> nvrtc_call.Result:
    return nvrtc_call.call(toolkit.library(), text, names, options)


def kernel_symbols(program: Program, arch: str) -> list[str]:
    return ptx_entries(_compile(program, arch, True, _call_here)["ptx"].decode())


def compile_module(program: Program, arch: str) -> tuple[bytes, list[str]]:
    """Return a cubin, and the linker names of its kernels."""
    built = _compile(program, arch, False, _call_here)
    return built["cubin"], ptx_entries(built["ptx"].decode())


def compile_kernel(
    program: Program,
    arch: str,
    caller: Caller = _call_here,
    signatures: dict[bytes, Signature] | None = None,
) -> CompiledKernel:
    """Compile twice: once to run, and once with debug information for the signature.

    With `signatures`, the second compile is skipped for parameter types that were seen before,
    unless the source has variables, whose types it gives too.
    """
    from workbench.devices.compiling.dwarf import read_signature, read_variables

    real = _compile(program, arch, False, caller)
    symbol, ptx, types = real["symbol"].decode(), real["ptx"].decode(), real.get("types", b"")
    declared = next((m[2] or "" for m in ENTRY.finditer(ptx) if m[1] == symbol), None)
    if declared is None:
        raise CompileError(f"'{program.entry}' is not a __global__ function with a body.")
    signature = None if signatures is None else signatures.get(types)
    variables, declares_any = {}, has_variables(ptx)
    if signature is None or declares_any:
        debug = _compile(program, real["target"].decode(), True, caller)
        variables = read_variables(debug["cubin"], relocate=False) if declares_any else {}
        alignments = [_alignment(each) for each in declared.split(",") if each.strip()]
        signature = read_signature(debug["cubin"], debug["symbol"].decode(), alignments, False)
        if signatures is not None and types and all(_fixed(p.type) for p in signature.layout):
            signatures[types] = signature
    spills = _reported(real, "bytes spill stores")
    return CompiledKernel(symbol, real["cubin"], ptx, signature, spills, variables)


def assemble(program: Program, arch: str) -> Assembly:
    built = _compile(program, arch, False, _call_here)
    registers, shared = _reported(built, "registers"), _reported(built, "bytes smem")
    spills = _reported(built, "bytes spill stores")
    return Assembly(arch, built["ptx"].decode(), registers, spills, shared or 0)


def machine_code(program: Program, arch: str) -> MachineCode:
    from workbench.devices.cuda.compiling.cubin import have_same_code

    plain = _compile(program, arch, False, _call_here)
    symbol = plain["symbol"].decode()
    if program.override:
        if not program.override.image.startswith(b"\x7fELF"):
            raise DeviceError("An ir_override of PTX has no SASS until the driver compiles it.")
        return MachineCode(program.override.image, symbol, "")
    image = _compile(program, arch, False, _call_here, with_lines=True)["cubin"]
    exact = have_same_code(image, plain["cubin"], symbol)
    return MachineCode(image, symbol, program.source, program.filename, exact)


def _reported(built: Entry, unit: str) -> int | None:
    """Read a figure from the two lines that ptxas writes about the kernel."""
    symbol, log = re.escape(built["symbol"].decode()), built["log"].decode(errors="replace")
    lines = re.search(rf"properties for {symbol}\n.*\n.*", log)
    figure = re.search(rf"(\d+) {unit}", lines[0]) if lines else None
    return int(figure[1]) if figure else None


@contextmanager
def parallel_compiler(arch: str) -> Iterator[Callable[[Program], CompiledKernel]]:
    """Give a `compile_kernel` for many configs of one source, to call from one thread per core."""
    with closing(NvrtcPool(toolkit.library_path())) as pool:
        yield partial(compile_kernel, arch=arch, caller=pool.call, signatures={})


def _fixed(ctype: CType) -> bool:
    """Tell whether a type's name settles its layout. A macro can change a user's struct."""
    if isinstance(ctype, Pointer):
        return _fixed(ctype.target)
    if isinstance(ctype, Array):
        return _fixed(ctype.element)
    return not isinstance(ctype, Struct) or ctype.vector or ctype.tag in ("bounds", "wb::bounds")


def _alignment(declaration: str) -> int:
    # In `.param .u64 .ptr .align 1 p`, the alignment is that of the target, not the pointer.
    match = re.search(r"\.param\s+(?:\.align\s+(\d+)|\.[a-z](\d+))", declaration)
    assert match, declaration
    return int(match[1]) if match[1] else int(match[2]) // 8


@cache
def _installation() -> str:
    """A new patch release of NVRTC, or of its headers, keeps the version and the folders."""
    return stamp([toolkit.library_path(), *map(str, toolkit.header_folders())])


def _compile(
    program: Program, arch: str, debug: bool, caller: Caller, with_lines: bool = False
) -> Entry:
    """Compile for the GPU's specific target if the source needs it, unless an option names one.

    An `unedited` source goes to NVRTC only if nvcc does not compile it.
    """
    named = targets.named_in(program.options)
    target = named or targets.first_choice(program, arch)
    options = _options(program, debug, with_lines)
    whole = whole_source.build(program, [f"-arch={target}", *options]) if program.unedited else ""
    if not isinstance(whole, str):
        return whole | {"target": target.encode()}
    options = _own_options(program) + options

    def run(target: str) -> Entry:
        chosen = options if named else [f"-arch={target}", *options]
        built = _run(program, chosen, caller, bool(program.entry) and not debug)
        return built | {"target": target.encode()}

    def build() -> Entry:
        if not named:
            toolkit.require_architecture(targets.number(target))
        for each in dict.fromkeys([target] if named else [target, targets.specific(target)]):
            try:
                return run(each)
            except _RejectedError as error:
                log = error.log
            if not targets.may_need_specific(log):
                break
        if whole:
            raise source_error(program.as_written(program.entry), whole, library=())
        texts = [program.source, *(text for _, text in program.headers.files)]
        hint = targets.explain(log, each) or toolkit.advice_on_headers(texts)
        hint = hint or toolkit.advice_on_old_cub(log)
        rejection = source_error(program, log, hint, library=toolkit.header_folders())
        if hint:
            # The name is no macro that a config has yet to give.
            rejection.undefined = None
        raise rejection

    return cached(("nvrtc", version(), _installation(), program.digest, target, *options), build)


def _own_options(program: Program) -> list[str]:
    """Return those that NVRTC needs and nvcc does not."""
    options = [f"-I{folder}" for folder in toolkit.header_folders()]
    # NVRTC's own cache would start the driver in each process, and leave out ptxas's report.
    if toolkit.version() >= (12, 9) and not any(o.endswith("-no-cache") for o in program.options):
        options.append("--no-cache")
    return options


def _options(program: Program, debug: bool, with_lines: bool) -> list[str]:
    given, options = list(program.options), []
    if not any(option.lstrip("-").startswith("std") for option in given):
        options.append("-std=c++17")
    if debug:
        clashing = ("-G", "--device-debug", "-dopt", "--dopt", "-lineinfo", "--generate-line-info")
        given = [option for option in given if not option.startswith(clashing)] + ["-G"]
    else:
        options.append("-Xptxas=-v")
        if program.max_registers:
            given = [option for option in given if "maxrregcount" not in option]
            given.append(f"--maxrregcount={program.max_registers}")
    options += given
    if with_lines and not {"-G", "-lineinfo", "--generate-line-info"}.intersection(given):
        options.append("-lineinfo")
    return options


def _run(program: Program, options: list[str], caller: Caller, with_types: bool) -> Entry:
    text, names = program.text, {"symbol": program.entry} if program.entry else {}
    if with_types:
        text += _TYPE_DECLARATION
        names["types"] = f"{_TYPE_OF}<decltype(&{program.entry})>"
    with program.include_options() as includes:
        encoded = [os.fsencode(option) for option in (*includes, *options)]
        expressions = [name.encode() for name in names.values()]
        compiled, log, cubin, ptx, lowered = caller(text.encode(), expressions, encoded)
    if not compiled:
        report = re.sub(r"(?m)^ptxas +(info|\.) .*\n?", "", log.decode(errors="replace"))
        if with_types and _TYPE_OF in report:
            return _run(program, options, caller, with_types=False)
        raise _RejectedError(report)
    if not cubin:
        raise CompileError(f"The options {program.options} leave NVRTC with no cubin to run.")
    return {"cubin": cubin, "ptx": ptx, "log": log, **dict(zip(names, lowered, strict=True))}
