"""One Dask worker, as a sweep reaches it: through a `SweepActor` that is pinned to it."""

from __future__ import annotations

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from workbench.devices.inventory import Inventory
from workbench.errors import DeviceError
from workbench.runtime.memory.relocation import Regions
from workbench.support import interrupts
from workbench.tuning.distributed.hosts import Host, HostLostError
from workbench.tuning.worker import pickling
from workbench.tuning.worker.channels import Channel, PickledChannel
from workbench.tuning.worker.trial_runner import Job, TrialError
from workbench.version import VERSION

# Seconds after which a worker that gives no sign of life is taken to be lost.
SILENCE_TIMEOUT = 60.0
# Requests pass through the scheduler, which holds each in its memory.
_CHUNK_BYTES = 16 << 20


class DaskHost(Host):
    """Hosts with the same `machine` share its `cores`."""

    def __init__(self, client: Any, address: str, on_lost: Callable[[Host], None]) -> None:
        super().__init__(f"worker {address}", Inventory([], []))
        self.machine, self.cores = address, 1
        self._client, self._address, self._on_lost = client, address, on_lost
        self._task: Any = None
        self._actor: Any = None
        self._sending, self._has_job = threading.Lock(), False

    def join(self) -> None:
        """Start the actor, and learn its devices. Raises `DeviceError` if it cannot take part."""
        key = f"workbench-sweep-{uuid.uuid4().hex}"

        # A local function travels by value, and so runs whatever the worker has installed.
        def make_actor() -> object:
            from importlib import import_module

            try:
                found = f"Kernel Workbench {import_module('workbench').__version__}"
            except (ImportError, AttributeError):
                found = "no Kernel Workbench"
            if found != f"Kernel Workbench {VERSION}":
                raise ImportError(f"It has {found}, and this process has {VERSION}.")
            return import_module("workbench.tuning.distributed.dask_actor").SweepActor(key)

        with self._losses_reported():
            # With the priority, it takes the first of the worker's threads that is free.
            pinned = {"key": key, "workers": [self._address], "priority": 1000}
            self._task = self._client.submit(make_actor, actor=True, **pinned)
            deadline = time.monotonic() + SILENCE_TIMEOUT
            while not self._task.done():
                if self.lost.wait(interrupts.POLL / 5) or time.monotonic() > deadline:
                    raise HostLostError
            try:
                self._actor = self._task.result(SILENCE_TIMEOUT)
            except ImportError as error:
                raise DeviceError(f"{error} Install that there.") from None
        self.machine, self.cores, self.offered = self.call("describe")

    def connect(self, device: str) -> Channel:
        return _ActorChannel(self, device)

    def ping(self) -> None:
        self.call("ping")

    def send_job(self, job: Job) -> None:
        """The job goes once, however many devices and worker processes use it."""
        with self._sending:
            if self._has_job:
                return
            pickled, buffers = pickling.pack(job, None, ())
            parts = [memoryview(pickled), *(each.raw() for each in buffers)]
            self.call("allocate", [len(part) for part in parts])
            for number, part in enumerate(parts):
                for at in range(0, len(part), _CHUNK_BYTES):
                    self.call("store", number, at, bytes(part[at : at + _CHUNK_BYTES]))
            self._has_job = True

    def call(self, method: str, *arguments: Any) -> Any:
        """Call one of the actor's methods."""
        interrupts.check()
        request = pickle.dumps((method, arguments), protocol=5)
        with self._losses_reported():
            reply = self._actor.answer(request)
            while True:
                with suppress(TimeoutError):
                    value = pickle.loads(reply.result(interrupts.POLL))
                    break
                interrupts.check()
                if self.lost.is_set() or self._task.status != "finished":
                    raise HostLostError
            if isinstance(value, HostLostError):
                raise value
        if isinstance(value, BaseException):
            raise value
        return value

    @contextmanager
    def _losses_reported(self) -> Iterator[None]:
        """Whatever Dask raises means that the worker is lost."""
        try:
            if self.lost.is_set():
                raise HostLostError
            # An actor binds itself to the current client, which need not be the default one.
            with self._client.as_current():
                yield
        except DeviceError:
            raise
        except Exception as error:
            self.release()
            raise HostLostError(str(error)) from error

    def begin_closing(self) -> Any:
        """Ask the actor to end its processes. Return the future of that, if there is an actor."""
        with suppress(Exception):
            if not self.lost.is_set():
                return self._actor.answer(pickle.dumps(("close", ())))
        return None

    def release(self) -> None:
        """Use it no more, and have Dask drop the actor."""
        self.lost.set()
        self._on_lost(self)
        with suppress(Exception):
            if self._task and self._client.status == "running":
                self._task.cancel()


class _ActorChannel(PickledChannel):
    """The actor holds the `Worker`, so timeouts do not count the network's delays."""

    def __init__(self, host: DaskHost, device: str) -> None:
        self._host, self._device = host, device

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        self._host.send_job(job)
        try:
            self._request("start")
        except TrialError as error:
            raise DeviceError(f"The worker process did not start. {error.reason}") from None

    def exchange(self, request: pickling.Pickled) -> Any:
        return self._request("exchange", request)

    def _request(self, method: str, *arguments: Any) -> Any:
        self.status, result = self._host.call(method, self._device, *arguments)
        if isinstance(result, TrialError):
            raise result
        return result

    def close(self) -> None:
        """When the sweep is being stopped, closing the actor ends the process."""
        with suppress(HostLostError, KeyboardInterrupt):
            self._host.call("stop", self._device)
