"""Has clang compile either side of a program's unedited file, with the real C and C++ headers.

So clang alone tells host code from device code, as nvcc would.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached, stamp
from workbench.devices.compiling.program import Program
from workbench.devices.cpu.compiling import (
    device_side,
    host_compiler,
    ir,
    nvidia_libraries,
    spellings,
    toolchain,
)

_INCLUDE = toolchain.ROOT / "include" / "whole_programs"
FOLDERS = (_INCLUDE, toolchain.ROOT / "include")

# clang would refuse or trap on these, where nvcc's host compiler only warns.
_CXX = (
    "-std=c++17 -Wno-c++11-narrowing -Wno-register -Wno-reserved-user-defined-literal "
    "-fno-strict-return"
)
# With a version, clang launches through cudaLaunchKernel.
LAUNCH_FLAGS = "-Xclang -target-sdk-version=12.0"
# This inlines libc++, whose accesses can then be given the lines of the user's calls.
_DEVICE_FLAGS = (
    f"{device_side.FLAGS} {LAUNCH_FLAGS} "
    "-D__exclude_from_explicit_instantiation__=__always_inline__"
)
# These macros may change what the standard headers mean, so they come before the prelude.
FOR_THE_PRELUDE = re.compile(r"-[DU](?:_|NDEBUG)")
_PRELUDE = ("-include", "program_prelude.h")
_STARTS_WITH_IOSTREAM = re.compile(
    r"(?:\s++|//.*+|(?s:/\*.*?\*/)|#\s*include\s*(?!<iostream>)\S++)*+#\s*include\s*<iostream>"
)
_NAMES_THRUST = re.compile("thrust(?:/|::)")
_THRUST_FOR_THE_HOST = "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP"
# Headers whose names a program may use, for what cuda_runtime.h has here.
_ALIASES = (
    "cuda.h cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h device_functions.h "
    "driver_types.h driver_functions.h builtin_types.h vector_types.h vector_functions.h "
    "math_functions.h device_atomic_functions.h sm_20_atomic_functions.h texture_types.h "
    "texture_fetch_functions.h texture_indirect_functions.h surface_functions.h "
    "surface_types.h cuda_texture_types.h cuda_surface_types.h channel_descriptor.h device_types.h "
    "host_defines.h cuda_device_runtime_api.h sm_30_intrinsics.h sm_32_atomic_functions.h "
    "sm_60_atomic_functions.h"
)


def clang(cxx: bool) -> list[str]:
    command = [*host_compiler.clang(cxx), "-fdebug-compilation-dir=.", "-ferror-limit=5"]
    return command + [f"-isystem{each}" for each in FOLDERS] + (_CXX.split() if cxx else [])


def headers_for(texts: Iterable[str]) -> Entry:
    """Return the headers that have no folder of their own, for a program with these texts."""
    aliases = dict.fromkeys(_ALIASES.split(), b"#include <cuda_runtime.h>\n")
    aliases["cuda.h"] += b"#define CUDA_VERSION CUDART_VERSION\n"
    return aliases | nvidia_libraries.included_by(texts).files()


def library_options(texts: Iterable[str]) -> list[str]:
    """CUB's loads include Thrust's iterators, and with them its GPU back end, which fails here.

    A program that names Thrust itself keeps that back end, and so is refused. With the other,
    its vectors would be in host memory.
    """
    if not (cccl := nvidia_libraries.CCCL.folder()):
        return []
    uses_thrust = any(map(_NAMES_THRUST.search, texts))
    return [f"-idirafter{cccl}", *(() if uses_thrust else [_THRUST_FOR_THE_HOST])]


def prelude(flags: str, text: str, options: Sequence[str], copy: Path) -> list[str]:
    """Return the options that include the prelude, which is precompiled to `copy` if it can be.

    The `flags` are the host side's or the device side's. <iostream> would take most of a
    compile, so it is precompiled too if the source's `text` starts with it.
    """
    if any(re.match("-O|--?std=", each) or FOR_THE_PRELUDE.match(each) for each in options):
        return [*_PRELUDE]
    more = "#include <iostream>\n" if _STARTS_WITH_IOSTREAM.match(text) else ""
    copy.write_bytes(_precompiled_prelude(flags, more)["prelude.pch"])
    return ["-include-pch", str(copy), "-Xclang", "-fno-validate-pch"]


@cache
def _precompiled_prelude(flags: str, more: str) -> Entry:
    command = [*clang(cxx=True), *flags.split()]

    def make() -> Entry:
        with toolchain.scratch_folder({"more.cu": more.encode()}) as folder:
            output = ("-Xclang", "-emit-pch", "-fpch-instantiate-templates", "-o", "prelude.pch")
            toolchain.run(folder, *command, *_PRELUDE, "more.cu", *output)
            return {"prelude.pch": (folder / "prelude.pch").read_bytes()}

    # clang knows that it has a header already by the file's time.
    times = stamp(map(str, [*FOLDERS, _INCLUDE / "runtime", host_compiler.zig_library()]))
    return cached(("program prelude", toolchain.fingerprint(), *command, more, times), make)


def kernels_of(program: Program) -> ir.IrModule | str:
    """Return the IR of all the kernels that the file has, or else clang's log."""
    return (_compile_once if program.digest else _compile)(program)


def _compile(program: Program) -> ir.IrModule | str:
    def respelt(text: str) -> str:
        return device_side.respelt(spellings.for_clang(text))

    options = device_side.options_of(program.options)
    headers = [(path, respelt(text)) for path, text in program.headers.files]
    texts = [program.source, *dict(headers).values()]
    with (
        toolchain.scratch_folder(headers_for(texts)) as folder,
        program.headers.laid_out(program.overriding, headers) as ((beside, *others), _),
    ):
        # Quoted includes are first looked for beside it, where our own headers must not be.
        (source := folder / "source" / "source.cu").parent.mkdir()
        source.write_text(respelt(program.text_with_entry), encoding="utf-8")
        options += [f"-iquote{beside}", *(f"-I{each}" for each in others), f"-isystem{folder}"]
        options += prelude(_DEVICE_FLAGS, program.source, options, folder / "prelude.pch")
        command = [*clang(cxx=True), *_DEVICE_FLAGS.split(), *options, *library_options(texts)]
        if (log := toolchain.try_run(folder, *command, source, "-o", "out.ll")) is not None:
            return log
        module = ir.parse((folder / "out.ll").read_text(encoding="utf-8", errors="replace"))
    nvidia_libraries.move_to_callers_lines(module)
    return module


_compile_once = lru_cache(maxsize=16)(_compile)
