"""The optional part of a device that reads hardware counters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from workbench.devices.interfaces.function import Call
from workbench.errors import DeviceError
from workbench.model.launch.bounds import Dim3
from workbench.model.launch.buffer import Buffer
from workbench.model.results.instructions import InstructionCounts


class NoCountersError(DeviceError):
    """Counters cannot be read here. The message says why, and how to allow them."""


class LaunchedKernel(NamedTuple):
    """A launch that was seen at the driver. `symbol` is a linker name."""

    symbol: str
    grid: Dim3
    block: Dim3
    registers: int
    static_shared_mem: int
    shared_mem: int


# One launch's metrics, without any that was not collected.
KernelCounters = dict[str, float]
# Takes `prepare`, `run` and a number. For each pass it calls `prepare`, whose kernels do not count,
# and then `run`. It returns the counters of each kernel that `run` launches, up to that number.
CounterReader = Callable[[Callable[[], None], Callable[[], None], int], list[KernelCounters]]
# By an instruction's offset, how many samples found a warp there for each reason.
StallSamples = dict[int, Counter[str]]


class SampledStalls(NamedTuple):
    """`rate` is the samples that are due for each cycle that one run keeps one SM active."""

    samples: StallSamples
    rate: float


class InstructionCounter(ABC):
    """Counts what each instruction of one launch does. It starts at once, in the background."""

    @abstractmethod
    def open_device(self) -> None:
        """Let it use the device, which would have disturbed any measurement so far."""

    @abstractmethod
    def count(
        self, call: Call, image: bytes, regions: Sequence[Buffer], timeout: float
    ) -> dict[int, InstructionCounts]:
        """Run the call with the code in `image`, on a copy of `regions` and of its variables.

        Returns the counts by offset. A `DeviceError` has the cause as a clause.
        """

    @abstractmethod
    def close(self) -> None: ...


class Profiler(ABC):
    """Each method may raise `NoCountersError`. Profiling is off again however one ends."""

    @abstractmethod
    def is_shared(self) -> bool:
        """Tell whether another process may be using the device."""

    @abstractmethod
    def metric_names(self, required: Iterable[str], optional: Iterable[str] = ()) -> list[str]:
        """Return full names to collect. A `required` one that is unknown is an error."""

    @abstractmethod
    def counters(self, names: Sequence[str]) -> AbstractContextManager[CounterReader]: ...

    @abstractmethod
    def launched_by(self, run: Callable[[], None]) -> list[LaunchedKernel]:
        """Call `run` once, and return its kernels in order."""

    @abstractmethod
    def sample_stalls(
        self, call: Call, image: bytes, prepare: Callable[[], None], seconds: float
    ) -> SampledStalls:
        """Run a call of about `seconds` with the code in `image`, each time after `prepare`."""

    @abstractmethod
    def instruction_counter(self) -> InstructionCounter: ...
