"""Compiles a program's host code, and links it into an executable. Its kernels are not in that."""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.compiling.program import CODE_OPTIONS
from workbench.devices.cpu.compiling import (
    front_end,
    host_compiler,
    spellings,
    toolchain,
    whole_source,
)
from workbench.errors import ArgumentValueError, DeviceError
from workbench.languages.cuda_cpp.program import HEADERS
from workbench.programs.cpu import build_errors, cxx_library
from workbench.programs.kernel_definitions import program_of
from workbench.programs.sources import Sources

_HERE = Path(__file__).parent

# As with nvcc, host code is not optimized unless an option asks for it.
_COMMON = "-c -gline-tables-only -gdwarf-4"
_CUDA = (
    "-x cuda --cuda-host-only --cuda-gpu-arch=sm_90 --cuda-path=/nonexistent -nocudainc -nocudalib "
    + whole_source.LAUNCH_FLAGS
)
_TAKEN = re.compile(r"-[IDU].+|-O[0-3]|--?std=c\+\+2\d")
_NO_EFFECT = re.compile(
    r"--?(?:std=c\+\+1[147]$|arch|gpu-architecture|gencode|code|rdc|lineinfo|[gGw]$|m64|expt-|extended-lambda|Wno-"
    r"|default-stream|l(?:m|pthread|rt|dl|cudart|stdc\+\+)$|pthread|L)"
)


