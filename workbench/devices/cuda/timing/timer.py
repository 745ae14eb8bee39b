"""Times work on a GPU by the GPU's own clock.

A `stamp` kernel notes the time. Work between two stamps takes the time between them, less the time
between two stamps with nothing in between. That is what the work adds to a chain of kernels.
"""

from __future__ import annotations

import ctypes
import math
import statistics
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from workbench.devices.cuda import allocations
from workbench.devices.cuda.builtin_kernels import BuiltinKernels
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.graphs.child_graphs import capture_child
from workbench.devices.cuda.graphs.graph import CudaGraph
from workbench.devices.cuda.launching.dispatch import Dispatch
from workbench.devices.cuda.timing.energy import energy_of_batch
from workbench.devices.cuda.timing.monitor import Monitor
from workbench.devices.cuda.timing.node_times import StampedGraph
from workbench.devices.cuda.timing.peaks import Peaks
from workbench.devices.cuda.timing.stamps import (
    STAMP_BYTES,
    STAMP_WORDS,
    stamp_kernel,
    sum_of_spans,
)
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.graph import DeviceGraph
from workbench.devices.interfaces.timer import MAX_REPEATS, Conditions, Restore, Timer
from workbench.errors import ArgumentValueError

_ACTION = "time a launch"
_STAMPS_A_RUN = 4
_WORDS = STAMP_WORDS * _STAMPS_A_RUN * MAX_REPEATS
# Longer than the time slice after which a GPU turns to another process that has work for it.
_WATCH_NS, _WATCH_WORDS = 3_000_000, 4
_TAKEN_AWAY_NS = 50_000
# The gate opens by itself a little after this.
_GATE_SECONDS = 0.09
_GAP_RUNS = 6
_BATCH_SECONDS, _MOST_RUNS_IN_A_GRAPH = 0.01, 256


