"""The optional part of a device that sees each memory access of a kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from workbench.devices.interfaces.function import Call
from workbench.model.launch.buffer import Buffer
from workbench.model.results.findings import Finding
from workbench.model.results.trace import Recorded


class SanitizerScope(NamedTuple):
    """What to watch of a call.

    `clusters` are the flat indices of those to run, if not all. Races are looked for in `shared`
    memory, and in `written`, which holds every array that may be written. `homes` has, by an
    array's address, the one by which pointers in memory know it. `rewind` puts the arrays back,
    and returns a checksum of what they held.
    """

    clusters: Sequence[int] | None
    shared: bool
    written: Buffer | None
    homes: Mapping[int, int]
    rewind: Callable[[], int]


class Sanitizer(ABC):
    @abstractmethod
    def check(self, call: Call, scope: SanitizerScope) -> tuple[list[Finding], list[str]]:
        """Run a call, and return its mistakes, and the reasons why there may be more."""

    @abstractmethod
    def trace(self, call: Call, scope: SanitizerScope) -> Recorded:
        """Run a call, and return its accesses."""
