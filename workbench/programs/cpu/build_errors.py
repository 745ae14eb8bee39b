"""Turns the compiler's and the linker's logs into errors that say what to change."""

from __future__ import annotations

import re
from pathlib import Path

from workbench.devices.compiling.logs import shortened, without_library_notes
from workbench.devices.cpu.compiling import host_compiler, nvidia_libraries, whole_source
from workbench.errors import CompileError
from workbench.languages.cuda_cpp.program import HEADERS
from workbench.programs.sources import Sources

_LIBRARIES = {
    "cublas": "cuBLAS",
    "cufft": "cuFFT",
    "curand": "cuRAND",
    "cusparse": "cuSPARSE",
    "cusolver": "cuSOLVER",
    "cudnn": "cuDNN",
    "thrust/": "Thrust",
    "nvrtc": "NVRTC",
    "nvtx": "NVTX",
    "nvToolsExt": "NVTX",
    "npp": "NPP",
    "nccl": "NCCL",
    "omp.h": "OpenMP",
    "mpi.h": "MPI",
    "GL/": "OpenGL",
}
_RUN_ON_A_GPU = "Run the program on a GPU. docs/programs.md lists what the CPU device has."
_INSIDE_A_REFUSED_LIBRARY = re.compile(r"(?:In file included from .*\n)+?.*/(thrust|cub/device)/")
_CUBS_ALGORITHMS = "CUB's device-wide algorithms"


def link_error(sources: Sources, missing: list[str], log: str) -> CompileError:
    name = sources.main.filename
    if "main" in missing:
        return CompileError(f"{name} has no main(). To run only its kernels, use wb.kernel.")
    if not missing:
        return CompileError(f"{name} did not link:\n\n{shortened(log)}")
    used = re.search(r"referenced by (\S+):(\d+)", log)
    where = f", which line {used[2]} of {used[1]} uses" if used else ""
    symbol = missing[0].replace("__device_stub__", "")
    return CompileError(
        f"{name} did not link: no source file defines '{symbol}'{where}. Give all of the "
        "program's files. The CPU device has no libraries but those of C and C++."
    )


def compile_error(sources: Sources, name: str, log: str) -> CompileError:
    heading = f"{name} did not compile:"
    # Their errors run to pages.
    if theirs := _INSIDE_A_REFUSED_LIBRARY.match(log):
        what = "Thrust" if theirs[1] == "thrust" else _CUBS_ALGORITHMS
        return CompileError(f"{heading} the CPU device does not have {what}. {_RUN_ON_A_GPU}")
    texts = {each.source.filename: each.source.text.split("\n") for each in sources.files}
    first = next((line for line in log.splitlines() if "error: " in line), "")
    place = re.match(r"(.*?):(\d+):", first)
    if place and 0 < int(place[2]) <= len(lines := texts.get(place[1], [])):
        quoted = lines[int(place[2]) - 1].strip()[:200]
        heading = f"{place[1]} did not compile, at line {place[2]}:\n    {quoted}"
    folders = [*whole_source.FOLDERS, HEADERS, host_compiler.zig_library()]
    report = shortened(without_library_notes(log, folders))
    hint = _about_a_macro(log, folders) or _hint(first)
    return CompileError(f"{heading}\n\n{report}\n\n{hint}".strip())


def _about_a_macro(log: str, folders: list[Path]) -> str:
    """Explain a first error that comes from one of the program's macros, inside a library."""
    libraries = tuple(str(each) for each in (*folders, nvidia_libraries.CCCL.folder()) if each)
    messages = re.findall(r"^(.*?):\d+:\d+: (?:error|note): (.*)", log, re.MULTILINE)
    if len(messages) < 2:
        return ""
    (where, _), (defined_in, note) = messages[:2]
    macro = re.match(r"expanded from macro '(\w+)'", note)
    if not (macro and where.startswith(libraries)) or defined_in.startswith(libraries):
        return ""
    return (
        f"The macro {macro[1]} replaces a name inside a library's header. Rename it, or define it "
        "after the #include lines."
    )


def _hint(error: str) -> str:
    if re.search(r"named '(?:Device[A-Z]\w+|CachingDeviceAllocator)' in namespace 'cub'", error):
        return f"The CPU device does not have {_CUBS_ALGORITHMS}. {_RUN_ON_A_GPU}"
    if member := re.search(r"no member named '(\w+)' in '(cuda\w+)'", error):
        return f"If {member[2]} has {member[1]} in CUDA, the CPU device lacks it. {_RUN_ON_A_GPU}"
    if header := re.search(r"'(.*)' file not found", error):
        needs = nvidia_libraries.included_by([f"#include <{header[1]}>"])
        if needs.missing and not header[1].startswith("thrust/"):
            return needs.advice()
        for start, library in _LIBRARIES.items():
            if header[1].startswith(start):
                return f"The CPU device does not have {library} for whole programs. {_RUN_ON_A_GPU}"
        return f"If {header[1]} is your own, give its folder with -I."
    if "'main'" in error and re.search("no template named|type specifier", error):
        return "Write `int main(`. The CPU device's compiler needs the type."
    if "variable-sized object" in error:
        return "Only GCC takes that. Make the length const, or fill the array in a loop."
    if name := re.search(
        r"(?:undeclared identifier|type name|type) '((?:cuda|cu|CU)[A-Z_a-z]\w*)'", error
    ):
        return f"If {name[1]} is part of CUDA, the CPU device does not have it. {_RUN_ON_A_GPU}"
    return ""
