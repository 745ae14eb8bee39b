"""Where a sweep's trials run: the interface, and the pool of one device that most sweeps use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from concurrent.futures import Future
from typing import Any, TypeVar

from workbench.support import interrupts
from workbench.tuning.worker.supervisor import Assignment, Supervisor
from workbench.tuning.worker.trial_runner import CompiledConfig, TrialOutcome

T = TypeVar("T")


class SweepAbortedError(Exception):
    """The pool cannot go on. It is no `WorkbenchError`, since those become a config's row."""


class DevicePool(ABC):
    """Has a `Supervisor` for each device. `assign` comes first, and `warnings` last."""

    @property
    def capacity(self) -> int:
        """How many trials to have in flight."""
        return 1

    @abstractmethod
    def assign(self, assignment: Assignment) -> None: ...

    @abstractmethod
    def submit(
        self, entry: CompiledConfig, best: Callable[[], float | None]
    ) -> Future[TrialOutcome]:
        """Have `Supervisor.trial` called. `best` is asked when the trial starts."""

    @abstractmethod
    def finals(self, entries: Sequence[CompiledConfig], rivals: int) -> list[list[float]]:
        """Call `Supervisor.finals` on one device."""

    @abstractmethod
    def on_one_device(self, request: Callable[[Supervisor], T]) -> T:
        """Make a request of any one supervisor, and wait for its answer."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    def check(self) -> None:
        """Raise if there is no use in waiting for a trial."""
        interrupts.check()

    def wait(self, pending: Collection[Future[Any]]) -> None:
        """Return when any is done."""
        interrupts.check()
        while not futures.wait(pending, interrupts.POLL, futures.FIRST_COMPLETED).done:
            self.check()


class SingleDevicePool(DevicePool):
    """Works in the calling thread, so hooks and references see its state, and Ctrl-C stops them."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def assign(self, assignment: Assignment) -> None:
        self._supervisor.assign(assignment)

    def submit(
        self, entry: CompiledConfig, best: Callable[[], float | None]
    ) -> Future[TrialOutcome]:
        future: Future[TrialOutcome] = Future()
        future.set_result(self._supervisor.trial(entry, best()))
        return future

    def finals(self, entries: Sequence[CompiledConfig], rivals: int) -> list[list[float]]:
        return self._supervisor.finals(entries, rivals)

    def on_one_device(self, request: Callable[[Supervisor], T]) -> T:
        return request(self._supervisor)

    def warnings(self) -> list[str]:
        return self._supervisor.warnings()