def build(sources: Sources, folder: Path) -> Path:
    options = [each for each in sources.options if _is_taken(each)]
    texts = [*sources.texts, *sources.own_headers.values()]
    _written(whole_source.headers_for(texts), folder)
    options = _with_macros_in(folder / "macros.h", options) + whole_source.library_options(texts)
    for number, (path, text) in enumerate(sources.own_headers.items()):
        if (respelt := spellings.for_clang(text)) != text:
            (copy := folder / f"header{number}.h").write_text(respelt, encoding="utf-8")
            options += ["-Xclang", "-remap-file", "-Xclang", f"{path};{copy}"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        numbers = range(len(sources.files))
        compiled = pool.map(lambda n: _compile(sources, n, options, folder), numbers)
        # The kernels' IR is kept for their first launch, which also reports any error.
        for number in (n for n in numbers if sources.files[n].suffix == ".cu"):
            pool.submit(lambda n: front_end.whole_file(program_of(sources, n)), number)
        _link(sources, [*compiled, *_written(_start_objects(), folder)], folder)
    return folder / "program"


def _with_macros_in(header: Path, options: list[str]) -> list[str]:
    """Move -D and -U to a header that follows the prelude, in which T and n are names too."""
    lines, others = [], []
    for each in options:
        if each[:2] not in ("-D", "-U") or whole_source.FOR_THE_PRELUDE.match(each):
            others.append(each)
            continue
        name, equals, value = each[2:].partition("=")
        lines.append(f"#undef {name.partition('(')[0]}")
        lines += [f"#define {name} {value if equals else 1}"] if each[1] == "D" else []
    header.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return others


def _is_taken(option: str) -> bool:
    if not (
        _TAKEN.fullmatch(option) or _NO_EFFECT.match(option) or re.fullmatch(CODE_OPTIONS, option)
    ):
        raise ArgumentValueError(
            f"The CPU device cannot build a program with '{option}'. It takes -I, -D, -U, -O and "
            "-std=, and passes over options for a GPU, such as -arch=sm_90."
        )
    return _TAKEN.fullmatch(option) is not None


def _compile(sources: Sources, number: int, options: list[str], folder: Path) -> str:
    file, output = sources.files[number], f"{number}.o"
    command = [*whole_source.clang(cxx=file.suffix != ".c"), *_COMMON.split()]
    command += [f"-iquote{file.source.folder}", f"-isystem{HEADERS}", f"-isystem{folder}"]
    command += [re.sub("^--", "-", o) for o in options if file.suffix != ".c" or "std=" not in o]
    if file.suffix == ".cu":
        # In place of its GPU code, a file holds its number, which start.c reads.
        (folder / f"{number}.txt").write_text(f"{number}\0")
        command += f"{_CUDA} -Xclang -fcuda-include-gpubinary -Xclang {number}.txt".split()
        side = f"{_COMMON} {_CUDA}"
        command += whole_source.prelude(side, file.source.text, options, folder / f"{number}.pch")
    # Quoted includes are first looked for beside it, where our own headers must not be.
    (own := folder / f"source{number}").mkdir()
    copy = file.write_to(own, number, spellings.for_clang).relative_to(folder)
    log = toolchain.try_run(folder, *command, "-include", "macros.h", copy, "-o", output)
    if log is not None:
        raise build_errors.compile_error(sources, file.source.filename, log)
    return output


@cache
def _fingerprint() -> tuple[str, ...]:
    files = sorted(each for each in _HERE.parent.rglob("*") if each.suffix in (".h", ".c"))
    digest = hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()
    return digest, toolchain.fingerprint(), *host_compiler.cache_key()


@cache
def _start_objects() -> Entry:
    """Host code converts half and bfloat16 with the same functions as kernels do."""

    def make() -> Entry:
        sources = [_HERE / "start.c", _HERE / "host_math.c", _HERE.parent / "connection.c"]
        sources += [toolchain.ROOT / "runtime" / each for each in ("narrow_floats.c", "rounding.c")]
        with toolchain.scratch_folder({}) as folder:
            toolchain.run(folder, *host_compiler.clang(cxx=False), "-c", "-O1", *sources)
            return {each.name: each.read_bytes() for each in folder.glob("*.o")}

    return cached(("program start", *_fingerprint()), make)


def _written(objects: Entry, folder: Path) -> list[str]:
    for name, content in objects.items():
        (folder / name).write_bytes(content)
    return list(objects)


@cache
def _system_libraries() -> tuple[str, ...]:
    """Return the dynamic loader, and then the libraries. No development package is needed."""
    names = ("libc.so.6", "libm.so.6", "libgcc_s.so.1", "libpthread.so.0", "librt.so.1")
    loader = {"x86_64": "ld-linux-x86-64.so.2"}.get(
        toolchain.host().machine, "ld-linux-aarch64.so.1"
    )
    found = []
    for name in (loader, *names):
        try:
            # A handle is a `struct link_map`, whose second word is the file's path.
            handle = ctypes.CDLL(None).dlopen
            handle.restype = ctypes.POINTER(ctypes.c_char_p)
            found.append(os.fsdecode(handle(name.encode(), os.RTLD_LAZY)[1]))
        except ValueError:
            raise DeviceError(f"wb.run needs the system's {name}, and did not find it.") from None
    return tuple(found)


def _link(sources: Sources, objects: list[str], folder: Path) -> None:
    """Each try tells which parts of the C++ library are still missing."""
    loader, *libraries = _system_libraries()
    command = ["ld.lld", "--eh-frame-hdr", "--gc-sections", "--error-limit=0", "--threads=1"]
    command += ["--allow-shlib-undefined", f"--dynamic-linker={loader}", "-o", "program", *objects]
    command += ["--wrap=fread", "--wrap=fwrite"]
    # The emulator would take a pointer to a low address for a null one.
    command.append(f"--image-base={1 << 36:#x}")
    command += [f"--rpath={each}" for each in {os.path.dirname(path) for path in libraries}]
    parts, archive = set[cxx_library.Part](), list[str]()
    while log := toolchain.try_run(
        folder, *command, "--start-lib", *archive, "--end-lib", *libraries, loader
    ):
        missing = re.findall(r"undefined (?:hidden )?symbol: (.*)", log)
        if not (needed := cxx_library.parts_for(missing) - parts):
            raise build_errors.link_error(sources, missing, log)
        parts |= needed
        for part in sorted(needed):
            archive += _written(cxx_library.objects_of(part), folder)
