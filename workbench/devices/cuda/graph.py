"""Stream capture, and the CUDA graphs that come of it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import cupy
from cuda.bindings import driver

from workbench.devices.base import Call, DeviceGraph, NodeInfo, Recording
from workbench.devices.cuda import memory
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.dispatch import Dispatch
from workbench.devices.cuda.nodes import read_node
from workbench.errors import ArgumentValueError, CaptureError, WorkbenchError
from workbench.model.buffer import Buffer
from workbench.model.capture_mode import CaptureMode

_ACTIVE = driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE
_CLUSTER = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
# The state of threads that died while capturing. Collecting it would undo another thread's.
_never_restored: list[ExitStack] = []


class CudaRecording(Recording):
    """While this lasts, its stream is CuPy's current one and CuPy allocates from its pool."""

    def __init__(self, context: Context, mode: CaptureMode, stream: Any, foreign: bool) -> None:
        # 0 and 1 both name the legacy default stream.
        if stream.ptr in (0, 1):
            raise CaptureError(
                "CUDA cannot capture the default stream. "
                "Leave out stream=, or pass device.create_stream()."
            )
        self.stream, self.context = stream, context
        self._thread = threading.current_thread()
        self.kernels: dict[int, Dispatch] = {}
        self.ours: set[int] = set()
        self.earlier_memory = memory.live_allocations() if foreign else []
        own_memory = self.own_memory = list[Any]()

        def grow(size: int) -> Any:
            pointer = memory.allocate(context, size)
            own_memory.append(pointer.mem)
            return pointer

        with ExitStack() as stack:
            stack.enter_context(context.current())
            stack.enter_context(stream)
            stack.enter_context(cupy.cuda.using_allocator(cupy.cuda.MemoryPool(grow).malloc))
            started = driver.cuStreamBeginCapture(stream.ptr, driver.CUstreamCaptureMode(mode))
            context.check(started, "begin a capture")
            self._id = int(self._info(stream)[1])
            self._restore = stack.pop_all()

    def _info(self, stream: Any) -> Any:
        """Return the status, id, graph and latest nodes of the stream's capture."""
        return self.context.check(driver.cuStreamGetCaptureInfo(stream.ptr), "capture work")

    def includes(self, stream: Any) -> bool:
        if stream.ptr == self.stream.ptr:
            return True
        status, *info = driver.cuStreamGetCaptureInfo(stream.ptr)
        return not status and info[0] == _ACTIVE and int(info[1]) == self._id

    def default_stream(self) -> Any:
        """Follow CuPy onto a stream that has joined the capture, to stay in order with its work."""
        current = cupy.cuda.get_current_stream(self.context.index)
        return current if current.ptr not in (0, 1) and self.includes(current) else self.stream

    def is_empty(self) -> bool:
        graph = self._info(self.stream)[2]
        return not self.context.check(driver.cuGraphGetNodes(graph), "read a capture")[1]

    def add_kernel(self, call: Call, stream: Any) -> int:
        dispatch = Dispatch(self.context, call)
        dispatch.issue(stream)
        node = self._claim_latest(stream)
        self.kernels[node] = dispatch
        return node

    def add_work(self, work: Callable[[], None], stream: Any) -> int:
        with self.context.relaxed(), stream:
            work()
        return self._claim_latest(stream)

    def _claim_latest(self, stream: Any) -> int:
        node = int(self._info(stream)[3][0])
        self.ours.add(node)
        return node

    def finish(self) -> DeviceGraph:
        with self._restore:
            status, graph = driver.cuStreamEndCapture(self.stream.ptr)
            if status:
                raise self._failure(int(status))
            return CudaGraph(self, graph)

    def _failure(self, code: int) -> WorkbenchError:
        error = self.context.error(code, "finish the capture")
        if not isinstance(error, CaptureError):
            return error
        return CaptureError(
            f"{error} Some library or thread synchronized, read an array to the host, left a "
            "forked stream unjoined, or called cudaMalloc where the capture's mode forbids it."
        )

    def abandon(self) -> None:
        own = threading.current_thread() is self._thread
        if not own:
            _never_restored.append(self._restore)
        with self._restore if own else self.context.relaxed():
            status, graph = driver.cuStreamEndCapture(self.stream.ptr)
            if not status:
                driver.cuGraphDestroy(graph)


