"""Reads back the nodes that other libraries put into a capture."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from cuda.bindings import driver

from workbench.devices.base import NodeInfo
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.function import parameter_layout
from workbench.devices.symbols import plain_name

_ACTION = "read a captured node"


def read_node(context: Context, node: Any) -> tuple[NodeInfo, set[int]]:
    """Return what a node is, and each word in it that might be an address."""
    kind = context.check(driver.cuGraphNodeGetType(node), _ACTION)
    kind = kind.name.removeprefix("CU_GRAPH_NODE_TYPE_").lower()
    name, words = kind, set[int]()
    if kind == "kernel":
        name, words = _read_kernel(context, node)
    elif kind == "memcpy":
        copy = context.check(driver.cuGraphMemcpyNodeGetParams(node), _ACTION)
        kind, words = "copy", {int(copy.srcDevice), int(copy.dstDevice)}
    elif kind == "memset":
        fill = context.check(driver.cuGraphMemsetNodeGetParams(node), _ACTION)
        kind, words = "fill", {int(fill.dst)}
    return NodeInfo(int(node), kind, name), words - {0}


def _read_kernel(context: Context, node: Any) -> tuple[str, set[int]]:
    params = context.check(driver.cuGraphKernelNodeGetParams(node), _ACTION)
    symbol = context.check(driver.cuFuncGetName(params.func), _ACTION).decode(errors="replace")
    layout, words = parameter_layout(params.func), set[int]()
    if table := int(params.kernelParams or 0):
        pointers = (ctypes.c_size_t * len(layout)).from_address(table)
        for pointer, (_, size) in zip(pointers, layout, strict=True):
            words.update(struct.unpack_from(f"<{size // 8}Q", ctypes.string_at(pointer, size)))
    return plain_name(symbol), words
