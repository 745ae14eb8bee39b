"""What a Dask worker does for a sweep: it keeps the job, compiles, and drives worker processes.

No kernel or hook runs in the Dask worker's own process, and it opens no GPU.
"""

from __future__ import annotations

import asyncio
import pickle
import socket
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code
from workbench.devices.inventory import DeviceInfo, Inventory, inventory
from workbench.errors import DeviceError, WorkbenchError
from workbench.support import interrupts
from workbench.tuning.distributed.hosts import Compilers, Lost
from workbench.tuning.sweep.compile_pipeline import cores
from workbench.tuning.worker.channels import Worker
from workbench.tuning.worker.pickling import Pickled
from workbench.tuning.worker.trial_runner import StepStatus, TrialError

# Seconds without a request after which a sweep's process is taken to have died.
LEASE = 120.0

guests: dict[str, Guest] = {}
# A request to open can be overtaken by the one to close.
_departed: deque[str] = deque(maxlen=256)
_lock = threading.Lock()
# By device. Sweeps that run at once take turns, so that none times beside another's kernel.
_turns: dict[str, threading.Lock] = {}


class Guest:
    """All that is kept here for one sweep. Each public method is a request."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._heard = time.monotonic()
        self._job: list[bytearray] = []
        self._workers: dict[str, Worker] = {}
        self._compilers = Compilers()
        self._threads = ThreadPoolExecutor(cores(), "workbench-compile")

    def describe(self) -> tuple[str, int, Inventory]:
        return socket.gethostname(), cores(), inventory()

    def ping(self) -> None:
        pass

    def compile(self, facts: DeviceInfo, program: Program) -> Code:
        """A compiler has a process for each thread that calls it, so the threads are kept."""
        return self._threads.submit(self._compilers.compile, facts, program).result()

    def expect(self, sizes: list[int]) -> None:
        """Make room for the job's pickle, and then for each of its buffers."""
        self._job = list(map(bytearray, sizes))

    def store(self, part: int, offset: int, data: bytes) -> None:
        self._job[part][offset : offset + len(data)] = data

    def start(self, device: str) -> tuple[StepStatus, Any]:
        self.stop(device)
        with self._lock:
            if self._closed.is_set():
                raise Lost
            self._workers[device] = Worker(device)
        return self.exchange(device, Pickled(bytes(self._job[0]), self._job[1:]))

    def exchange(self, device: str, parcel: Pickled) -> tuple[StepStatus, Any]:
        """Return the bench's last status, with its result or its `TrialError`."""
        worker = self._workers[device]
        with self._turn(device):
            try:
                result = worker.exchange(parcel)
            except TrialError as error:
                if worker.process.returncode == -15:
                    raise Lost from None
                if error.fatal:
                    # An endless kernel must be gone before the next turn.
                    self.stop(device)
                result = error
        return worker.status, result

    @contextmanager
    def _turn(self, device: str) -> Iterator[None]:
        turn = _turns.setdefault(device, threading.Lock())
        while not turn.acquire(timeout=interrupts.POLL):
            if self._closed.is_set():
                raise Lost
        try:
            yield
        finally:
            turn.release()

    def stop(self, device: str) -> None:
        with self._lock:
            if worker := self._workers.pop(device, None):
                worker.close()

    def _close(self) -> None:
        with self._lock:
            self._closed.set()
        for device in list(self._workers):
            self.stop(device)
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._compilers.close()
        self._job = []


async def answer(token: str, request: bytes) -> bytes:
    """The event loop is left free. Nothing is raised, so whatever Dask raises means a loss."""
    reply: Future[bytes] = Future()
    reply.set_running_or_notify_cancel()
    threading.Thread(target=lambda: reply.set_result(_reply(token, request)), daemon=True).start()
    return await asyncio.wrap_future(reply)


def _reply(token: str, request: bytes) -> bytes:
    try:
        verb, arguments = pickle.loads(request)
        return pickle.dumps((True, _served(token, verb, arguments)))
    except (Lost, WorkbenchError, KeyboardInterrupt) as error:
        return pickle.dumps((False, error))
    except BaseException:
        failure = DeviceError(f"A Dask worker failed.\n{traceback.format_exc()}")
        return pickle.dumps((False, failure))


def _served(token: str, verb: str, arguments: tuple[Any, ...]) -> Any:
    if verb in ("open", "close"):
        return _replace(token, again=verb == "open")
    if (guest := guests.get(token)) is None:
        raise Lost
    guest._heard = time.monotonic()
    method: Callable[..., Any] = getattr(guest, verb)
    try:
        return method(*arguments)
    finally:
        # What closing did to the request is not the config's doing.
        if guest._closed.is_set():
            raise Lost


def _replace(token: str, again: bool) -> None:
    with _lock:
        if old := guests.pop(token, None):
            old._close()
        if not again:
            _departed.append(token)
        elif token not in _departed:
            guest = guests[token] = Guest()
            threading.Thread(target=_evict, args=(token, guest), daemon=True).start()


def _evict(token: str, guest: Guest) -> None:
    while not guest._closed.wait(LEASE / 8):
        with _lock:
            if time.monotonic() > guest._heard + LEASE and guests.get(token) is guest:
                guests.pop(token)._close()
