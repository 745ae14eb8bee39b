"""Compiles CUDA C++ to unoptimized LLVM IR for a GPU, with clang."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.compiling.program import (
    ENTRY_FILE,
    ENTRY_VARIABLE,
    Program,
    SourceError,
    source_error,
)
from workbench.devices.cpu.compiling import (
    device_side,
    host_compiler,
    ir,
    nvidia_libraries,
    toolchain,
    whole_source,
)
from workbench.errors import CompileError

_INCLUDE = toolchain.ROOT / "include"
_FLAGS = (
    f"--target=x86_64-linux-gnu {device_side.FLAGS} -nostdinc -std=c++17 -fno-exceptions -fno-rtti "
    "-fdebug-compilation-dir=. -w -Wno-c++11-narrowing -Wno-register -fno-color-diagnostics "
    "-ferror-limit=5"
)
_CLANG = ("clang", *_FLAGS.split(), "-isystem", str(_INCLUDE))
_PRELUDE = ("-include", str(_INCLUDE / "prelude.h"))
# The cache's key covers the headers' contents. clang would also compare their times.
_PRECOMPILED_PRELUDE = ("-include-pch", "prelude.pch", "-Xclang", "-fno-validate-pch")

_NOT_COVERED = re.compile(
    r"file not found|in namespace '(?:cooperative_groups|cuda|nvcuda)|undeclared identifier '[_a-z]"
    r"|(?:unknown type name|no template named) '(?:__|cuda|curand|CU[a-z]|texture'|surface')"
    r"|not supported for __shared__|to follow '#pragma unroll'"
)
_NOT_COVERED_HINT = (
    "If this is valid CUDA, the CPU device does not cover it. docs/cpu-device.md has the list."
)
_FUNCTION_AS_VALUE = re.compile("couldn't infer template argument|overloaded function")


def compile_kernel(program: Program) -> tuple[ir.IrModule, ir.IrFunction]:
    """Return the program's IR and its entry, from the whole file or else without its host code.

    With NVIDIA's libraries the order is the reverse, since in a whole file they use more built-in
    functions that the CPU device lacks.
    """
    edited = _ir_for_entry(program) if _libraries(program).folders else None
    whole = None if isinstance(edited, ir.IrModule) else _kernel_in_whole_file(program)
    if isinstance(whole, tuple):
        return whole
    edited = edited or _ir_for_entry(program)
    if isinstance(edited, ir.IrModule):
        return edited, _entry_of(program, edited)
    if whole is None:
        raise _error(program, edited)
    raise _error(program.as_written(program.entry), whole)


def _kernel_in_whole_file(program: Program) -> tuple[ir.IrModule, ir.IrFunction] | str | None:
    """A kernel that a program launched is looked for in the IR that all of its kernels share."""
    if program.built:
        shared = whole_file(program)
        if not isinstance(shared, ir.IrModule):
            return shared
        kernels = [each.name for each in shared.functions.values() if each.is_kernel]
        if symbol := program.built.among(kernels):
            return shared, shared.functions[symbol]
    own = whole_file(program, program.entry)
    return (own, _entry_of(program, own)) if isinstance(own, ir.IrModule) else own


def whole_file(program: Program, entry: str | None = None) -> ir.IrModule | str | None:
    """Return the IR or the log of the unedited source, or None where that is not compiled."""
    if program.unedited and host_compiler.has_glibc():
        return whole_source.kernels_of(program.as_written(entry))
    return None


def _entry_of(program: Program, module: ir.IrModule) -> ir.IrFunction:
    entry = ir.GLOBAL.search(module.variables[ENTRY_VARIABLE].initializer or "")
    kernel = module.functions.get(entry[1]) if entry else None
    if kernel is None or not kernel.is_kernel:
        raise CompileError(f"'{program.entry}' is not a __global__ function with a body.")
    return kernel


def compile_to_ir(program: Program) -> ir.IrModule:
    """Return the program's IR, which callers share and must not change."""
    result = _ir_for_entry(program)
    if isinstance(result, str):
        raise _error(program, result)
    return result


def kernel_symbols(program: Program) -> list[str]:
    """Return the linker names of the program's kernels."""
    result = whole_file(program) or _ir_for_entry(_with_likely_entry(program))
    if isinstance(result, str) and ENTRY_FILE in result:
        result = _ir_or_log(program)
    if isinstance(result, str):
        raise _error(program, result)
    return [each.name for each in result.functions.values() if each.is_kernel]


def _ir_for_entry(program: Program) -> ir.IrModule | str:
    """What this device lacks may be needed only by the file's other kernels, which can then go."""
    result = _ir_or_log(program)
    if isinstance(result, str) and program.entry and not _is_mistake(result):
        alone = program.without_unused_code()
        if alone.compiler_input != program.compiler_input:
            return _ir_or_log(alone)
    return result


