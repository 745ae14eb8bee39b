"""Follows the workers of a Dask cluster, and offers each to a sweep's roster."""

from __future__ import annotations

import math
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, DeviceError, WorkbenchError
from workbench.support import interrupts
from workbench.support.text import brief, duration
from workbench.tuning.distributed import device_selection as rosters
from workbench.tuning.distributed.dask_host import SILENCE, DaskWorker, awaited, started
from workbench.tuning.distributed.device_selection import DeviceSelection
from workbench.tuning.distributed.hosts import Lost

# Seconds between looks at the scheduler's list, between signs of life to a worker, before a lost
# worker that is still listed is tried again, and for the workers to clear up.
_LOOK_EVERY, _PING_EVERY, _RETRY_AFTER, _FAREWELL = 0.25, 10.0, 5.0, 30.0
_MOST_JOINS = 4


def check_executor(executor: Any) -> None:
    """Whoever has a client or a cluster has imported Dask."""
    dask = sys.modules.get("distributed")
    if not (dask and isinstance(executor, dask.Client | dask.deploy.Cluster)):
        raise ArgumentTypeError(
            "executor must be a distributed.Client or a Dask cluster, such as a LocalCluster, but "
            f"got {brief(executor)}. Dask comes with the extra 'dask'. For this machine's GPUs, "
            "pass devices='all'."
        )
    if executor.asynchronous:
        raise ArgumentValueError(
            "executor is asynchronous, but wb.tune blocks until the sweep ends. "
            "Make one without asynchronous=True."
        )


@contextmanager
def following(executor: Any, roster: DeviceSelection) -> Iterator[None]:
    """On entry, the roster has heard of every worker that is there."""
    from distributed import Client

    with ExitStack() as stack:
        status = executor.status
        if (status := getattr(status, "name", status)) != "running":
            raise DeviceError(f"The Dask {type(executor).__name__} is {status}. Make a new one.")
        if not isinstance(executor, Client):
            executor = stack.enter_context(closing(Client(executor, set_as_default=False)))
        stack.enter_context(closing(_Follower(executor, roster))).await_first()
        yield


class _Follower:
    """One thread reads the scheduler's list, and each worker has one that stays in touch."""

    def __init__(self, client: Any, roster: DeviceSelection) -> None:
        self._client, self._roster, self._token = client, roster, uuid.uuid4().hex
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._sites: dict[str, DaskWorker] = {}
        self._joins: Counter[str] = Counter()
        self._retry_at: dict[str, float] = {}
        self._joining: set[DaskWorker] = set()
        threading.Thread(None, self._follow, "workbench-cluster", daemon=True).start()

    def await_first(self) -> None:
        deadline = time.monotonic() + rosters.PATIENCE
        while True:
            with self._lock:
                joining, heard = bool(self._joining), bool(self._sites)
            if heard and not joining:
                return
            if not joining and time.monotonic() > deadline:
                raise DeviceError(
                    f"The Dask cluster had no worker for {duration(rosters.PATIENCE)}. "
                    "Start some, and call client.wait_for_workers(n) if they take long to come."
                )
            interrupts.check()
            time.sleep(interrupts.POLL / 5)

    def _follow(self) -> None:
        while not self._stop.is_set():
            with suppress(Lost):
                listing = started(self._client, self._client.nthreads)
                self._update(set(awaited(listing, self._stop, SILENCE)))
            if self._client.status == "closed":
                self._roster.end("The Dask client was closed, or lost its scheduler.")
                self._update(set())
                return
            self._stop.wait(_LOOK_EVERY)

    def _update(self, addresses: set[str]) -> None:
        with self._lock:
            if self._stop.is_set():
                return
            for address in self._sites.keys() - addresses:
                self._sites[address].gone.set()
            for address in sorted(addresses):
                due = time.monotonic() >= self._retry_at.get(address, 0)
                if due and self._joins[address] < _MOST_JOINS:
                    self._joins[address] += 1
                    self._retry_at[address] = math.inf
                    site = self._sites[address] = DaskWorker(self._client, address, self._token)
                    self._joining.add(site)
                    threading.Thread(target=self._attend, args=(address, site), daemon=True).start()

    def _attend(self, address: str, site: DaskWorker) -> None:
        try:
            self._join(site)
            while not site.gone.wait(_PING_EVERY):
                site.ping()
        except Lost:
            pass
        except WorkbenchError:
            return
        self._roster.withdraw(site)
        with self._lock:
            self._retry_at[address] = time.monotonic() + _RETRY_AFTER

    def _join(self, site: DaskWorker) -> None:
        try:
            site.join()
            self._roster.offer(site)
        except (Lost, WorkbenchError) as error:
            reason = f"It did not answer. {error}" if isinstance(error, Lost) else str(error)
            if not self._stop.is_set():
                self._roster.note(f"Left out {site.name}. {reason}".strip())
            raise
        finally:
            with self._lock:
                self._joining.discard(site)

    def close(self) -> None:
        """Wait, even after a Stop, so that no kernel is still running when the sweep returns."""
        self._roster.end("The sweep has ended.")
        with self._lock:
            self._stop.set()
        leaving = [future for site in self._sites.values() if (future := site.leave())]
        for late in wait(leaving, _FAREWELL).not_done:
            with suppress(RuntimeError):
                late.cancel()
