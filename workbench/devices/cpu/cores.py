"""Shares a launch's clusters among the cores. runtime/speculation.c keeps the results the same.

The calling thread goes through the grid in order. In each round it runs a range of clusters, while
each other core speculates on one of the following ranges. Times only decide who runs what.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from math import ceil, inf
from time import perf_counter, thread_time
from typing import NamedTuple
from weakref import WeakKeyDictionary

from workbench.devices.cpu import abi
from workbench.devices.cpu.abi import RunStatus
from workbench.devices.cpu.function import CpuFunction, open_library
from workbench.devices.cpu.scratch import ScratchMemory, ThreadMemory
from workbench.devices.interfaces.function import Call
from workbench.errors import ArgumentValueError, DeviceError
from workbench.interop.fork_safety import in_each_child
from workbench.model.launch.bounds import Bounds
from workbench.support import interrupts
from workbench.support.context_variables import set_to
from workbench.support.cores import keep_off_this_core, usable_cores

# All in seconds: the least work that is worth a core, how long a round should take, and the least
# that is waited for a core to finish one more cluster.
MIN_SHARE, ROUND, MIN_PATIENCE = 0.0004, 0.008, 0.05
# After a round that lost time, one core goes on alone for a multiple of that, up to this one.
MAX_BACKOFF = 64
_KEPT_LIBRARIES = 8
# Leaves out the time in which a thread had no core, but on Windows that clock is too coarse.
_busy_time = perf_counter if sys.platform == "win32" else thread_time

_is_alone = ContextVar("is_alone", default=False)


def on_one_core() -> AbstractContextManager[None]:
    """Keep this thread's launches on one core."""
    return set_to(_is_alone, True)


def _core_limit() -> int | None:
    if _is_alone.get():
        return 1
    text = os.environ.get("WORKBENCH_CPU_CORES", "").strip()
    if text and not (text.isdecimal() and int(text)):
        raise ArgumentValueError(
            f"WORKBENCH_CPU_CORES must be a whole number from 1, but got {text!r}."
        )
    return int(text) if text else None


class _Core:
    """A thread, with its own memory and its own copy of each library, whose state is global."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "workbench-core")
        self._thread_id = self._thread.submit(threading.get_native_id).result()
        self._libraries = WeakKeyDictionary[CpuFunction, ctypes.CDLL]()
        self._threads = ThreadMemory()
        self._shared, self._overlay = (ScratchMemory("another core", "") for _ in range(2))

    def prepare(self, function: CpuFunction) -> bool:
        """Return whether it had to load the function."""
        if function in self._libraries:
            return False
        if len(self._libraries) >= _KEPT_LIBRARIES:
            self._libraries.pop(next(iter(self._libraries.keys()), function), None)
        self._libraries[function] = open_library(function.image)
        return True

    def start(
        self, function: CpuFunction, state: abi.LaunchParameters, owners: object
    ) -> Future[float]:
        """`state` is a copy of the main run's. The result is the time at which it ended."""
        library = self._libraries[function]
        self._threads.give_to(state)
        state.shared_memory = self._shared.reserve(state.shared_size)
        state.overlay = self._overlay.reserve(library.wb_overlay_bytes())

        # After a second Ctrl-C nobody waits for it, so it holds all the memory that it uses.
        def speculate(*kept: object) -> float:
            library.wb_speculate(ctypes.byref(state))
            return perf_counter()

        keep_off_this_core(self._thread_id)
        return self._thread.submit(speculate, self, function, owners)


@dataclass
class _Pace:
    """What a kernel's launches with these bounds have shown.

    A cluster takes the main run `seconds`, and another core `slowdown` times that. `room` is how
    many fit in one's overlay.
    """

    bounds: Bounds
    seconds: float = 0.0
    slowdown: float = 1.5
    room: float = inf
    backoff: int = 1
    alone_until: float = 0.0
    saved: float = 0.0

    def settle(self, lost: float, taken: float, was_used: bool) -> None:
        """Stop sharing for a while once rounds have lost more time than recent ones saved.

        One round says little, since a range may have had far more work than the one before it.
        """
        self.saved = min(self.saved - lost, 4 * taken)
        if self.saved >= 0:
            self.backoff = ceil(self.backoff / 2)
            return
        self.saved, self.backoff = 0.0, min(4 * self.backoff, MAX_BACKOFF)
        self.alone_until = perf_counter() + self.backoff * (lost if was_used else taken)


class CorePool:
    """The other cores, which are started when first needed."""

    def __init__(self) -> None:
        self.idle: list[_Core] = []
        self.paces = WeakKeyDictionary[CpuFunction, _Pace]()
        # A forked child has none of the threads.
        in_each_child(self.idle.clear)


class _Range(NamedTuple):
    state: abi.LaunchParameters
    first: int
    end: int
    job: Future[float]


