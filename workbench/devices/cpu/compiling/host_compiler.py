"""How zig's clang compiles host code for this machine, with the C and C++ headers that it ships."""

from __future__ import annotations

import os
import platform
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from workbench.devices.cpu.compiling import toolchain
from workbench.errors import DeviceError

_LIBCXX_SETTINGS = (
    "ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_THREADS=1 HAS_MONOTONIC_CLOCK=1 HAS_TERMINAL=1 "
    "HAS_MUSL_LIBC=0 DISABLE_VISIBILITY_ANNOTATIONS HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 "
    "HAS_FILESYSTEM=1 HAS_RANDOM_DEVICE=1 HAS_LOCALIZATION=1 HAS_UNICODE=1 HAS_WIDE_CHARACTERS=1 "
    "HAS_NO_STD_MODULES HAS_TIME_ZONE_DATABASE=0 PSTL_BACKEND_SERIAL "
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE "
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE "
    # The tag is spelt with the names n, i and e, which a program may have as macros.
    "NO_ABI_TAG "
    # GCC's library, which nvcc uses, still has these.
    "ENABLE_CXX17_REMOVED_RANDOM_SHUFFLE ENABLE_CXX17_REMOVED_UNARY_BINARY_FUNCTION"
)


@cache
def zig_library() -> Path:
    # This raises, with the remedy, if the compiler is missing.
    toolchain.run(Path(os.sep), "version")
    spec = find_spec("ziglang")
    assert spec
    assert spec.origin
    return Path(spec.origin).with_name("lib")


def has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


@cache
def glibc_version() -> str:
    if not has_glibc():
        raise DeviceError("wb.run needs a Linux with glibc. This one has another C library.")
    return platform.libc_ver()[1]


def clang(cxx: bool) -> list[str]:
    """Return the start of a command that compiles C or C++."""
    host, library = toolchain.host(), zig_library()
    family = "x86" if host.machine == "x86_64" else host.machine
    systems = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    folders = ["libcxx/include", "libcxxabi/include"] if cxx else []
    folders += ["include", *(f"libc/include/{each}" for each in systems)]
    macros = [f"_LIBCPP_{each}" for each in _LIBCXX_SETTINGS.split()] if cxx else []
    macros.append(f"__GLIBC_MINOR__={glibc_version().split('.')[1]}")
    return [
        *("clang", f"--target={host.triple}", "-nostdinc", "-fPIC", "-w", "-fno-color-diagnostics"),
        *(f"-idirafter{library / each}" for each in folders),
        *(f"-D{each}" for each in macros),
    ]


def cache_key() -> tuple[str, ...]:
    return toolchain.ZIG_VERSION, *clang(cxx=True)
