"""`wb.record`: a log of the launches that run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import overload

from workbench.errors import warn
from workbench.model import live_objects
from workbench.model.display import Tabular
from workbench.runtime import listeners
from workbench.runtime.interception import intercepting
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.support.numbers import whole_number
from workbench.support.text import count

DEFAULT_LIMIT = 100_000


class LaunchLog(Tabular, Sequence[Launch]):
    """Launches as they were when they ran, in order. Each keeps its arrays alive until `clear`.

    Past `limit` entries, launches still run, and `dropped` counts them. `missed` counts, by its
    reason, each launch of another library that could not be logged.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self.dropped = limit, 0
        self.missed: Counter[str] = Counter()
        self._launches: list[Launch] = []

    def add_missed(self, name: str, reason: str) -> None:
        message = f"'{name}' ran, but is not in the log. {reason}"
        self.missed[message] += 1
        if self.missed[message] == 1:
            warn(message)

    def add(self, state: LaunchState) -> None:
        if len(self._launches) < self.limit:
            self._launches.append(Launch(state))
            return
        self.dropped += 1
        if self.dropped == 1:
            warn(
                f"The launch log is full at {self.limit:,} launches. Later ones run but are only "
                "counted. Use wb.record(limit=...) or log.clear()."
            )

    def clear(self) -> None:
        self._launches.clear()
        self.missed.clear()
        self.dropped = 0

    @overload
    def __getitem__(self, index: int) -> Launch: ...
    @overload
    def __getitem__(self, index: slice) -> list[Launch]: ...
    def __getitem__(self, index: int | slice) -> Launch | list[Launch]:
        return self._launches[index]

    def __iter__(self) -> Iterator[Launch]:
        # A copy, so that replaying a log while it records comes to an end.
        return iter(tuple(self._launches))

    def __len__(self) -> int:
        return len(self._launches)

    def __repr__(self) -> str:
        dropped = f", {self.dropped:,} more dropped" if self.dropped else ""
        dropped += f", {self.missed.total():,} missed" if self.missed else ""
        return f"<LaunchLog of {count(len(self), 'launch', 'launches')}{dropped}>"


@contextmanager
def record(limit: int = DEFAULT_LIMIT) -> Iterator[LaunchLog]:
    """Note each launch that runs, in any thread, including the kernels of a replayed graph.

    Triton's and Warp's own launches are noted too. Launches that are only captured have not run,
    and those of `measure` and `tune` are left out.

        with wb.record() as log:
            saxpy[4](2.0, x, y, n)
        log[0].launch()
    """
    log = live_objects.note(LaunchLog(whole_number("limit", limit, least=1)))
    listeners.recorders.append(log)
    listeners.active.append(log)
    try:
        with intercepting():
            yield log
    finally:
        listeners.active.remove(log)
        listeners.recorders.remove(log)
