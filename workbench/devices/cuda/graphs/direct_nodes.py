"""Runs a graph's nodes one at a time, with no graph, since CUPTI cannot count those inside one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
from cuda.bindings import driver

from workbench.devices.cuda.context import Context
from workbench.errors import ArgumentValueError

_ACTION = "run a node by itself"
_ATTRIBUTE = driver.CUlaunchAttributeID
_FILLS = {1: "cuMemsetD2D8Async", 2: "cuMemsetD2D16Async", 4: "cuMemsetD2D32Async"}
# These only order other nodes, and nodes that run in turn are in order already.
_ORDERING = ("empty", "wait_event", "event_record")


def runner(context: Context, node: int) -> Callable[[], None]:
    """Return a function that queues the node's work on the current stream."""
    kind = context.check(driver.cuGraphNodeGetType(node), _ACTION)
    kind = kind.name.removeprefix("CU_GRAPH_NODE_TYPE_").lower()
    if kind in _ORDERING:
        return lambda: None
    if kind == "kernel":
        queue = _kernel(context, node)
    elif kind == "memcpy":
        copy = context.check(driver.cuGraphMemcpyNodeGetParams(node), _ACTION)
        queue = partial(driver.cuMemcpy3DAsync, copy)
    elif kind == "memset":
        fill = context.check(driver.cuGraphMemsetNodeGetParams(node), _ACTION)
        pitch = fill.pitch if fill.height > 1 else fill.width * fill.elementSize
        values = fill.dst, pitch, fill.value, fill.width, max(fill.height, 1)
        queue = partial(getattr(driver, _FILLS[fill.elementSize]), *values)
    else:
        raise ArgumentValueError(
            f"A graph is profiled one node at a time, and its {kind.replace('_', ' ')} node cannot "
            "run by itself. Pass the function that the graph was captured from."
        )
    return lambda: context.call(_ACTION, queue, cupy.cuda.get_current_stream().ptr)


def _kernel(context: Context, node: int) -> Callable[[int], Any]:
    params = context.check(driver.cuGraphKernelNodeGetParams(node), _ACTION)
    function = params.func
    if not int(function):
        function = context.check(driver.cuKernelGetFunction(params.kern), _ACTION)
    config = driver.CUlaunchConfig()
    for name in (f"{what}Dim{axis}" for what in ("grid", "block") for axis in "XYZ"):
        setattr(config, name, getattr(params, name))
    config.sharedMemBytes, attributes = params.sharedMemBytes, []
    which = _ATTRIBUTE.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    status, value = driver.cuGraphKernelNodeGetAttribute(node, which)
    if not status and value.clusterDim.x:
        attributes.append(driver.CUlaunchAttribute())
        attributes[-1].id, size = which, attributes[-1].value.clusterDim
        size.x, size.y, size.z = value.clusterDim.x, value.clusterDim.y, value.clusterDim.z
    which = _ATTRIBUTE.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
    status, value = driver.cuGraphKernelNodeGetAttribute(node, which)
    if not status and value.cooperative:
        attributes.append(driver.CUlaunchAttribute())
        attributes[-1].id, attributes[-1].value.cooperative = which, 1
    if attributes:
        config.attrs, config.numAttrs = attributes, len(attributes)

    def queue(stream: int) -> Any:
        config.hStream = driver.CUstream(stream)
        parameters = int(params.kernelParams or 0), int(params.extra or 0)
        return driver.cuLaunchKernelEx(config, function, *parameters)

    return queue
