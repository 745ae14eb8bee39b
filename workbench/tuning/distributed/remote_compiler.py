"""The compiler of a cluster's devices."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code, Compiler
from workbench.errors import CompileError
from workbench.support import interrupts
from workbench.tuning.distributed.cluster import Cluster
from workbench.tuning.distributed.dask_host import DaskHost
from workbench.tuning.distributed.device_selection import DeviceSelection, model_of
from workbench.tuning.distributed.hosts import HostLostError
from workbench.tuning.sweep.compile_pipeline import MAX_COMPILERS, cores

# Compiles share a worker with trials and with each other, so most losses are not their fault.
_MAX_LOSSES = 8


class RemoteCompiler(Compiler):
    """Compiles CUDA C++ on the hosts that have the sweep's model of device.

    A language that has its own compiler compiles in this process, for `arch`.
    """

    def __init__(self, cluster: Cluster, selection: DeviceSelection) -> None:
        self.arch, self.emulated = selection.info.arch, selection.info.emulated
        self._cluster, self._selection, self._used = cluster, selection, False
        self._lock, self._busy = threading.Lock(), Counter[DaskHost]()

    def threads(self) -> int:
        """Return how many compiles can run at once, after the language has picked its compiler."""
        machines = {host.machine: host.cores for host in self._hosts() if self._used}
        return min(sum(machines.values()) or cores(), MAX_COMPILERS)

    def kernel_symbols(self, program: Program) -> list[str]:
        return list(self._call("kernel_symbols", program))

    def compile(self, program: Program) -> Code:
        return self._call("compile", program)

    def in_parallel(self) -> AbstractContextManager[Callable[[Program], Code]]:
        self._used = True
        return nullcontext(self.compile)

    def _call(self, method: str, program: Program) -> Any:
        losses = 0
        while losses < _MAX_LOSSES:
            host, was_alive = self._least_busy(), not losses
            try:
                # After a loss, a host that had gone already does not count.
                if not was_alive:
                    host.ping()
                    was_alive = True
                return host.call(method, self._selection.info, program)
            except HostLostError:
                if was_alive:
                    losses += 1
            finally:
                with self._lock:
                    self._busy[host] -= 1
        raise CompileError(f"{losses} workers in turn were lost while they compiled it.")

    def _hosts(self) -> list[DaskHost]:
        model, hosts = model_of(self._selection.info), self._cluster.hosts()
        return [host for host in hosts if model in map(model_of, host.offered.devices)]

    def _least_busy(self) -> DaskHost:
        while True:
            self._selection.check()
            if hosts := self._hosts():
                with self._lock:
                    host = min(hosts, key=lambda each: self._busy[each] / each.cores)
                    self._busy[host] += 1
                return host
            time.sleep(interrupts.POLL)
