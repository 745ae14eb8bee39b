"""The two ways to reach a `TrialRunner`: in a worker process, or in this one."""

from __future__ import annotations

import os
import signal
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from workbench.devices.interfaces.device import Device
from workbench.errors import DeviceError
from workbench.model.launch.config import Config, Meta
from workbench.runtime.launch.runner import call_hook
from workbench.runtime.memory.relocation import Regions
from workbench.subprocesses.parent_side import ForkServer, ProcessEndedError, Subprocess
from workbench.support import interrupts
from workbench.support.text import duration
from workbench.tuning.worker import pickling
from workbench.tuning.worker.trial_runner import (
    STEP_TIMEOUT,
    Blame,
    CompiledConfig,
    Job,
    StepStatus,
    TrialError,
    TrialRunner,
    too_slow,
)

# A busy machine can keep a worker from saying that a run has ended.
_GRACE = 0.25
# No fault of a process's own ends it by one of these signals.
_KILLED_FROM_OUTSIDE = [
    -each for each in signal.Signals if each.name in ("SIGKILL", "SIGTERM", "SIGHUP", "SIGXFSZ")
]
_PROGRAM = "workbench.tuning.worker.main"
# Each has the imports done and holds no GPU memory, so only the first worker is slow to start.
_SERVERS = {kind: ForkServer(f"{_PROGRAM}:import_for_{kind}") for kind in ("cpu", "cuda")}


def _server_for(device: str) -> ForkServer:
    return _SERVERS[device.partition(":")[0]]


def prepare_workers(device: str) -> None:
    """Begin the slow part of a worker's start, ahead of a sweep."""
    _server_for(device).start(os.environ)


class Channel(ABC):
    """`status` is the runner's latest, which says which config to blame for a `TrialError`."""

    status = StepStatus(STEP_TIMEOUT, 0, {})

    @abstractmethod
    def begin(self, job: Job, regions: Regions) -> None: ...

    @abstractmethod
    def call(self, method: str, *arguments: Any) -> Any:
        """Call one of `TrialRunner`'s public methods."""

    @abstractmethod
    def close(self) -> None: ...


class InProcess(Channel):
    """`values` are the launch's own arguments, whose arrays the caller must put back afterwards."""

    def __init__(self, device: Device, values: Meta) -> None:
        self._device, self._values = device, values
        self._runner: TrialRunner | None = None

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        with self._device.executor.use_stream(None):
            self._runner = TrialRunner(
                self._device, job, lambda status: setattr(self, "status", status)
            )

    def _local(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._local, value))
        if not (isinstance(value, CompiledConfig) and value.config.pre_hook):
            return value
        hook = partial(self._on_own_arrays, value.config)
        return value._replace(config=value.config.replace(pre_hook=hook))

    def _on_own_arrays(self, config: Config, _: Meta) -> None:
        """A hook can reach the launch's arrays in any way, so they stand in for the runner's."""
        assert self._runner
        both = zip(self._regions.buffers, self._runner.regions, strict=False)
        pairs = [(own, copy) for own, copy in both if own.nbytes and not own.readonly]
        for own, copy in pairs:
            self._device.memory.copy(own, copy)
        call_hook(self._device, config, self._values, None)
        for own, copy in pairs:
            self._device.memory.copy(copy, own)

    def call(self, method: str, *arguments: Any) -> Any:
        interrupts.check()
        try:
            with self._device.executor.use_stream(None):
                return getattr(self._runner, method)(*map(self._local, arguments))
        except TrialError:
            # If the fault took this process's GPU with it, this says so.
            self._device.synchronize()
            raise

    def close(self) -> None:
        self._runner = None


class PickledChannel(Channel):
    """A channel whose requests are pickled. `begin` must set `_regions`."""

    _regions: Regions

    @abstractmethod
    def exchange(self, request: pickling.Pickled) -> Any: ...

    def call(self, method: str, *arguments: Any) -> Any:
        first = arguments[0] if arguments else None
        hooks = [
            each.config.pre_hook
            for each in (first if isinstance(first, list) else [first])
            if isinstance(each, CompiledConfig) and each.config.pre_hook
        ]
        regions = self._regions if hooks else None
        return self.exchange(pickling.pack((method, arguments), regions, hooks))


class Worker(PickledChannel):
    """A worker process. It starts at once, and opens the device while the job is being made.

    It `is_ready` for another request, or another job, unless the last one was cut off or was fatal.
    """

    def __init__(self, device: str) -> None:
        self.process = Subprocess(f"{_PROGRAM}:serve", device, server=_server_for(device))
        self.device, self.is_ready = device, True

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        try:
            self.exchange(pickling.pack(job, None, ()))
        except TrialError as error:
            raise DeviceError(
                f"The worker process did not start. {error.reason} "
                "Pass isolate=False to tune in this process."
            ) from None

    def exchange(self, request: pickling.Pickled) -> Any:
        self.status, self.is_ready = Channel.status, False
        self.process.send(request)
        while isinstance(message := self._receive(), StepStatus):
            self.status = message
        if isinstance(message, TrialError) and message.fatal:
            reason = message.reason + self._last_message()
            raise TrialError(message.status, reason, fatal=True, blame=message.blame)
        self.is_ready = isinstance(message, TrialError) or not isinstance(message, BaseException)
        if isinstance(message, BaseException):
            raise message
        return message

    def _receive(self) -> Any:
        seconds = self.status.seconds
        try:
            return self.process.receive(seconds + _GRACE)
        except TimeoutError:
            stuck = f"The worker did not answer for {duration(STEP_TIMEOUT)}."
            reason = stuck if seconds == STEP_TIMEOUT else too_slow(seconds)
            raise TrialError("timeout", reason, fatal=True) from None
        except ProcessEndedError as error:
            reason = f"The worker process {error}.{self._last_message()}"
            blame = Blame.MACHINE if error.returncode in _KILLED_FROM_OUTSIDE else Blame.CONFIG
            raise TrialError("crashed", reason, fatal=True, blame=blame) from None

    def _last_message(self) -> str:
        """A failed assert in a kernel is reported there."""
        line = self.process.last_message()
        return f" Its last message: {line}" if line else ""

    def close(self) -> None:
        self.process.close()
