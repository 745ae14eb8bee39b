"""One Dask worker, as a sweep reaches it.

Requests go by `Client.run`, and not as tasks. So Dask never repeats one or moves it to another
worker, none waits for one of the worker's threads, and the scheduler keeps nothing of them.
"""

from __future__ import annotations

import asyncio
import math
import pickle
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code
from workbench.devices.inventory import DeviceInfo
from workbench.errors import DeviceError
from workbench.runtime.memory.relocation import Regions
from workbench.support import interrupts
from workbench.tuning.distributed import dask_worker
from workbench.tuning.distributed.hosts import Host, Lost
from workbench.tuning.worker import pickling
from workbench.tuning.worker.channels import Channel, PickledChannel
from workbench.tuning.worker.trial_runner import Job, TrialError
from workbench.version import VERSION

# Seconds after which a worker that owes a quick answer is taken to be lost.
SILENCE = 60.0
# Requests pass through the scheduler, which holds each in its memory.
_CHUNK_BYTES = 16 << 20


def started(client: Any, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
    """Run a client's method on its event loop, where it is asynchronous, so as not to block."""

    async def run() -> Any:
        return await call()

    if client.status != "running":
        raise Lost
    coroutine = run()
    try:
        return asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)
    except RuntimeError:
        coroutine.close()
        raise Lost from None


def awaited(future: Future[Any], gone: threading.Event, seconds: float = math.inf) -> Any:
    """Raises `Lost` if Dask raises anything, if time is up, or once `gone` is set."""
    deadline = time.monotonic() + seconds
    try:
        while not wait([future], interrupts.POLL).done:
            interrupts.check()
            if gone.is_set() or time.monotonic() > deadline:
                raise Lost(f"no answer for {seconds:.0f} s")
        return future.result()
    except Exception as error:
        raise Lost(str(error)) from error
    finally:
        with suppress(RuntimeError):
            future.cancel()


class DaskWorker(Host):
    """`token` names the sweep on the worker."""

    def __init__(self, client: Any, address: str, token: str) -> None:
        super().__init__(f"worker {address}")
        # Several workers can live in one process.
        self._client, self._address, self._token = client, address, f"{token} {address}"
        self._sending, self._has_job, self._opened = threading.Lock(), False, False

    def join(self) -> None:
        """Learn its devices. Raises `DeviceError` if it cannot take part."""

        # A local function travels by value, and so runs whatever the worker has installed.
        async def installed() -> str | None:
            import asyncio
            from importlib import import_module

            try:
                return str((await asyncio.to_thread(import_module, "workbench")).__version__)
            except (ImportError, AttributeError):
                return None

        if (version := self._run(SILENCE, installed)) != VERSION:
            has = f"Kernel Workbench {version}" if version else "no Kernel Workbench"
            raise DeviceError(f"It has {has}, and this process has {VERSION}. Install that there.")
        self._opened = True
        self.call("open", seconds=SILENCE)
        self.host, self.cores, (self.devices, self.faults) = self.call("describe")

    def connect(self, device: str) -> Channel:
        return _Remote(self, device)

    def compile(self, facts: DeviceInfo, program: Program) -> Code:
        return self.call("compile", facts, program)

    def ping(self) -> None:
        self.call("ping", seconds=SILENCE)

    def send(self, job: Job) -> None:
        """The job goes once, however many devices and worker processes use it."""
        with self._sending:
            if self._has_job:
                return
            pickled, buffers = pickling.pack(job, None, ())
            parts = [memoryview(pickled), *(each.raw() for each in buffers)]
            self.call("expect", [len(part) for part in parts])
            for number, part in enumerate(parts):
                for at in range(0, len(part), _CHUNK_BYTES):
                    self.call("store", number, at, bytes(part[at : at + _CHUNK_BYTES]))
            self._has_job = True

    def call(self, verb: str, *arguments: Any, seconds: float = math.inf) -> Any:
        """Call one of `Guest`'s public methods."""
        request = pickle.dumps((verb, arguments), protocol=5)
        returned, value = pickle.loads(self._run(seconds, dask_worker.answer, self._token, request))
        if returned:
            return value
        if isinstance(value, Lost):
            self.gone.set()
        raise value

    def leave(self) -> Future[Any] | None:
        """Begin to clear the worker of all that it holds for the sweep."""
        there = self._opened and not self.gone.is_set()
        self.gone.set()
        with suppress(Lost):
            if there:
                return self._started(dask_worker.answer, self._token, pickle.dumps(("close", ())))
        return None

    def _started(self, *call: Any) -> Future[Any]:
        return started(self._client, lambda: self._client.run(*call, workers=[self._address]))

    def _run(self, seconds: float, *call: Any) -> Any:
        interrupts.check()
        if self.gone.is_set():
            raise Lost
        try:
            return awaited(self._started(*call), self.gone, seconds)[self._address]
        except Lost:
            self.gone.set()
            raise


class _Remote(PickledChannel):
    """The Dask worker holds the `Worker`, so timeouts do not count the network's delays."""

    def __init__(self, site: DaskWorker, device: str) -> None:
        self._site, self._device = site, device

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        self._site.send(job)
        try:
            self._request("start")
        except TrialError as error:
            raise DeviceError(f"The worker process did not start. {error.reason}") from None

    def exchange(self, parcel: pickling.Pickled) -> Any:
        return self._request("exchange", parcel)

    def _request(self, verb: str, *arguments: Any) -> Any:
        self.status, result = self._site.call(verb, self._device, *arguments)
        if isinstance(result, TrialError):
            raise result
        return result

    def close(self) -> None:
        """When the sweep is being stopped, `leave` ends the process."""
        with suppress(Lost, KeyboardInterrupt):
            self._site.call("stop", self._device)
