"""Reads back the nodes that other libraries put into a capture."""

from __future__ import annotations

from typing import Any, NamedTuple

from cuda.bindings import driver

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.cuda import raw_launches
from workbench.devices.cuda.allocations import is_device_memory, possible_addresses
from workbench.devices.cuda.context import Context
from workbench.devices.interfaces.graph import NodeInfo
from workbench.support.text import size

_ACTION = "read a captured node"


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
    kernel = raw_launches.of_node(context, node)
    info = NodeInfo("kernel", readable_names(kernel.symbol)[0], kernel=kernel)
    return NodeContents(info, frozenset(possible_addresses(kernel.packet).values()))
