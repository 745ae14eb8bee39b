"""Reads back the nodes that other libraries put into a capture."""

from __future__ import annotations

import ctypes
import struct
from itertools import count
from typing import Any, NamedTuple

from cuda.bindings import driver

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.cuda.allocations import is_device_memory
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.function import attribute, parameter_layout, required_cluster
from workbench.devices.interfaces.graph import KernelInfo, NodeInfo
from workbench.model.launch.bounds import NO_CLUSTER, Bounds, Dim3
from workbench.support.text import size

_ACTION = "read a captured node"
_CLUSTER = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
_END, _BUFFER_POINTER = 0, 1


class NodeContents(NamedTuple):
    """`words` are all that might be addresses on the GPU. `on_host` are a copy's on the host."""

    info: NodeInfo
    words: frozenset[int] = frozenset()
    on_host: frozenset[int] = frozenset()


def read_node(context: Context, node: Any) -> NodeContents:
    kind = context.check(driver.cuGraphNodeGetType(node), _ACTION)
    kind = kind.name.removeprefix("CU_GRAPH_NODE_TYPE_").lower()
    if reader := {"kernel": _read_kernel, "memcpy": _read_copy, "memset": _read_fill}.get(kind):
        return reader(context, node)
    name = kind.replace("_", " ")
    return NodeContents(NodeInfo(name, name))


def _read_copy(context: Context, node: Any) -> NodeContents:
    copy = context.check(driver.cuGraphMemcpyNodeGetParams(node), _ACTION)
    places, words, on_host = [], set(), set()
    for end in ("src", "dst"):
        kind = getattr(copy, f"{end}MemoryType").name.rpartition("_")[2].lower()
        address = int(getattr(copy, f"{end}Device")) if kind in ("device", "unified") else 0
        if kind == "unified":
            kind = "device" if is_device_memory(address) else "host"
        places.append(kind)
        if kind == "host":
            on_host.add(address or int(getattr(copy, f"{end}Host")))
        elif address:
            words.add(address)
    total = copy.WidthInBytes * max(copy.Height, 1) * max(copy.Depth, 1)
    info = NodeInfo("copy", f"{size(total)}, {places[0]} to {places[1]}", total)
    return NodeContents(info, frozenset(words), frozenset(on_host))


def _read_fill(context: Context, node: Any) -> NodeContents:
    fill = context.check(driver.cuGraphMemsetNodeGetParams(node), _ACTION)
    total = fill.elementSize * fill.width * max(fill.height, 1)
    name = f"{size(total)} of 0x{fill.value:0{2 * fill.elementSize}x}"
    return NodeContents(NodeInfo("fill", name, total), frozenset({int(fill.dst)}))


def _read_kernel(context: Context, node: Any) -> NodeContents:
    params = context.check(driver.cuGraphKernelNodeGetParams(node), _ACTION)
    function = params.func
    if not int(function):
        function = context.check(driver.cuKernelGetFunction(params.kern), _ACTION)
    symbol = context.check(driver.cuFuncGetName(function), _ACTION).decode(errors="replace")
    slots = tuple(parameter_layout(function))
    packet = _packet(params, slots)
    grid: Dim3 = params.gridDimX, params.gridDimY, params.gridDimZ
    block: Dim3 = params.blockDimX, params.blockDimY, params.blockDimZ
    rank = max(axis + 1 for axis in range(3) if grid[axis] * block[axis] > 1 or not axis)
    shape = tuple(grid[axis] * block[axis] for axis in range(rank))
    cluster = required_cluster(context, function) or _cluster(node)
    name, full_name = readable_names(symbol)
    kernel = KernelInfo(
        full_name=full_name,
        bounds=Bounds(shape, grid, block, cluster, knows_work=False),
        shared_mem=params.sharedMemBytes,
        static_shared_mem=attribute(context, function, "SHARED_SIZE_BYTES"),
        registers=attribute(context, function, "NUM_REGS"),
        slots=slots,
        packet=packet,
    )
    words = frozenset(struct.unpack_from(f"<{len(packet) // 8}Q", packet)) - {0}
    return NodeContents(NodeInfo("kernel", name, kernel=kernel), words)


def _cluster(node: Any) -> Dim3:
    """A GPU without clusters refuses the question."""
    status, value = driver.cuGraphKernelNodeGetAttribute(node, _CLUSTER)
    if status or not value.clusterDim.x:
        return NO_CLUSTER
    return value.clusterDim.x, value.clusterDim.y, value.clusterDim.z


def _packet(params: Any, slots: tuple[tuple[int, int], ...]) -> bytes:
    """A launch gives the driver a pointer to each parameter, or one block that holds them all."""
    packet = bytearray(sum(slots[-1]) if slots else 0)
    if table := int(params.kernelParams or 0):
        pointers = (ctypes.c_size_t * len(slots)).from_address(table)
        for pointer, (offset, length) in zip(pointers, slots, strict=True):
            packet[offset : offset + length] = ctypes.string_at(pointer, length)
    elif extra := int(params.extra or 0):
        words = ctypes.cast(extra, ctypes.POINTER(ctypes.c_size_t))
        for place in count(0, 2):
            if words[place] == _END:
                break
            if words[place] == _BUFFER_POINTER:
                return ctypes.string_at(words[place + 1], len(packet))
    return bytes(packet)
