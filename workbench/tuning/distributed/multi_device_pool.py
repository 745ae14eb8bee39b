"""The pool of a sweep on several devices: a thread for each, which takes tasks from one queue."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from workbench.model.launch.config import Config
from workbench.model.results.diagnostics import remark
from workbench.model.results.sweep import Trial
from workbench.support import interrupts
from workbench.support.text import count
from workbench.tuning.distributed.device_selection import DeviceSelection, SelectedDevice
from workbench.tuning.distributed.hosts import HostLostError
from workbench.tuning.sweep.device_pool import DevicePool, SweepAbortedError, T
from workbench.tuning.worker.channels import Channel
from workbench.tuning.worker.supervisor import Assignment, Supervisor
from workbench.tuning.worker.trial_runner import Blame, CompiledConfig, TrialOutcome

# A task is given up once this many hosts were lost while they ran it.
MAX_LOSSES = 3
_MAX_NAMED = 8


@dataclass(eq=False)
class _Task:
    """`fallback` is its result if it is given up."""

    run: Callable[[Supervisor], Any]
    fallback: Any = None
    losses: int = 0
    ran_on: SelectedDevice | None = None
    future: Future[Any] = field(default_factory=Future)


class MultiDevicePool(DevicePool):
    """Each task has exactly one result, however often it is started."""

    def __init__(
        self, selection: DeviceSelection, supervise: Callable[[Callable[[], Channel]], Supervisor]
    ) -> None:
        self._selection, self._supervise = selection, supervise
        self._assigned, self._finished, self._stop = (threading.Event() for _ in range(3))
        self._queue: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        # Lost tasks run again one at a time, so that only the culprit is lost again and again.
        self._retrying = threading.Lock()
        self._threads: dict[SelectedDevice, threading.Thread] = {}
        # It has each device that finished a task.
        self._warnings: dict[SelectedDevice, list[str]] = {}
        self._finals_on: SelectedDevice | None = None
        # Devices lost since a task last ended, and the most devices at one time.
        self._losses_in_a_row = self._most_devices = 0
        self._start_error: BaseException | None = None
        selection.watch(self._add)

    @property
    def capacity(self) -> int:
        """Each device has one waiting, so that none idles while the scheduler is busy."""
        return 2 * len(self._selection.devices())

    def assign(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._assigned.set()

    def submit(
        self, entry: CompiledConfig, best: Callable[[], float | None]
    ) -> Future[TrialOutcome]:
        reason = f"{MAX_LOSSES} workers in turn were lost while they ran it."
        failed = TrialOutcome(Trial(Config(), "crashed", reason), {}, Blame.MACHINE)
        self._queue.put(task := _Task(lambda each: each.trial(entry, best()), failed))
        return task.future

    def finals(self, entries: Sequence[CompiledConfig], rivals: int) -> list[list[float]]:
        self._queue.put(task := _Task(lambda each: each.finals(entries, rivals)))
        self.wait([task.future])
        samples: list[list[float]] | None = task.future.result()
        if samples is None:
            raise SweepAbortedError(f"{MAX_LOSSES} workers in turn were lost during the finals.")
        self._finals_on = task.ran_on
        return samples

    def on_one_device(self, request: Callable[[Supervisor], T]) -> T:
        self._queue.put(task := _Task(request))
        self.wait([task.future])
        answer: T | None = task.future.result()
        if answer is None:
            raise SweepAbortedError(f"{MAX_LOSSES} workers in turn were lost while measuring.")
        return answer

    def warnings(self) -> list[str]:
        """The first says where the trials ran."""
        self._finished.set()
        devices = list(self._warnings)
        for thread in (self._threads[device] for device in devices):
            while thread.is_alive():
                interrupts.check()
                thread.join(interrupts.POLL)
        names = ", ".join(map(str, devices[:_MAX_NAMED]))
        if len(devices) > _MAX_NAMED:
            names += ", and others"
        where = f"Trials ran on {count(len(devices), 'device')} ({names})."
        if self._finals_on:
            where += f" The finals ran on {self._finals_on}."
        return [remark(where), *(each for device in devices for each in self._warnings[device])]

    def check(self) -> None:
        super().check()
        # What kept every device from starting would have stopped a single device too.
        if self._start_error and not (self._warnings or self._selection.devices()):
            raise self._start_error
        self._selection.check()

    def close(self) -> None:
        self._selection.end("The sweep has ended.")
        self._stop.set()
        for thread in self._threads.values():
            thread.join()

    def _add(self, device: SelectedDevice) -> None:
        self._most_devices = max(self._most_devices, len(self._selection.devices()))
        thread = threading.Thread(None, self._serve, "workbench-device", [device], daemon=True)
        self._threads[device] = thread
        thread.start()

    # The rest runs in the devices' threads.

    def _serve(self, device: SelectedDevice) -> None:
        connect = partial(device.host.connect, device.info.name)
        try:
            with interrupts.stopped_by(self._stop), closing(self._supervise(connect)) as supervisor:
                self._take_tasks(device, supervisor)
        except HostLostError:
            self._losses_in_a_row += 1
            if self._losses_in_a_row > MAX_LOSSES * self._most_devices:
                self._selection.end(
                    "Workers were lost again and again before they could run a trial. They may "
                    "lack the memory for the inputs."
                )
        except BaseException as error:
            if not self._stop.is_set():
                self._selection.note(f"Left out {device}, which could not start. {error}")
                self._start_error, device.failed = error, True

    def _take_tasks(self, device: SelectedDevice, supervisor: Supervisor) -> None:
        while not self._assigned.wait(interrupts.POLL):
            interrupts.check()
        supervisor.assign(self._assignment)
        while not self._finished.is_set():
            interrupts.check()
            if not device.usable:
                raise HostLostError
            supervisor.prepare()
            with suppress(queue.Empty):
                self._attempt(self._queue.get(timeout=interrupts.POLL), device, supervisor)
        if device in self._warnings:
            self._warnings[device] = supervisor.warnings()

    def _attempt(self, task: _Task, device: SelectedDevice, supervisor: Supervisor) -> None:
        try:
            with self._retrying if task.losses else nullcontext():
                # A host that is lost in these steps does not count against the task.
                supervisor.prepare()
                if task.losses:
                    device.host.ping()
                self._run(task, device, supervisor)
        finally:
            if task.future.done():
                self._losses_in_a_row = 0
            else:
                self._queue.put(task)

    def _run(self, task: _Task, device: SelectedDevice, supervisor: Supervisor) -> None:
        try:
            result = task.run(supervisor)
        except HostLostError:
            task.losses += 1
            if task.losses == MAX_LOSSES:
                task.future.set_result(task.fallback)
        except BaseException as error:
            task.future.set_exception(error)
        else:
            task.ran_on = device
            self._warnings.setdefault(device, [])
            task.future.set_result(result)
