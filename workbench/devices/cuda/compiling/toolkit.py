"""Finds NVRTC, and the toolkit's headers that go with it.

One environment often has several CUDAs: PyTorch's wheels, CuPy's, and a toolkit. Headers of
another major version do not compile, so each folder's version is checked against NVRTC's.
"""

from __future__ import annotations

import ctypes
import os
import platform
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from cuda import pathfinder

from workbench.devices.compiling.installed_toolkits import toolkit_folders
from workbench.devices.cuda import packages
from workbench.errors import DeviceError

# A header of each part of the toolkit, in the order in which the compiler searches them.
_PARTS = {
    "cudart": "cuda_runtime_api.h",
    "cccl": "cuda/std/type_traits",
    "crt": "crt/mma.h",
    "curand": "curand_kernel.h",
}
_WHEEL_FOLDERS = {12: ("cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand")}
_NEEDS_PART = {
    "cudart": r"cuda_(?:fp\d+|bf16|pipeline\w*)\.h|cooperative_groups|cuComplex\.h|mma\.h",
    "cccl": r"(?:cuda|cub|thrust|nv)/|cooperative_groups",
    "crt": r"mma\.h",
    "curand": r"curand_\w+\.h",
}


def _in_wheels(*names: str) -> list[Path]:
    places = (Path(folder, "nvidia", name) for folder in sys.path if folder for name in names)
    return [place for place in places if os.path.exists(place)]


@cache
def library_path() -> str:
    """With wheels of two versions, pathfinder would take the newer, which the GPU may not run."""
    twelve = _in_wheels("cuda_nvrtc/lib/libnvrtc.so.12")
    if twelve and _in_wheels("cu13/lib/libnvrtc.so.13") and packages.Environment.read().major == 12:
        return str(twelve[0])
    try:
        return str(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except RuntimeError as error:
        install = packages.parts_command(packages.COMPILER)
        raise DeviceError(f"NVRTC did not load ({error}). Run: {install}") from error


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(library_path())


@cache
def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


@cache
def architectures() -> list[int]:
    """Return the compute capabilities that NVRTC compiles for, such as 75."""
    count = ctypes.c_int()
    library().nvrtcGetNumSupportedArchs(ctypes.byref(count))
    found = (ctypes.c_int * count.value)()
    library().nvrtcGetSupportedArchs(found)
    return list(found)


def require_architecture(capability: int) -> None:
    """Raise `DeviceError`, with the fix, if NVRTC is too new or too old for a GPU."""
    if capability in architectures():
        return
    major, minor = version()
    cause = f"NVRTC {major}.{minor} does not compile for sm_{capability}"
    if capability > min(architectures()):
        known = ", ".join(f"sm_{each}" for each in architectures())
        update = packages.pip("install", "--upgrade", f"cuda-toolkit[nvrtc,cudart]=={major}.*")
        raise DeviceError(
            f"{cause}, but only for {known}. A newer GPU needs a newer CUDA: update PyTorch if it "
            f"brought this one, or else run: {update}"
        )
    if major == 12:
        raise DeviceError(f"{cause}. Such a GPU needs CUDA 11, which is not supported.")
    raise DeviceError(
        f"{cause}: CUDA 13 has dropped the GPUs before sm_{packages.OLDEST_FOR_13}. To use such a "
        f"GPU, run: {packages.gpu_command(capability)}"
    )


def _release_of(folder: Path) -> tuple[int, int] | None:
    try:
        with (folder / _PARTS["cudart"]).open(encoding="latin-1") as file:
            found = re.search(r"#define\s+CUDART_VERSION\s+(\d+)", file.read(1 << 15))
    except OSError:
        return None
    return (int(found[1]) // 1000, int(found[1]) % 1000 // 10) if found else None


def _toolkits() -> Iterator[Path]:
    """Yield the include folders of installs that are not from pip. They need not exist."""
    machine = platform.machine().replace("aarch64", "sbsa")
    for root in (*Path(library_path()).parents[1:2], *toolkit_folders()):
        # Beside the C library's own headers, CUDA's are of no use to NVRTC.
        if not os.path.exists(Path(root, "include", "stdio.h")):
            yield Path(root, "include")
        yield Path(root, "targets", f"{machine}-linux", "include")
        yield Path(root, "Library", "include")


def matching(release: tuple[int, int], wheels: list[Path], others: list[Path]) -> list[Path]:
    """Return a folder for each part that is there in the `release`'s major version.

    The same minor version is best, and then an older one. Of the wheels, only the runtime's has
    its version in its headers, and the rest are taken at their folders' word.
    """
    releases = {each: _release_of(each) for each in others}
    releases |= {each: _release_of(each) or release for each in wheels}
    fitting = [
        (found != release, found > release, each not in wheels, position, each)
        for position, (each, found) in enumerate(releases.items())
        if found and found[0] == release[0]
    ]
    # From CUDA 13 on, CCCL has a folder of its own.
    candidates = [each for *_, folder in sorted(fitting) for each in (folder, folder / "cccl")]
    chosen: list[Path] = []
    for header in _PARTS.values():
        holders = (each for each in (*chosen, *candidates) if os.path.isfile(each / header))
        if (folder := next(holders, None)) and folder not in chosen:
            chosen.append(folder)
    return chosen


def _wheel_folders() -> list[Path]:
    major = version()[0]
    return _in_wheels(*(f"{name}/include" for name in _WHEEL_FOLDERS.get(major, [f"cu{major}"])))


@cache
def header_folders() -> tuple[Path, ...]:
    wheels = _wheel_folders()
    found = matching(version(), wheels, list(_toolkits()))
    if not found and (elsewhere := pathfinder.find_nvidia_header_directory("cudart")):
        found = matching(version(), wheels, [Path(elsewhere)])
    return tuple(found)


def lacking_parts() -> list[str]:
    return [
        part
        for part, header in _PARTS.items()
        if not any(os.path.isfile(folder / header) for folder in header_folders())
    ]


def advice_on_old_cub(log: str) -> str:
    """Before version 2.8, CUB includes parts of Thrust that NVRTC cannot compile."""
    for folder in header_folders():
        if str(folder / "thrust") in log and os.path.isfile(file := folder / "cub/version.cuh"):
            found = re.search(r"#\s*define CUB_VERSION (\d+)", file.read_text("latin-1"))
            if found and int(found[1]) < 200800:
                install = packages.pip("install", packages.CCCL_FOR_12)
                return f"NVRTC cannot compile all of this version of CUB. Run: {install}"
    return ""


def advice_on_headers(texts: list[str]) -> str:
    """Say how to install the toolkit's headers that these texts include and that are lacking."""
    lacking = [
        part
        for part in lacking_parts()
        if any(re.search(rf'include\s*[<"](?:{_NEEDS_PART[part]})', text) for text in texts)
    ]
    if not lacking:
        return ""
    return (
        f"Some of CUDA's headers are not installed for NVRTC {version()[0]}.{version()[1]}. "
        f"Run: {packages.parts_command(lacking, version())}"
    )
