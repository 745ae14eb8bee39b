"""Runs one launch on the CPU device."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import inf
from typing import Any, cast

import numpy as np

from workbench.devices.cpu import abi, progress, textures
from workbench.devices.cpu.abi import PAGE_SIZE, RunStatus
from workbench.devices.cpu.cores import CorePool, SharedLaunch
from workbench.devices.cpu.fault_messages import Explainer
from workbench.devices.cpu.function import CpuFunction, keep_real_addresses
from workbench.devices.cpu.launch_tables import LaunchTables
from workbench.devices.cpu.lifter import CpuLifter
from workbench.devices.cpu.printf import Printer
from workbench.devices.cpu.scratch import ScratchMemory, ThreadMemory
from workbench.devices.cpu.tracer import CpuTracer
from workbench.devices.interfaces.function import Call, HostFunction
from workbench.errors import CompileError, DeviceError, InvalidLaunchError, KernelFaultError
from workbench.interop.fork_safety import new_lock
from workbench.model.launch.buffer import Reference
from workbench.model.results.events import EventKind
from workbench.support import interrupts
from workbench.support.numbers import round_up

_GOES_ON = RunStatus.PAUSED, RunStatus.PRINT, RunStatus.NEEDS_ROOM


class _SuspendedClusters:
    """Holds the state of each cluster of a cooperative launch while another is active."""

    def __init__(self, clusters: int) -> None:
        self._table, self._memory = (abi.Suspended * clusters)(), dict[int, Any]()
        self.address = ctypes.addressof(self._table) if clusters else 0

    def make_room(self, cluster: int, size: int) -> None:
        try:
            memory = self._memory[cluster] = np.empty(size + size // 8, np.uint8)
        except MemoryError:
            raise DeviceError(
                f"The CPU device has no memory for {len(self._table):,} blocks or clusters of "
                f"{size:,} bytes each. Give this cooperative launch a smaller grid."
            ) from None
        self._table[cluster].bytes, self._table[cluster].room = memory.ctypes.data, memory.size


@dataclass
class Watched:
    """A run that is checked or traced. `homes` and `clusters` are as in a `Scope`.

    `slices` counts the scheduler's equal slices of work. Past `max_slices`, it stops as PAUSED.
    """

    watch: abi.Watch
    homes: Mapping[int, int]
    clusters: Sequence[int] | None
    marks: ScratchMemory | None = None
    max_slices: float = inf
    slices: int = 0
    stop: abi.Event = field(default_factory=abi.Event)


def distinct_arrays(call: Call) -> list[Reference]:
    """Return one reference for each array of a call. Its position is the array's slot."""
    first: dict[tuple[int, int], Reference] = {}
    for reference in call.references:
        assert reference.buffer, "the binder refuses unknown pointers on this device"
        first.setdefault((reference.buffer.address, reference.buffer.nbytes), reference)
    if len(first) >= PAGE_SIZE:
        raise InvalidLaunchError(f"The CPU device takes at most {PAGE_SIZE - 1:,} arrays a launch.")
    return list(first.values())


class Emulator:
    """A library's scheduler has one state, so launches run one at a time."""

    def __init__(self) -> None:
        self._threads, self._cores = ThreadMemory(), CorePool()
        self.lock, self.tracer = new_lock(self._threads.forget_locals), CpuTracer()
        self.lifter, self._tables = CpuLifter(), lru_cache(maxsize=8)(LaunchTables)

    def wait(self) -> None:
        """Only another thread's launch can still be running."""
        with self.lock:
            return

    def run(self, call: Call, watched: Watched | None = None) -> None:
        """A fault raises, unless the run is `watched`."""
        if isinstance(call.function, CpuFunction) and call.function.refusal:
            raise CompileError(call.function.refusal)
        if not call.bounds.blocks:
            return
        shape = {"grid": call.bounds.grid, "block": call.bounds.block}
        shared = call.shared_mem + call.function.static_shared_mem
        with (
            self.lifter.around(call),
            self.lock,
            self.tracer.event(EventKind.KERNEL, call.name, **shape, shared_mem=shared),
        ):
            if isinstance(call.function, HostFunction):
                call.function.run(call)
                return
            finished = False
            try:
                finished = self._run(call, cast(CpuFunction, call.function), watched)
            finally:
                if not finished:
                    self._threads.forget_locals()

    def _run(self, call: Call, function: CpuFunction, watched: Watched | None) -> bool:
        bounds, arrays = call.bounds, distinct_arrays(call)
        spans = tuple((b.address, b.nbytes, b.readonly) for each in arrays if (b := each.buffer))
        tables = self._tables(
            weakref.ref(function), bounds, call.shared_mem, len(call.packet), spans
        )
        tables.fill_packet(call)
        images = textures.table_of(call, tables.packet)
        state = abi.LaunchParameters.from_buffer_copy(tables.state)
        state.images, state.image_count = ctypes.addressof(images), len(images)
        self._threads.give_to(state)
        clusters = watched.clusters if watched else None
        if watched:
            homes = np.array([watched.homes.get(n, n) for n in tables.homes.tolist()], np.uint64)
            state.watch, state.homes = ctypes.addressof(watched.watch), homes.ctypes.data
            if watched.marks:
                place = state.shared_memory, state.shared_size
                watched.watch.shared = span_of(*place, function.granule, watched.marks)
            if (chosen := np.array(clusters or (), np.uint64)).size:
                state.chosen, state.runs = chosen.ctypes.data, chosen.size
        suspended = _SuspendedClusters(state.runs if bounds.cooperative else 0)
        state.suspended, state.end = suspended.address, state.runs
        printer, status = Printer(function.library), RunStatus.PAUSED
        explainer = partial(Explainer, call, arrays, clusters)
        shared_launch = None
        if state.runs > 1 and not (watched or bounds.cooperative):
            shared_launch = SharedLaunch(self._cores, function, call, state, (tables, images))
        resume = shared_launch.resume if shared_launch else function.library.wb_resume
        function.library.wb_start(state)
        try:
            while (status := RunStatus(resume())) in _GOES_ON:
                if status == RunStatus.NEEDS_ROOM:
                    suspended.make_room(state.stop.self.run - 1, state.stop.size)
                    continue
                if status == RunStatus.PRINT:
                    printer.print(state.stop.pointer, state.stop.size)
                interrupts.check()
                if report := progress.listener.get():
                    report(state.next * bounds.blocks // state.runs, bounds.blocks)
                if watched:
                    watched.slices += 1
                    if watched.slices > watched.max_slices:
                        break
        except KeyboardInterrupt:
            raise KeyboardInterrupt(explainer().interrupted(state.stop)) from None
        finally:
            if shared_launch:
                shared_launch.close()
        if watched:
            watched.stop = abi.Event.from_buffer_copy(state.stop)
            watched.stop.status = status
        elif status != RunStatus.FINISHED:
            raise KernelFaultError(explainer().fault(state.stop))
        else:
            keep_real_addresses(function, tables.arguments)
        return bool(status == RunStatus.FINISHED)


def span_of(address: int, size: int, granule: int, scratch: ScratchMemory) -> abi.Span:
    """Give a stretch of memory new marks, in which races are looked for."""
    # The odd size spreads the planes over cache sets.
    plane = round_up((size // granule + 1) * abi.MARK_BYTES, 4096) + 832
    scratch.forget()
    start = scratch.reserve(abi.PLANES * plane)
    return abi.Span(address, size, tuple(start + n * plane for n in range(abi.PLANES)))
