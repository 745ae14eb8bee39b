"""Finds the memory behind anybody's array, without copying it."""

from __future__ import annotations

import sys
from math import prod
from typing import Any

import numpy as np

from workbench.errors import ArgumentTypeError, WorkbenchError
from workbench.model.buffer import Buffer

_DLPACK_HOST, _DLPACK_CUDA = (1, 3), (2, 13)


def describe(value: Any, what: str) -> Buffer | None:
    """Return where `value` lies, or None if it is not an array. `what` starts any error."""
    if isinstance(value, np.ndarray):
        return _of_array(value, value, "cpu", value.ctypes.data, not value.flags.writeable)
    cupy = sys.modules.get("cupy")
    if cupy and isinstance(value, cupy.ndarray):
        return _of_array(value, value, f"cuda:{value.device.id}", value.data.ptr)
    try:
        if interface := getattr(value, "__cuda_array_interface__", None):
            return _of_interface(value, interface)
        if hasattr(value, "__dlpack__"):
            return _of_dlpack(value)
    except WorkbenchError:
        raise
    except (BufferError, ImportError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentTypeError(
            f"{what} is a {type(value).__name__} that would not share its memory: {error}"
        ) from error
    return None


def _of_array(owner: Any, array: Any, device: str, address: int, readonly: bool = False) -> Buffer:
    contiguous = array.flags.c_contiguous
    return Buffer(
        owner, device, address, array.nbytes, array.dtype, array.shape, contiguous, readonly
    )


def _of_dlpack(value: Any) -> Buffer:
    kind = int(value.__dlpack_device__()[0])
    if kind in _DLPACK_HOST:
        host = np.from_dlpack(value)
        return _of_array(host, host, "cpu", host.ctypes.data, not host.flags.writeable)
    if kind not in _DLPACK_CUDA:
        raise BufferError(f"its DLPack device type is {kind}, which is neither host nor CUDA")
    import cupy

    view = cupy.from_dlpack(value)
    return _of_array(view, view, f"cuda:{view.device.id}", view.data.ptr)


def _of_interface(value: Any, interface: dict[str, Any]) -> Buffer:
    import cupy

    address, readonly = interface["data"]
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype.kind == "V" and any(field[0] for field in interface.get("descr", ())):
        dtype = np.dtype(interface["descr"])
    strides = interface.get("strides") or ()
    contiguous = not prod(shape) or all(
        shape[axis] == 1 or stride == dtype.itemsize * prod(shape[axis + 1 :])
        for axis, stride in enumerate(strides)
    )
    runtime = cupy.cuda.runtime
    index = runtime.pointerGetAttributes(address).device if address else runtime.getDevice()
    nbytes = prod(shape) * dtype.itemsize
    return Buffer(value, f"cuda:{index}", address, nbytes, dtype, shape, contiguous, readonly)