class CudaTimer(Timer):
    method = "the GPU's clock before and after each launch, in a captured graph"

    def __init__(self, context: Context, arch: str) -> None:
        self._context, self._arch, self._lock = context, arch, threading.RLock()
        self._peaks: dict[str, float | None] = {}
        # The longest step that the clock has had. A profiler may shorten it for a while.
        self.step_ns = 0
        self._shared_zeros: Callable[[], Any] = lambda: None

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self._context)

    @cached_property
    def _tools(self) -> BuiltinKernels:
        return BuiltinKernels(self._context, self._arch, "timing/timer.cu")

    @cached_property
    def _stamps(self) -> Any:
        return allocations.allocate(self._context, 8 * _WORDS)

    @cached_property
    def _pinned(self) -> np.ndarray[Any, Any]:
        """A copy of the stamps, and then the gate's flag. The GPU sees it at the same address."""
        allocated = driver.cuMemHostAlloc(8 * (_WORDS + 1), driver.CU_MEMHOSTALLOC_DEVICEMAP)
        address = int(self._context.check(allocated, _ACTION))
        words = np.ctypeslib.as_array((ctypes.c_int64 * (_WORDS + 1)).from_address(address))
        words[:] = 0
        return words

    @cached_property
    def _capturing_stream(self) -> Any:
        return cupy.cuda.Stream(non_blocking=True)

    @cached_property
    def _ceilings(self) -> Peaks:
        return Peaks(self._context, self._arch, self.once)

    def once(self, run: Callable[[], None]) -> tuple[float, float]:
        host = 0.0

        def timed() -> None:
            nonlocal host
            began = time.perf_counter()
            run()
            host = time.perf_counter() - began

        return self._sample(partial(self._stamped, 0, timed), 1), host

    def series(
        self, work: Call | DeviceGraph, restores: Sequence[Restore], cache: str, repeats: int
    ) -> Callable[[], float]:
        flush = self._flusher(cache)
        dispatch = Dispatch(self._context, work) if isinstance(work, Call) else None

        def queue(run: Callable[[], None]) -> None:
            for repeat in range(repeats):
                self._restore(restores)
                with _between_copies(dispatch):
                    flush()
                    self._stamped(repeat, run)

        if dispatch:
            run = partial(_issue, dispatch)
            return partial(self._sample, self._captured(partial(queue, run)), repeats)
        assert isinstance(work, CudaGraph)
        if work.can_be_copied:
            # Its nodes run between the stamps just as a launch's kernel does.
            with self._in_use(), work.copied() as (graph, _):
                run = partial(self._embed, graph, work)
                return partial(self._sample, self._captured(partial(queue, run)), repeats)
        start, launches = self._graph_start(), partial(queue, partial(work.launch, None))
        return lambda: max(self._sample(launches, repeats) - start, 0)

    def queued(self, cache: str, repeats: int) -> Callable[[Callable[[], None]], float | None]:
        flush = self._flusher(cache)
        gap, host = self._direct_gap(flush), 0.0

        def queue(run: Callable[[], None]) -> None:
            nonlocal host
            began = time.perf_counter()
            self._each_after(flush, run, repeats)
            host = time.perf_counter() - began

        def sample(run: Callable[[], None]) -> float | None:
            seconds = self._sample(partial(queue, run), repeats)
            return max(seconds - gap, 0) if host < _GATE_SECONDS else None

        return sample

    def _direct_gap(self, flush: Callable[[], None]) -> float:
        """Return how much longer a kernel takes between stamps on a stream than in a graph.

        That depends on the cache, and changes once the process has used several streams.
        """
        with self._in_use():
            queue = partial(self._each_after, flush, self._short_kernel(), _GAP_RUNS)
        graph = self._captured(queue)
        return statistics.median(
            self._sample(queue, _GAP_RUNS) - self._sample(graph, _GAP_RUNS) for _ in range(3)
        )

    def _each_after(self, flush: Callable[[], None], run: Callable[[], None], runs: int) -> None:
        for repeat in range(runs):
            flush()
            self._stamped(repeat, run)

    def _short_kernel(self) -> Callable[[], None]:
        last = self._stamps.ptr + 8 * _WORDS - STAMP_BYTES
        return partial(self._tools.launch, "stamp", 1, 1, last)

    def _restore(self, restores: Sequence[Restore]) -> None:
        for live, saved in restores:
            size = live.nbytes
            self._tools.stride_over("restore", size // 16, live.address, saved.address, size)

    def cache_setter(self, cache: str) -> Callable[[], None]:
        flush = self._flusher(cache)

        def set_cache() -> None:
            with self._in_use():
                flush()

        return set_cache

    def require_energy(self) -> None:
        self.monitor.joules()

    def energy(
        self, work: Call | DeviceGraph, restores: Sequence[Restore], seconds: float
    ) -> float:
        restoring = 1e-12 * sum(each.live.nbytes for each in restores)
        dispatch = Dispatch(self._context, work) if isinstance(work, Call) else None
        with self._in_use(), ExitStack() as stack:
            if dispatch:
                run: Callable[[], None] | None = partial(_issue, dispatch)
            elif isinstance(work, CudaGraph) and work.can_be_copied:
                run = partial(self._embed, stack.enter_context(work.copied())[0], work)
            else:
                raise ArgumentValueError(
                    "Energy is not measured for a graph in which a node allocates or frees memory."
                )
            loop = partial(self._energy_in_a_loop, restores, dispatch)
            whole, copies = loop(run, seconds + restoring), dispatch and dispatch.copies.before
            overhead = loop(None, restoring) if restores or copies else 0
        return max(whole - overhead, 0)

    def energy_of_calls(self, batch: Callable[[], None]) -> float:
        with self._in_use():
            return energy_of_batch(batch, self.monitor.joules)

    def _energy_in_a_loop(
        self,
        restores: Sequence[Restore],
        dispatch: Dispatch | None,
        run: Callable[[], None] | None,
        seconds: float,
    ) -> float:
        runs = math.ceil(_BATCH_SECONDS / max(seconds, 1e-6))
        launches = math.ceil(runs / _MOST_RUNS_IN_A_GRAPH)
        runs //= launches

        def queue() -> None:
            for _ in range(runs):
                self._restore(restores)
                with _between_copies(dispatch):
                    if run:
                        run()

        launch = self._captured(queue)

        def batch() -> None:
            for _ in range(launches):
                launch()

        return energy_of_batch(batch, self.monitor.joules) / (launches * runs)

    def _embed(self, graph: Any, owner: CudaGraph) -> None:
        """Capture a copy of a graph as a child. Its `owner` holds the arrays and the code."""
        capture_child(self._context, cupy.cuda.get_current_stream().ptr, graph)

    def _graph_start(self) -> float:
        """Return how much longer a kernel takes as a graph of its own than inside the stamps'."""
        with self._in_use():
            kernel = self._short_kernel()
        outside = partial(self._stamped, 0, self._captured(kernel))
        inside = self._captured(partial(self._stamped, 0, kernel))
        return statistics.median(
            self._sample(outside, 1) - self._sample(inside, 1) for _ in range(9)
        )

    def each_node(self, graph: DeviceGraph, cache: str) -> Callable[[], list[float]]:
        assert isinstance(graph, CudaGraph)
        if not graph.can_be_copied:
            raise ArgumentValueError(
                "The nodes are not timed one by one: CUDA cannot copy a graph in which a node "
                "allocates or frees memory."
            )
        flush = self._flusher(cache)
        with self._in_use():
            stamp = self._tools.handles[stamp_kernel(self.step_ns)]
            stamped = StampedGraph(self._context, graph, stamp)

        def run() -> list[float]:
            with self._in_use():
                flush()
                return stamped.run(cupy.cuda.get_current_stream().ptr)

        return run

    def _flusher(self, cache: str) -> Callable[[], None]:
        """Return a function that queues the work that leaves L2 in that state."""
        if cache == "hot":
            return lambda: None
        zeros = self._zeros()
        if cache == "dirty":
            return lambda: zeros.data.memset_async(0, zeros.size)
        chunks = zeros.size // 16
        return lambda: self._tools.stride_over("flush", chunks, zeros.data.ptr, chunks)

    def _zeros(self) -> Any:
        """All the series that are alive share them."""
        if (zeros := self._shared_zeros()) is None:
            size = 2 * self._context.attribute("L2_CACHE_SIZE")
            zeros = cupy.ndarray(size, np.uint8, allocations.allocate(self._context, size))
            with self._context.current():
                zeros.data.memset_async(0, size)
            self._shared_zeros = weakref.ref(zeros)
        return zeros

    def _stamped(self, repeat: int, run: Callable[[], None]) -> None:
        """The first stamp only parts the others from whatever came before."""
        first = self._stamps.ptr + STAMP_BYTES * _STAMPS_A_RUN * repeat
        kernel = stamp_kernel(self.step_ns)
        for step in range(_STAMPS_A_RUN):
            if step == _STAMPS_A_RUN - 1:
                run()
            self._tools.launch(kernel, 1, 1, first + STAMP_BYTES * step)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._lock, self._context.current():
            # Allocating or loading behind a closed gate, or in a capture, would not work.
            _ = self._tools, self._stamps, self._pinned
            if not self.step_ns:
                self._tools.launch("watch", 1, 1, self._stamps.ptr, 0)
                self.step_ns = self._read(_WATCH_WORDS)[-1]
            yield

    def _captured(self, queue: Callable[[], None]) -> Callable[[], None]:
        check, relaxed = self._context.check, driver.CUstreamCaptureMode(2)
        with self._in_use(), self._capturing_stream as stream:
            check(driver.cuStreamBeginCapture(stream.ptr, relaxed), _ACTION)
            try:
                queue()
            finally:
                ended = driver.cuStreamEndCapture(stream.ptr)
            template = check(ended, _ACTION)
            try:
                graph = check(driver.cuGraphInstantiate(template, 0), _ACTION)
            finally:
                driver.cuGraphDestroy(template)

        # `queue` holds the arrays and the code that the graph uses.
        def launch(keep: object = queue) -> None:
            check(driver.cuGraphLaunch(graph, cupy.cuda.get_current_stream().ptr), _ACTION)

        self._context.on_release(launch, partial(driver.cuGraphExecDestroy, graph))
        with self._context.current():
            check(driver.cuGraphUpload(graph, cupy.cuda.get_current_stream().ptr), _ACTION)
        return launch

    def _sample(self, queue: Callable[[], None], repeats: int) -> float:
        with self._in_use():
            flag = self._pinned[_WORDS:]
            ticket = int(flag[0]) + 1
            try:
                self._tools.launch("gate", 1, 1, flag.ctypes.data, ticket)
                queue()
            finally:
                flag[0] = ticket
            words = self._read(STAMP_WORDS * _STAMPS_A_RUN * repeats)
        empty, full = (sum_of_spans(words, n, _STAMPS_A_RUN) for n in (1, 2))
        return max(full - empty, 0) * 1e-9 / repeats

    def _read(self, words: int) -> list[int]:
        check, stream = self._context.check, cupy.cuda.get_current_stream().ptr
        host = self._pinned.ctypes.data
        check(driver.cuMemcpyDtoHAsync(host, self._stamps.ptr, 8 * words, stream), _ACTION)
        check(driver.cuStreamSynchronize(stream), _ACTION)
        values: list[int] = self._pinned[:words].tolist()
        return values

    def conditions(self) -> Conditions:
        with self._in_use():
            self._tools.launch("watch", 1, 1, self._stamps.ptr, _WATCH_NS)
            causes = self.monitor.throttled_by()
            away, elapsed, cycles, step = self._read(_WATCH_WORDS)
            self.step_ns = max(self.step_ns, step)
        warnings = [f"The GPU was slowed by {' and '.join(causes)}."] if causes else []
        if away > _TAKEN_AWAY_NS:
            warnings.append("Another process is using the GPU, so times may be too long.")
            return Conditions(None, tuple(warnings))
        return Conditions(1e9 * cycles / elapsed, tuple(warnings))

    def _peak(self, name: str, measure: Callable[[], float | None]) -> float | None:
        if self._peaks.get(name) is None:
            peak = measure()
            # A ceiling found beside another process would be too low for good.
            if self.conditions().clock is None:
                return None
            self._peaks[name] = peak
        return self._peaks[name]

    def peak_bandwidth(self) -> float | None:
        return self._peak("bandwidth", self._ceilings.bandwidth)

    def peak_flops(self, precision: str) -> float | None:
        return self._peak(precision, partial(self._ceilings.flops, precision))


def _issue(dispatch: Dispatch) -> None:
    if dispatch.call.bounds.blocks:
        dispatch.issue_kernel(cupy.cuda.get_current_stream())


@contextmanager
def _between_copies(dispatch: Dispatch | None) -> Iterator[None]:
    """The copies of a launch's textures and surfaces are no part of its kernel's time."""
    if dispatch:
        dispatch.copy(dispatch.copies.before, cupy.cuda.get_current_stream())
    yield
    if dispatch:
        dispatch.copy(dispatch.copies.after, cupy.cuda.get_current_stream())