class _Handles:
    """What the driver holds for a graph, and the memory that must outlive it."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.executable: Any = None
        self.memory: list[Any] = []

    def free(self) -> None:
        if self.executable is not None:
            driver.cuGraphExecDestroy(self.executable)
        driver.cuGraphDestroy(self.graph)
        self.memory.clear()


class CudaGraph(DeviceGraph):
    """Edits go to the executable graph, and to its template in case it is instantiated again."""

    def __init__(self, recording: CudaRecording, graph: Any) -> None:
        context = self._context = recording.context
        self._handles = _Handles(graph)
        self._release = context.on_release(self, self._handles.free)
        self._kernels = recording.kernels
        self._prepared: dict[int, tuple[Any, Any]] = {}

        total = context.check(driver.cuGraphGetNodes(graph), "read a graph")[1]
        nodes = context.check(driver.cuGraphGetNodes(graph, total), "read a graph")[0]
        self.nodes: list[NodeInfo] = []
        words: set[int] = set()
        for node in nodes:
            if int(node) in recording.ours:
                self.nodes.append(NodeInfo(int(node), "", ""))
            else:
                info, found = read_node(context, node)
                self.nodes.append(info)
                words |= found
        known = recording.earlier_memory + recording.own_memory
        self._foreign, self._strays = memory.split_by_owner(words, known) if words else ([], [])
        self._handles.memory = recording.own_memory + self._foreign

        names = dict.fromkeys(f"'{each.call.name}'" for each in self._kernels.values())
        self._label = f"a graph of {total:,} nodes (kernels: {', '.join(names) or 'none of ours'})"
        self._instantiate()

    def _instantiate(self) -> None:
        handles, check = self._handles, self._context.check
        fresh = check(driver.cuGraphInstantiate(handles.graph, 0), "instantiate a graph")
        stale, handles.executable = handles.executable, fresh
        if stale is not None:
            driver.cuGraphExecDestroy(stale)
        for node, dispatch in self._kernels.items():
            if not dispatch.call.bounds.blocks:
                check(driver.cuGraphNodeSetEnabled(fresh, node, 0), "disable a node")

    def launch(self, stream: Any) -> None:
        context, executable = self._context, self._handles.executable
        target = (stream or cupy.cuda.get_current_stream(context.index)).ptr
        context.call("launch a graph", driver.cuGraphLaunch, executable, target)
        context.last_launch[0] = self._label

    def update(self, handle: int, call: Call) -> None:
        old = self._kernels[handle]
        if call is old.call:
            self._send(handle)
            return
        new = Dispatch(self._context, call)
        try:
            self._replace(handle, old, new)
        except WorkbenchError:
            self._replace(handle, new, old)
            raise

    def _replace(self, handle: int, old: Dispatch, new: Dispatch) -> None:
        self._kernels[handle] = new
        self._prepared.pop(handle, None)
        check, enabled = self._context.check, bool(new.call.bounds.blocks)
        if (new.cluster, new.function) == (old.cluster, old.function):
            self._send(handle)
            if enabled != bool(old.call.bounds.blocks):
                executable = self._handles.executable
                check(driver.cuGraphNodeSetEnabled(executable, handle, enabled), "edit a node")
            return
        # An executable graph cannot take a new cluster size. The old size is cleared first,
        # since it need not divide the new grid.
        with self._context.relaxed():
            self._set_cluster(handle, None)
            check(driver.cuGraphKernelNodeSetParams(handle, new.node_parameters()), "edit a node")
            if new.cluster or new.function.cluster:
                self._set_cluster(handle, new.call.bounds.cluster)
            self._instantiate()

    def _set_cluster(self, handle: int, cluster: tuple[int, int, int] | None) -> None:
        value = driver.CUkernelNodeAttrValue()
        value.clusterDim.x, value.clusterDim.y, value.clusterDim.z = cluster or (0, 0, 0)
        result = driver.cuGraphKernelNodeSetAttribute(handle, _CLUSTER, value)
        # A GPU without clusters refuses even to clear the size.
        if cluster:
            self._context.check(result, "set a node's cluster size")

    def _send(self, handle: int) -> None:
        if handle not in self._prepared:
            params = self._kernels[handle].node_parameters()
            self._prepared[handle] = driver.CUgraphNode(handle), params
        call, edit = self._context.call, self._prepared[handle]
        call("edit a node", driver.cuGraphExecKernelNodeSetParams, self._handles.executable, *edit)
        self._context.check(driver.cuGraphKernelNodeSetParams(*edit), "edit a node")

    def edges(self) -> list[tuple[int, int]]:
        check, graph = self._context.check, self._handles.graph
        total = check(driver.cuGraphGetEdges(graph), "read a graph")[-1]
        if not total:
            return []
        before, after, *_ = check(driver.cuGraphGetEdges(graph, total), "read a graph")
        places = {node.handle: place for place, node in enumerate(self.nodes)}
        return sorted((places[int(a)], places[int(b)]) for a, b in zip(before, after, strict=True))

    def foreign_buffers(self) -> list[Buffer]:
        memory_type = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        with self._context.current():
            if any(not driver.cuPointerGetAttribute(memory_type, a)[0] for a in self._strays):
                raise ArgumentValueError(
                    "This graph has another library's work on memory that is not CuPy's, "
                    "so its arrays could not be put back after timing it."
                )
        return [memory.raw_buffer(each) for each in self._foreign]

    def close(self) -> None:
        self._release()
