"""The driver calls that are made for each node, through ctypes, since cuda-bindings is slower."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, partial

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.probe import LIBRARY
from workbench.errors import CaptureError


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL(LIBRARY)


def latest_node_reader(context: Context, stream: int) -> Callable[[], int]:
    """Return a function that gives the node that a stream has just captured."""
    status, count = ctypes.c_int(), ctypes.c_size_t()
    nodes = ctypes.POINTER(ctypes.c_size_t)()
    outputs = ctypes.byref(status), None, None, ctypes.byref(nodes), ctypes.byref(count)
    ask = partial(_driver().cuStreamGetCaptureInfo_v2, ctypes.c_void_p(stream), *outputs)

    def read() -> int:
        if code := ask():
            raise context.error(code, "capture work")
        if not count.value:
            raise CaptureError("The stream is no longer being captured.")
        node: int = nodes[0]
        return node

    return read


def node_setter(executable: int, node: int, parameters: int) -> Callable[[], int]:
    """Return a function that sends a CUDA_KERNEL_NODE_PARAMS to a node, and gives the status."""
    handles = map(ctypes.c_void_p, (executable, node, parameters))
    return partial(_driver().cuGraphExecKernelNodeSetParams_v2, *handles)
