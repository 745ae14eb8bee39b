"""Long work runs in a thread, so that the notebook can respond to a Stop button."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import ClassVar

from workbench.errors import DeviceError, collecting_warnings
from workbench.interop.fork_safety import new_lock
from workbench.model.results.diagnostics import remark
from workbench.support import interrupts
from workbench.widgets.core.part import Part, Problem, explained


class BusyError(DeviceError):
    """Another task is running. Its own Stop button may be out of sight, or gone."""

    def __init__(self, what: str, stop: Callable[[], object]) -> None:
        super().__init__(f"A {what} is running. Wait for it, or stop it.")
        self.stop = stop


class Task:
    """Background work for the part `owner`, which shows its errors. It sends the page nothing.

    One task runs at a time in a process, since two would disturb each other's times.
    """

    current: ClassVar[Task | None] = None
    name: str
    _starting = new_lock()

    def __init__(self, name: str, work: Callable[[], object], owner: Part) -> None:
        self._job: tuple[Callable[[], object], Part] | None = work, owner
        self._stop, self._ended = threading.Event(), threading.Event()
        self._began = time.monotonic()
        with Task._starting:
            require_no_task()
            Task.current, self.name = self, name
        owner.problem, owner.warnings = None, []

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def stop(self) -> None:
        self._stop.set()

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether it has ended."""
        return self._ended.wait(timeout)

    def start(self, ready: threading.Event) -> None:
        """The work begins once `ready` is set."""
        threading.Thread(
            target=self._run, args=(ready,), name="workbench-task", daemon=True
        ).start()

    def _run(self, ready: threading.Event) -> None:
        assert self._job
        # The owner holds this task, and a cycle would keep its arrays alive.
        (work, owner), self._job = self._job, None
        with interrupts.stopped_by(self._stop), collecting_warnings() as warnings:
            try:
                while not ready.wait(interrupts.POLL):
                    interrupts.check()
                work()
            except KeyboardInterrupt:
                warnings.append(remark("Stopped."))
            except BaseException as failure:
                owner.problem = Problem(explained(failure))
        owner.warnings, Task.current = warnings, None
        del work, owner
        self._ended.set()


def require_no_task() -> None:
    if task := Task.current:
        raise BusyError(task.name, task.stop)


def stop_current_task() -> None:
    if task := Task.current:
        task.stop()


class TaskPart(Part):
    """A part that starts tasks. It keeps the latest in `task`, which a "stop" event stops."""

    task: Task | None = None

    @property
    def running(self) -> bool:
        return bool(self.task and self.task.running)

    def on_stop(self) -> None:
        if self.task:
            self.task.stop()