class SharedLaunch:
    """Stands in for the main library's `wb_resume`. `owners` keep all that `state` points to."""

    def __init__(
        self,
        pool: CorePool,
        function: CpuFunction,
        call: Call,
        state: abi.LaunchParameters,
        owners: object,
    ) -> None:
        self._pool, self._function, self._state = pool, function, state
        self._owners, self._limit = (call, state, owners), _core_limit()
        pace = pool.paces.get(function)
        if pace is None or pace.bounds != call.bounds:
            pace = pool.paces[function] = _Pace(call.bounds)
        self._pace, self._cores, self._ranges = pace, list[_Core](), list[_Range]()
        # When the main run's speed was last measured, and how many clusters were done then and now.
        self._marked, self._done_then, self._done = perf_counter(), 0, 0
        self._is_warm, self._busy_then = True, 0.0

    def resume(self) -> int:
        state = self._state
        if not self._ranges:
            self._begin_round()
        status: int = self._function.library.wb_resume()
        self._done = state.next - (status != RunStatus.FINISHED)
        if not self._ranges:
            self._measure()
        elif status == RunStatus.FINISHED:
            self._end_round()
            return RunStatus.FINISHED if state.next == state.runs else RunStatus.PAUSED
        return status

    def close(self) -> None:
        self._cancel()
        self._pool.idle += reversed(self._cores)

    def _measure(self) -> None:
        now, done = perf_counter(), self._done - self._done_then
        if done:
            self._pace.seconds = (now - self._marked) / done
            self._marked, self._done_then = now, self._done
        else:
            self._pace.seconds = max(self._pace.seconds, now - self._marked)

    def _begin_round(self) -> None:
        pace, state = self._pace, self._state
        left = state.runs - self._done
        worth = min(int(left * pace.seconds / MIN_SHARE), left)
        if worth < 2 or perf_counter() < pace.alone_until:
            return
        others = min(worth, self._limit or usable_cores()) - 1
        if not others:
            return
        # Later clusters may take far longer than those seen so far, so a grid gets several rounds.
        span = min(max(state.runs * pace.seconds / (8 * (others + 1)), 4 * MIN_SHARE), ROUND)
        each = min(left / (pace.slowdown + others), span / pace.seconds / pace.slowdown, pace.room)
        each = max(round(each), 1)
        own = max(min(round(each * pace.slowdown), left - each * others), 1)
        # A few clusters more are not worth a round of their own.
        if left - own - each * others <= own // 4:
            own = max(left - each * others, 1)
        try:
            self._start(range(self._done + own, state.runs, each)[:others])
        except (DeviceError, OSError, RuntimeError):
            # There is no memory, disk or thread for it, or Python is exiting.
            self._cancel()
            self._cores, pace.alone_until = [], perf_counter() + 1

    def _start(self, firsts: range) -> None:
        state, idle = self._state, self._pool.idle
        while len(self._cores) < len(firsts):
            self._cores.append(idle.pop() if idle else _Core())
        loaded = [core.prepare(self._function) for core in self._cores[: len(firsts)]]
        self._is_warm = not any(loaded)
        self._marked, self._done_then, self._busy_then = perf_counter(), self._done, _busy_time()
        # If Ctrl-C strikes here, a core may be running with no range to show for it.
        cores, self._cores = self._cores, []
        for core, first in zip(cores, firsts, strict=False):
            copy = abi.LaunchParameters.from_buffer_copy(state)
            end = min(first + firsts.step, state.runs)
            copy.main, copy.next, copy.end = ctypes.addressof(state), first, end
            job = core.start(self._function, copy, self._owners)
            self._ranges.append(_Range(copy, first, end, job))
        self._cores = cores
        state.end = firsts[0]

    def _end_round(self) -> None:
        pace, state, began, first = self._pace, self._state, self._marked, self._done_then
        # On a busy machine this thread may have had to share its core with the others.
        alone = (_busy_time() - self._busy_then) / (state.next - first)
        self._measure()
        patience = max(4 * (self._marked - began), MIN_PATIENCE)
        slowest = 0.0
        for each in self._ranges:
            if not (_finishes(each, patience) and self._commit(each)):
                break
            count = state.next - each.first
            slowest = max(slowest, (each.job.result() - began) / count)
            pace.room = count * 0.9 if state.next < each.end else pace.room * 1.01
            if state.next < each.end:
                break
        self._cancel()
        now = perf_counter()
        lost = now - began - (state.next - first) * alone
        if self._is_warm and slowest:
            pace.slowdown = (pace.slowdown + min(slowest / pace.seconds, 2 * pace.slowdown)) / 2
        if self._is_warm:
            pace.settle(lost, now - began, bool(slowest))
        state.end = state.runs
        self._marked, self._done_then, self._done = now, state.next, state.next

    def _commit(self, each: _Range) -> bool:
        return bool(self._function.library.wb_commit(ctypes.byref(each.state)))

    def _cancel(self) -> None:
        for each in self._ranges:
            each.state.end = 0
        for each in self._ranges:
            if not each.job.cancel():
                each.job.result()
        self._ranges = []


def _finishes(each: _Range, patience: float) -> bool:
    """Wait for a range, unless its core has yet to begin, or is stuck in one cluster."""
    if each.job.cancel():
        return False
    reached, since = each.state.next, perf_counter()
    while not (each.job.done() or wait([each.job], interrupts.POLL).done):
        interrupts.check()
        if each.state.next != reached:
            reached, since = each.state.next, perf_counter()
        elif perf_counter() - since > patience:
            return False
    return True
