"""What a Dask worker does for a sweep: it keeps the job, compiles, and drives worker processes.

No kernel or hook runs in the Dask worker's own process, and it opens no GPU.
"""

from __future__ import annotations

import asyncio
import pickle
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from distributed import get_worker

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code
from workbench.devices.inventory import DeviceInfo, Inventory, compiler_for, inventory
from workbench.errors import DeviceError, WorkbenchError
from workbench.support import interrupts
from workbench.tuning.distributed.hosts import HostLostError
from workbench.tuning.sweep.compile_pipeline import cores
from workbench.tuning.worker.channels import Worker
from workbench.tuning.worker.pickling import Pickled
from workbench.tuning.worker.trial_runner import StepStatus, TrialError

# Sweeps that run at once take turns on a device, so that none times beside another's kernel.
_device_locks: dict[str, threading.Lock] = {}


class SweepActor:
    """The Dask actor `key`. It closes when Dask releases it, as Dask does when its client dies."""

    def __init__(self, key: str) -> None:
        self._lock, self._closed, self._stack = threading.Lock(), threading.Event(), ExitStack()
        self._job: list[bytearray] = []
        self._workers: dict[str, Worker] = {}
        self._compile: Callable[[Program], Code] | None = None
        self._free_cores = threading.Semaphore(cores())
        watch = self._close_when_released
        threading.Thread(None, watch, "workbench-actor", [get_worker(), key], daemon=True).start()

    def _close_when_released(self, dask_worker: Any, key: str) -> None:
        """A finalizer would not do, since a request under way keeps the actor alive."""
        while not self._closed.wait(0.5):
            if key not in dask_worker.state.actors or dask_worker.status.name == "closed":
                self.close()

    async def answer(self, request: bytes) -> bytes:
        """Call one of the methods below, and return its result or its exception, pickled.

        Dask has one thread for all actors, so each request gets its own. Nothing is raised, so
        whatever Dask raises means a loss.
        """
        reply: Future[bytes] = Future()
        reply.set_running_or_notify_cancel()
        threading.Thread(target=lambda: reply.set_result(self._reply(request)), daemon=True).start()
        return await asyncio.wrap_future(reply)

    def _reply(self, request: bytes) -> bytes:
        try:
            method, arguments = pickle.loads(request)
            with interrupts.stopped_by(self._closed):
                reply = pickle.dumps(getattr(self, method)(*arguments))
        except (HostLostError, WorkbenchError, KeyboardInterrupt) as error:
            reply = pickle.dumps(error)
        except BaseException:
            reply = pickle.dumps(DeviceError(f"A Dask worker failed.\n{traceback.format_exc()}"))
        # What closing did to the request is not the config's fault.
        return pickle.dumps(HostLostError()) if self._closed.is_set() else reply

    def describe(self) -> tuple[str, int, Inventory]:
        return socket.gethostname(), cores(), inventory()

    def ping(self) -> None:
        pass

    def kernel_symbols(self, info: DeviceInfo, program: Program) -> list[str]:
        return compiler_for(info).kernel_symbols(program)

    def compile(self, info: DeviceInfo, program: Program) -> Code:
        with self._lock:
            interrupts.check()
            if self._compile is None:
                self._compile = self._stack.enter_context(compiler_for(info).in_parallel())
        with self._free_cores:
            interrupts.check()
            return self._compile(program)

    def allocate(self, sizes: list[int]) -> None:
        """Make room for the job's pickle, and then for each of its buffers."""
        self._job = list(map(bytearray, sizes))

    def store(self, part: int, offset: int, data: bytes) -> None:
        self._job[part][offset : offset + len(data)] = data

    def start(self, device: str) -> tuple[StepStatus, Any]:
        with self._lock:
            interrupts.check()
            self._end_worker(device)
            self._workers[device] = Worker(device)
        return self.exchange(device, Pickled(bytes(self._job[0]), self._job[1:]))

    def exchange(self, device: str, request: Pickled) -> tuple[StepStatus, Any]:
        """Return the worker process's last status, with its result or its `TrialError`."""
        worker, turn = self._workers[device], _device_locks.setdefault(device, threading.Lock())
        while not turn.acquire(timeout=interrupts.POLL):
            interrupts.check()
        try:
            result = worker.exchange(request)
        except TrialError as error:
            # A batch system that ends a job sends this to each of its processes.
            if worker.process.returncode == -signal.SIGTERM:
                raise HostLostError from None
            if error.fatal:
                self.stop(device)
            result = error
        finally:
            # An endless kernel must have left the GPU before the next turn.
            if self._closed.is_set():
                self.stop(device)
            turn.release()
        return worker.status, result

    def stop(self, device: str) -> None:
        with self._lock:
            self._end_worker(device)

    def _end_worker(self, device: str) -> None:
        with suppress(KeyError):
            self._workers.pop(device).close()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for device in list(self._workers):
                self._end_worker(device)
            self._stack.close()
            self._job = []