def _with_likely_entry(program: Program) -> Program:
    """A source's only kernel is compiled next. If it is the entry now, clang runs only once."""
    names = re.findall(r"__global__\s+void\s+(\w+)\s*\(", program.source)
    # To name a template would add an instance to the kernels.
    if program.entry or len(names) != 1 or "template" in program.source:
        return program
    named = replace(program, entry=names[0])
    return named if named.compiler_input == program.compiler_input else program


def _ir_or_log(program: Program) -> ir.IrModule | str:
    """Recent results are kept, since a kernel's run, check and trace start from the same IR."""
    run, libraries = _run_clang_once if program.digest else _run_clang, _libraries(program)
    result = run(program, libraries)
    if isinstance(result, str) and libraries.fail_by_themselves(result):
        # A header that does not compile is no matter if the kernels do not use it.
        without = run(program, nvidia_libraries.NONE)
        return result if isinstance(without, str) else without
    if isinstance(result, str) and _FUNCTION_AS_VALUE.search(result):
        plain = run(program, libraries, "-D__WB_PLAIN_MATH")
        return result if isinstance(plain, str) else plain
    return result


def _headers(program: Program) -> dict[Path, str]:
    return dict((*program.headers.files, *program.compiler_input.headers))


def _libraries(program: Program) -> nvidia_libraries.Found:
    return nvidia_libraries.included_by([program.text, *_headers(program).values()])


def _run_clang(
    program: Program, libraries: nvidia_libraries.Found, *more: str
) -> ir.IrModule | str:
    text = device_side.respelt(program.text_with_entry)
    headers = [(path, device_side.respelt(each)) for path, each in _headers(program).items()]
    options = [*device_side.options_of(program.options), *more]
    # An option may change what the prelude means.
    prelude, files = (_PRELUDE, {}) if options else (_PRECOMPILED_PRELUDE, _precompiled_prelude())
    options, files = options + libraries.options(), files | libraries.files()
    with (
        toolchain.scratch_folder({"source.cu": text.encode(), **files}) as folder,
        program.headers.include_options(program.overriding, headers) as paths,
    ):
        log = toolchain.try_run(
            folder, *_CLANG, *prelude, *options, *paths, "source.cu", "-o", "out.ll"
        )
        if log is None:
            module = ir.parse((folder / "out.ll").read_text(encoding="utf-8", errors="replace"))
            if libraries.folders:
                nvidia_libraries.move_to_callers_lines(module)
            return module
    if not re.search(r"\d+ errors? generated", log):
        # clang crashed or was killed, so the result is not one to keep.
        raise _error(program, log)
    return log


_run_clang_once = lru_cache(maxsize=8)(_run_clang)


@cache
def _precompiled_prelude() -> Entry:
    """Parsing the prelude would take most of the time that clang spends on a small kernel."""

    def build() -> Entry:
        with toolchain.scratch_folder({"empty.cu": b""}) as folder:
            output = ("-Xclang", "-emit-pch", "-o", "prelude.pch")
            toolchain.run(folder, *_CLANG, *_PRELUDE, "empty.cu", *output)
            return {"prelude.pch": (folder / "prelude.pch").read_bytes()}

    # It names the headers by their paths.
    return cached(("cpu prelude", toolchain.fingerprint(), str(_INCLUDE)), build)


def _is_mistake(log: str) -> bool:
    """Tell whether the first error is plainly one for a GPU too: bad syntax, or a misspelt name."""
    message, _, quoted = log.partition("error: ")[2].partition("\n")
    if not (unknown := re.match(r"use of undeclared identifier '(\w+)'", message)):
        return message.startswith(("expected", "extraneous")) and "pragma" not in message
    name = unknown[1]
    # clang also offers a near name for a real one that we lack, so only case marks a typo.
    if f"did you mean '{name.lower()}'" in message.lower():
        return True
    # Of the names that we lack, only functions, templates and namespaces have no CUDA prefix.
    is_called = re.search(rf"\b{name}(?:\s*\(|::|<)", quoted)
    return not (is_called or name.startswith(("__", "cuda", "curand", "CU")))


def _error(program: Program, log: str) -> SourceError:
    libraries, hints = _libraries(program), []
    if libraries.missing:
        hints.append(libraries.advice())
    elif not _is_mistake(log):
        if "kernel launch from __device__" in log:
            hints.append("The CPU device does not model launches from a kernel, with any option.")
        elif "__host__ function" in log:
            hints.append("A kernel can call only functions that are marked __device__.")
        elif "__host__ variable" in log:
            hints.append("A kernel cannot use a host variable. Make it constexpr, or a parameter.")
        elif "non-scalar arg to printf" in log:
            hints.append("printf takes numbers and pointers. Pass a member, such as blockDim.x.")
        elif _NOT_COVERED.search(log) or libraries.fail_by_themselves(log):
            hints.append(_NOT_COVERED_HINT)
        if not program.entry and program.source.count("__global__") > 1:
            hints.append("A kernel that does not use this code may still run. Give its name.")
    return source_error(
        program,
        log,
        " ".join(hints),
        library=[_INCLUDE, host_compiler.zig_library(), *libraries.folders],
    )
