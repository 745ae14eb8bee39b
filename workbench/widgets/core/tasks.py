"""Replays and sweeps run in a thread, so that the notebook can respond to a Stop button."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import ClassVar

from workbench.errors import DeviceError, collecting_warnings
from workbench.interop.fork_safety import new_lock
from workbench.support import interrupts
from workbench.widgets.core.part import Part, Problem, explained

# Progress is drawn this often at most, and takes at most this share of the time.
_TICK, _DRAWING_SHARE = 0.3, 0.04


class BusyError(DeviceError):
    """Another task is running. Its own Stop button may be out of sight, or gone."""

    def __init__(self, what: str, stop: Callable[[], object]) -> None:
        super().__init__(f"A {what} is running. Wait for it, or stop it.")
        self.stop = stop


class Task:
    """Background work for the part `owner`, which shows its errors. `shown` is redrawn meanwhile.

    One task runs at a time in a process, since two would disturb each other's times.
    """

    _latest: ClassVar[Task | None] = None
    name: str
    _starting = new_lock()

    def __init__(
        self, name: str, work: Callable[[], object], owner: Part, shown: Part | None = None
    ) -> None:
        self.owner, self.shown = owner, shown or owner
        self._work: Callable[[], object] | None = work
        self._stop, self._ended, self._drawn = (threading.Event() for _ in range(3))
        with Task._starting:
            if Task._latest:
                raise BusyError(Task._latest.name, Task._latest.stop)
            Task._latest, self.name = self, name

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    def stop(self) -> None:
        self._stop.set()

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether it has ended, and its result has been drawn."""
        return self._drawn.wait(timeout)

    def start(self, ready: threading.Event, redraw: Callable[[Part | None], object]) -> None:
        """The work begins once `ready` is set."""
        for job, argument in ((self._run, ready), (self._draw_progress, redraw)):
            threading.Thread(
                target=job, args=(argument,), name="workbench-task", daemon=True
            ).start()

    def _run(self, ready: threading.Event) -> None:
        work, self._work = self._work, None
        assert work
        with interrupts.stopped_by(self._stop), collecting_warnings() as warnings:
            try:
                while not ready.wait(interrupts.POLL):
                    interrupts.check()
                work()
            except KeyboardInterrupt:
                warnings.append("Stopped.")
            except BaseException as failure:
                self.owner.problem = Problem("", (), explained(failure))
        del work
        self.owner.warnings, Task._latest = warnings, None
        self._ended.set()

    def _draw_progress(self, redraw: Callable[[Part | None], object]) -> None:
        try:
            pause = _TICK
            while not self._ended.wait(pause):
                began = time.perf_counter()
                redraw(self.shown)
                pause = max(_TICK, (time.perf_counter() - began) / _DRAWING_SHARE)
            redraw(None)
        finally:
            # The owner holds this task, and a cycle would keep its arrays alive.
            del self.owner, self.shown
            self._drawn.set()


class TaskPart(Part):
    """A part that starts tasks. It keeps the latest in `_task`, which a "stop" event stops."""

    _task: Task | None = None

    @property
    def running(self) -> bool:
        return bool(self._task and self._task.running)

    def on_stop(self) -> None:
        if self._task:
            self._task.stop()
