"""Follows the workers of a Dask cluster, and offers each to a sweep's `DeviceSelection`."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from distributed import Client

from workbench.errors import DeviceError, WorkbenchError
from workbench.support import interrupts
from workbench.support.text import duration
from workbench.tuning.distributed import dask_host, device_selection
from workbench.tuning.distributed.dask_host import DaskHost
from workbench.tuning.distributed.device_selection import DeviceSelection
from workbench.tuning.distributed.hosts import HostLostError

# Seconds between looks at the scheduler's list, before a lost worker that is still listed is tried
# again, and for the workers to clear up.
_POLL_INTERVAL, _RETRY_DELAY, _CLOSE_TIMEOUT = 0.25, 5.0, 30.0
_MAX_JOINS = 4


@contextmanager
def connected(executor: Any, selection: DeviceSelection) -> Iterator[Cluster]:
    """On entry, the selection has heard of every worker that is there."""
    with ExitStack() as stack:
        if (status := getattr(executor.status, "name", executor.status)) != "running":
            raise DeviceError(f"The Dask {type(executor).__name__} is {status}. Make a new one.")
        if not isinstance(executor, Client):
            executor = stack.enter_context(closing(Client(executor, set_as_default=False)))
        cluster = stack.enter_context(closing(Cluster(executor, selection)))
        cluster.wait_for_workers()
        yield cluster


class Cluster:
    """A thread keeps a `DaskHost` for each worker that the scheduler hears from."""

    def __init__(self, client: Any, selection: DeviceSelection) -> None:
        self._client, self._selection = client, selection
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._hosts: dict[str, DaskHost] = {}
        self._joining: set[DaskHost] = set()
        self._joins: Counter[str] = Counter()
        self._last_usable: dict[str, float] = {}
        threading.Thread(None, self._follow, "workbench-cluster", daemon=True).start()

    def hosts(self) -> list[DaskHost]:
        with self._lock:
            return [host for host in self._hosts.values() if not host.lost.is_set()]

    def wait_for_workers(self) -> None:
        timeout, began = device_selection.NO_WORKER_TIMEOUT, time.monotonic()
        while True:
            with self._lock:
                if self._hosts and not self._joining:
                    return
                if not self._hosts and time.monotonic() > began + timeout:
                    raise DeviceError(
                        f"The Dask cluster had no worker for {duration(timeout)}. Start some, "
                        "and call client.wait_for_workers(n) if they take long to come."
                    )
            interrupts.check()
            time.sleep(interrupts.POLL / 5)

    def _follow(self) -> None:
        # When each worker's latest heartbeat was first seen here. The scheduler's clock may differ.
        seen: dict[tuple[str, float], float] = {}
        while not self._stop.is_set():
            client, timeout = self._client, dask_host.SILENCE_TIMEOUT
            with suppress(Exception):
                listed = client.sync(client.scheduler.identity, callback_timeout=timeout)["workers"]
                beats = [(address, each["last_seen"]) for address, each in listed.items()]
                seen = {beat: seen.get(beat, time.monotonic()) for beat in beats}
            if client.status == "closed":
                self._selection.end("The Dask client was closed, or lost its scheduler.")
                self._update(set())
                return
            self._update({beat[0] for beat, at in seen.items() if time.monotonic() < at + timeout})
            self._stop.wait(_POLL_INTERVAL)

    def _update(self, alive: set[str]) -> None:
        with self._lock:
            if self._stop.is_set():
                return
            now = time.monotonic()
            for address, host in self._hosts.items():
                if not host.lost.is_set():
                    self._last_usable[address] = now
                    if address not in alive:
                        host.release()
            for address in sorted(alive):
                due = address not in self._hosts or now > self._last_usable[address] + _RETRY_DELAY
                if due and self._joins[address] < _MAX_JOINS:
                    host = DaskHost(self._client, address, self._selection.remove)
                    self._hosts[address], self._last_usable[address] = host, now
                    self._joins[address] += 1
                    self._joining.add(host)
                    threading.Thread(target=self._join, args=(host,), daemon=True).start()

    def _join(self, host: DaskHost) -> None:
        try:
            host.join()
            self._selection.add(host)
        except HostLostError as error:
            self._selection.note(f"Left out {host.name}. It did not answer. {error}".strip())
        except WorkbenchError as error:
            self._selection.note(f"Left out {host.name}. {error}")
        finally:
            with self._lock:
                self._joining.discard(host)

    def close(self) -> None:
        """Wait, even after a Stop, so that no kernel is still running when the sweep returns."""
        self._selection.end("The sweep has ended.")
        self._stop.set()
        hosts, deadline = self.hosts(), time.monotonic() + _CLOSE_TIMEOUT
        try:
            for reply in [host.begin_closing() for host in hosts]:
                with suppress(Exception):
                    if reply:
                        reply.result(max(deadline - time.monotonic(), interrupts.POLL))
        finally:
            for host in hosts:
                host.release()
