"""Compiles CUDA C++ to unoptimized LLVM IR for a GPU, with clang."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.compiling.program import ENTRY_FILE, Program, SourceError, source_error
from workbench.devices.cpu.abi import MAX_LOCAL_BYTES
from workbench.devices.cpu.compiling import ir, nvidia_libraries, toolchain
from workbench.devices.cpu.compiling.ptx.syntax import with_percents_doubled

ENTRY_VARIABLE = "__wb_entry"

_INCLUDE = toolchain.ROOT / "include"
_FLAGS = (
    "--target=x86_64-linux-gnu -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 "
    "--cuda-feature=+ptx80 -nocudainc -nocudalib --cuda-path=/nonexistent -nostdinc -std=c++17 "
    "-O0 -Xclang -disable-O0-optnone -g -Xclang -debug-info-kind=standalone "
    "-ftrivial-auto-var-init=pattern -fno-discard-value-names -fno-exceptions -fno-rtti "
    f"-ftrivial-auto-var-init-max-size={MAX_LOCAL_BYTES} -fdebug-compilation-dir=. "
    "-w -Wno-c++11-narrowing -Wno-register -fno-color-diagnostics -ferror-limit=5 -S -emit-llvm"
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
# nvcc ignores one that no loop follows, but clang refuses it.
_STRAY_UNROLL = re.compile(
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+unroll\b[^\n/\\]*(?=$|/[/*])(?!.*\n\s*(?:for|while|do)\b)"
)


def takes_option(option: str) -> bool:
    """Tell whether one of NVRTC's options has an effect here."""
    return option.lstrip("-").startswith(("std=", "U", "pre-include="))


def compile_to_ir(program: Program) -> ir.IrModule:
    """Return the program's IR, which callers share and must not change."""
    result = _ir_for_entry(program)
    if isinstance(result, str):
        raise _error(program, result)
    return result


def kernel_symbols(program: Program) -> list[str]:
    """Return the linker names of the program's kernels."""
    result = _ir_for_entry(_with_likely_entry(program))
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
    text = with_percents_doubled(_STRAY_UNROLL.sub("", program.text))
    headers = [(path, with_percents_doubled(each)) for path, each in _headers(program).items()]
    if program.entry:
        text += f'#line 1 "{ENTRY_FILE}"\n'
        text += f"__device__ void* {ENTRY_VARIABLE} = (void*)&{program.entry};\n"
    taken = ("-" + option.lstrip("-") for option in program.options if takes_option(option))
    options = [re.sub("^-pre-include=", "--include=", option) for option in taken] + [*more]
    # An option may change what the prelude means.
    prelude, files = (_PRELUDE, {}) if options else (_PRECOMPILED_PRELUDE, _precompiled_prelude())
    options, files = options + libraries.options(), files | libraries.files()
    with (
        toolchain.scratch_folder({"source.cu": text.encode(), **files}) as folder,
        program.headers.include_options(dict(program.defines), headers) as paths,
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
        elif "non-scalar arg to printf" in log:
            hints.append("printf takes numbers and pointers. Pass a member, such as blockDim.x.")
        elif _NOT_COVERED.search(log) or libraries.fail_by_themselves(log):
            hints.append(_NOT_COVERED_HINT)
        if not program.entry and program.source.count("__global__") > 1:
            hints.append("A kernel that does not use this code may still run. Give its name.")
    return source_error(program, log, " ".join(hints), library=[_INCLUDE, *libraries.folders])
