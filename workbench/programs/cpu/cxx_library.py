"""Builds the parts of the C++ standard library that a program needs, once for each machine.

`zig c++` would build all of it for the first program, which takes minutes.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.cpu.compiling import host_compiler, toolchain


class Part(NamedTuple):
    """`symbols` matches the names that it defines. `files` are in libcxx/src, or else `abi`'s."""

    title: str
    symbols: str
    files: str
    abi: str = ""


# A symbol belongs to the first part that matches it.
PARTS = (
    Part(
        "file systems",
        r"::filesystem::",
        "filesystem/directory_entry filesystem/directory_iterator filesystem/filesystem_clock "
        "filesystem/filesystem_error filesystem/operations filesystem/path",
    ),
    Part(
        "streams",
        r"stream|_ios\b|ios_base|buf<|locale|ctype|codecvt|collate|punct|num_[gp]|time_[gp]"
        r"|money_|::w?c(?:in|out|err|log)$",
        "locale ios.instantiations iostream ios ostream fstream",
    ),
    Part("regular expressions", r"regex|__get_c(?:ollation_|lass)name|__match_any", "regex"),
    Part("sorting", r"::__sort<", "algorithm"),
    Part("clocks", r"^std::__1::chrono::", "chrono"),
    Part("random numbers", r"random_device|__rs_", "random random_shuffle"),
    Part("number formats", r"_chars", "charconv ryu/d2fixed ryu/d2s ryu/f2s"),
    Part(
        "threads",
        r"thread|mutex|condition_variable|future|promise|__assoc_|atomic|barrier",
        "thread mutex mutex_destructor condition_variable condition_variable_destructor future "
        "shared_mutex atomic barrier",
    ),
    Part(
        "vocabulary types",
        r"bad_(?:any|optional|variant|function)|valarray|placeholders|pmr::",
        "any optional variant functional valarray bind memory_resource",
    ),
    Part(
        "strings and errors",
        r"basic_string|::to_w?string|::sto\w+\(|__next_prime|__hash_|__shared_|bad_weak_ptr"
        r"|system_error|_category|error_co|__call_once|::align\(",
        "string hash memory system_error error_category call_once",
    ),
    Part(
        "new and exceptions",
        "",
        "exception stdexcept new_helpers new_handler verbose_abort",
        "abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage "
        "cxa_guard cxa_handlers cxa_personality cxa_thread_atexit cxa_virtual fallback_malloc "
        "private_typeinfo stdlib_exception stdlib_new_delete stdlib_stdexcept stdlib_typeinfo",
    ),
)

_IS_LIBRARYS = re.compile(
    r"(?:[\w -]+ )?(?:std|__cxxabiv1)::|operator (?:new|delete)|__cxa_|__gxx_|__dynamic_cast"
    r"|typeinfo for (?:unsigned |long |signed )*(?:int|char|long|short|float|double|bool|void)\b"
)
_FLAGS = (
    "-c -std=c++23 -O0 -DNDEBUG -D_LIBCPP_BUILDING_LIBRARY -D_LIBCXXABI_BUILDING_LIBRARY "
    "-DLIBCXX_BUILDING_LIBCXXABI -DLIBCXXABI_NON_DEMANGLING_TERMINATE -DLIBC_NAMESPACE=__llvm_libc "
    "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES -DHAVE___CXA_THREAD_ATEXIT_IMPL -ffunction-sections"
)


def parts_for(symbols: Iterable[str]) -> set[Part]:
    """Return the parts that define these names, of those that are the library's."""
    wanted = filter(_IS_LIBRARYS.match, symbols)
    # A function's parameters may name any other part.
    names = (re.sub(r"\(.*", "(", each) for each in wanted)
    return {next(part for part in PARTS if re.search(part.symbols, name)) for name in names}


def objects_of(part: Part) -> Entry:
    key = ("c++ library", *host_compiler.cache_key(), _FLAGS, part.files, part.abi)
    return cached(key, lambda: _build(part))


def _build(part: Part) -> Entry:
    library = host_compiler.zig_library()
    sources = [library / f"libcxx/src/{name}.cpp" for name in part.files.split()]
    sources += [library / f"libcxxabi/src/{name}.cpp" for name in part.abi.split()]
    command = [*host_compiler.clang(cxx=True), *_FLAGS.split()]
    command += [f"-I{library / 'libcxx/src'}", f"-I{library / 'libcxx/libc'}"]

    def compiled(source: Path) -> bytes:
        with toolchain.scratch_folder({}) as folder:
            toolchain.run(folder, *command, source, "-o", "part.o")
            return (folder / "part.o").read_bytes()

    _show(f"Building the C++ library's {part.title}, which happens once ")
    pool, built = ThreadPoolExecutor(os.cpu_count()), {}
    try:
        for source, code in zip(sources, pool.map(compiled, sources), strict=True):
            built[f"{source.parents[1].name}-{source.stem}.o"] = code
            _show(".")
    finally:
        pool.shutdown(cancel_futures=True)
        _show("\n")
    return built


def _show(progress: str) -> None:
    print(progress, end="", file=sys.stderr, flush=True)
