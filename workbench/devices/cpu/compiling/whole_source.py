"""Has clang compile either side of a program's unedited file, with the real C and C++ headers.

So clang alone tells host code from device code, as nvcc would.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached, stamp
from workbench.devices.compiling.program import Program
from workbench.devices.cpu.compiling import device_side, host_compiler, ir, spellings, toolchain

_INCLUDE = toolchain.ROOT / "include" / "whole_programs"
FOLDERS = (_INCLUDE, toolchain.ROOT / "include")

# clang would refuse or trap on these, where nvcc's host compiler only warns.
_CXX = (
    "-std=c++17 -Wno-c++11-narrowing -Wno-register -Wno-reserved-user-defined-literal "
    "-fno-strict-return"
)
# With a version, clang launches through cudaLaunchKernel.
LAUNCHES = "-Xclang -target-sdk-version=12.0"
_DEVICE_SIDE = f"{device_side.FLAGS} {LAUNCHES}"
_PRELUDE = ("-include", "program_prelude.h")
_STARTS_WITH_IOSTREAM = re.compile(
    r"(?:\s++|//.*+|(?s:/\*.*?\*/)|#\s*include\s*(?!<iostream>)\S++)*+#\s*include\s*<iostream>"
)
# Headers whose names a program may use, for what cuda_runtime.h has here.
_ALIASES = (
    "cuda.h cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h device_functions.h "
    "driver_types.h driver_functions.h builtin_types.h vector_types.h vector_functions.h "
    "math_functions.h device_atomic_functions.h sm_20_atomic_functions.h texture_types.h "
    "texture_fetch_functions.h texture_indirect_functions.h surface_functions.h"
)


def clang(cxx: bool) -> list[str]:
    command = [*host_compiler.clang(cxx), "-fdebug-compilation-dir=.", "-ferror-limit=5"]
    return command + [f"-isystem{each}" for each in FOLDERS] + (_CXX.split() if cxx else [])


def alias_headers() -> Entry:
    texts = dict.fromkeys(_ALIASES.split(), b"#include <cuda_runtime.h>\n")
    return texts | {"cuda.h": texts["cuda.h"] + b"#define CUDA_VERSION CUDART_VERSION\n"}


def prelude(side: str, text: str, options: Sequence[str], copy: Path) -> list[str]:
    """Return the options that include the prelude, which is precompiled to `copy` if it can be.

    `side` has the flags for the host's side or the device's. <iostream> would take most of a
    compile, so it is precompiled too if the source's `text` starts with it.
    """
    if any(re.match(r"-O|--?std=|-[DU](?:_|NDEBUG)", each) for each in options):
        return [*_PRELUDE]
    more = "#include <iostream>\n" if _STARTS_WITH_IOSTREAM.match(text) else ""
    copy.write_bytes(_precompiled_prelude(side, more)["prelude.pch"])
    return ["-include-pch", str(copy), "-Xclang", "-fno-validate-pch"]


@cache
def _precompiled_prelude(side: str, more: str) -> Entry:
    command = [*clang(cxx=True), *side.split()]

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
    with (
        toolchain.scratch_folder(alias_headers()) as folder,
        program.headers.laid_out(dict(program.defines), headers) as ((beside, *others), _),
    ):
        # Quoted includes are first looked for beside it, where our own headers must not be.
        (source := folder / "source" / "source.cu").parent.mkdir()
        source.write_text(respelt(program.text_with_entry), encoding="utf-8")
        options += [f"-iquote{beside}", *(f"-I{each}" for each in others), f"-isystem{folder}"]
        options += prelude(_DEVICE_SIDE, program.source, options, folder / "prelude.pch")
        command = [*clang(cxx=True), *_DEVICE_SIDE.split(), *options]
        if (log := toolchain.try_run(folder, *command, source, "-o", "out.ll")) is not None:
            return log
        return ir.parse((folder / "out.ll").read_text(encoding="utf-8", errors="replace"))


_compile_once = lru_cache(maxsize=16)(_compile)
