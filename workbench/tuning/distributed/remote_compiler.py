"""Stands in for a spread sweep's devices where a language compiles for them."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code, Compiler
from workbench.errors import CompileError, DeviceError
from workbench.support import interrupts
from workbench.tuning.distributed.device_selection import DeviceSelection
from workbench.tuning.distributed.hosts import Host, Lost
from workbench.tuning.sweep.compile_pipeline import MOST_COMPILERS, cores

# Compiles share a worker with trials and with each other, so most losses are not their doing.
_MOST_LOSSES = 8


class RemoteCompiler(Compiler):
    """Compiles for the devices of a sweep, on the hosts that have them.

    A language that uses the device's compiler gets the sites' compilers. One that has its own
    compiles in this process, for `arch`.
    """

    def __init__(self, roster: DeviceSelection) -> None:
        self.arch, self.emulated = roster.facts.arch, roster.facts.emulated
        self._roster, self._lock, self._used = roster, threading.Lock(), False
        self._busy: Counter[Host] = Counter()

    def threads(self) -> int:
        """Return how many compiles can run at once, after the language has picked its compiler."""
        hosts = {site.host: site.cores for site in self._roster.compilers() if self._used}
        return min(sum(hosts.values()) or cores(), MOST_COMPILERS)

    def kernel_symbols(self, program: Program) -> list[str]:
        raise DeviceError("A sweep's kernel is named before its configs are compiled.")

    def in_parallel(self) -> AbstractContextManager[Callable[[Program], Code]]:
        self._used = True
        return nullcontext(self.compile)

    def compile(self, program: Program) -> Code:
        losses = 0
        while losses < _MOST_LOSSES:
            site, alive = self._least_busy(), not losses
            try:
                if not alive:
                    site.ping()
                    alive = True
                return site.compile(self._roster.facts, program)
            except Lost:
                losses += alive
            finally:
                with self._lock:
                    self._busy[site] -= 1
        raise CompileError(f"{losses} workers in turn were lost while they compiled it.")

    def _least_busy(self) -> Host:
        while True:
            self._roster.check()
            if sites := self._roster.compilers():
                with self._lock:
                    site = min(sites, key=lambda each: self._busy[each] / each.cores)
                    self._busy[site] += 1
                return site
            time.sleep(interrupts.POLL)
