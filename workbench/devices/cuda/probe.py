"""Asks the NVIDIA driver what is there. Needs no package, so it can say which one is missing."""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from typing import NamedTuple

from workbench.errors import DeviceError

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_STUB_LIBRARY, _NO_DEVICE = 34, 100


class Driver(NamedTuple):
    """`version` is the newest CUDA supported, as 13000 for 13.0, or 0 with no driver.

    `broken` is the error code of a driver that is installed but does not start.
    """

    version: int = 0
    gpus: int = 0
    broken: int = 0


@cache
def driver() -> Driver:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError:
        return Driver()
    version, gpus = ctypes.c_int(), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    status = library.cuInit(0) or library.cuDeviceGetCount(ctypes.byref(gpus))
    if status == _STUB_LIBRARY:
        return Driver()
    return Driver(version.value, gpus.value, 0 if status == _NO_DEVICE else status)


def cuda_major() -> int:
    """Return the version of CUDA whose packages suit this driver."""
    return 13 if driver().version >= 13000 else 12


def install_command() -> str:
    """Return the command that installs the GPU packages that suit this driver."""
    major = cuda_major()
    packages = f'"cupy-cuda{major}x[ctk]" "cuda-bindings=={major}.*"'
    return f'"{sys.executable}" -m pip install {packages}'


def require_gpu(index: int) -> None:
    found = driver()
    if found.broken:
        raise DeviceError(
            f"The NVIDIA driver is installed but did not start (CUDA error {found.broken}). "
            "Check nvidia-smi; a driver update often needs a reboot."
        )
    if not found.gpus:
        cause = "the driver sees none" if found.version else "there is no NVIDIA driver"
        raise DeviceError(f"No GPU can be used: {cause}. Use the device 'cpu'.")
    if found.version < 12040:
        raise DeviceError(
            "The NVIDIA driver is too old. Update it to one for CUDA 12.4 or later (R550)."
        )
    if index >= found.gpus:
        raise DeviceError(f"There is no cuda:{index}. The last GPU is cuda:{found.gpus - 1}.")
