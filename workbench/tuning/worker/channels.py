"""The two ways to reach a bench: in a worker process, or in this one."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

from workbench.devices.interfaces.device import Device
from workbench.errors import DeviceError
from workbench.model.launch.config import Config, Meta
from workbench.runtime.launch.running import call_hook
from workbench.runtime.memory.relocation import Regions
from workbench.support import interrupts
from workbench.support.text import duration
from workbench.tuning.worker import pickling
from workbench.tuning.worker.main import GREETING
from workbench.tuning.worker.trial_runner import (
    PATIENCE,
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
_PIPE_BYTES = 1 << 20
_PROGRAM = (
    "import sys; device, *sys.path[:] = sys.argv[1:]; "
    "from workbench.tuning.worker.main import serve; serve(device)"
)


class Channel(ABC):
    """`status` is the bench's latest, which says whom to blame for a `TrialError`."""

    status = StepStatus(PATIENCE, 0, None)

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
        self._bench: TrialRunner | None = None

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        with self._device.executor.use_stream(None):
            self._bench = TrialRunner(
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
        """A hook can reach the launch's arrays in any way, so they stand in for the bench's."""
        assert self._bench
        both = zip(self._regions.buffers, self._bench.regions, strict=False)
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
                return getattr(self._bench, method)(*map(self._local, arguments))
        except TrialError:
            # If the fault took this process's GPU with it, this says so.
            self._device.synchronize()
            raise

    def close(self) -> None:
        self._bench = None


class Shipped(Channel):
    """A channel whose requests are pickled. `begin` must set `_regions`."""

    _regions: Regions

    @abstractmethod
    def exchange(self, parcel: pickling.Parcel) -> Any: ...

    def call(self, method: str, *arguments: Any) -> Any:
        first = arguments[0] if arguments else None
        entries = (
            [first]
            if isinstance(first, CompiledConfig)
            else first
            if isinstance(first, list)
            else []
        )
        hooks = [entry.config.pre_hook for entry in entries if entry.config.pre_hook]
        regions = self._regions if hooks else None
        return self.exchange(pickling.pack((method, arguments), regions, hooks))


class Worker(Shipped):
    """The process starts at once, and opens the device while the job is being made.

    It is a new interpreter that runs only our module. `multiprocessing` would run the user's
    script again, or fork a process that has a CUDA context.
    """

    def __init__(self, device: str) -> None:
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        home = str(Path(__file__).absolute().parents[3])
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, device, *map(str, sys.path), home],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            # Ctrl-C is for the parent, which then ends the worker.
            start_new_session=True,
        )
        assert self._process.stdin
        self._requests = self._process.stdin
        if sys.platform == "linux":
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.fcntl(self._requests, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies, contextlib.suppress(Exception):
            if any(line.endswith(GREETING) for line in replies):
                while True:
                    self._messages.put(pickle.load(replies))
        self._messages.put(("gone", None))

    def begin(self, job: Job, regions: Regions) -> None:
        self._regions = regions
        try:
            self.exchange(pickling.pack(job, None, ()))
        except TrialError as error:
            raise DeviceError(
                f"The worker process did not start. {error.reason} "
                "Pass isolate=False to tune in this process."
            ) from None

    def exchange(self, parcel: pickling.Parcel) -> Any:
        self.status = Channel.status
        # If the worker has gone, its last words or its silence follow.
        with contextlib.suppress(OSError):
            pickle.dump(parcel, self._requests, protocol=5)
            self._requests.flush()
        while True:
            kind, content = self._next_message()
            if kind == "status":
                self.status = content
            elif kind == "result":
                return content
            elif kind == "gone":
                reason = f"{self._death()}{self._last_words()}"
                blame = Blame.MACHINE if self._killed_from_outside() else Blame.CONFIG
                raise TrialError("crashed", reason, fatal=True, blame=blame)
            elif isinstance(content, TrialError) and content.fatal:
                raise TrialError(content.status, content.reason + self._last_words(), fatal=True)
            else:
                raise content

    def _next_message(self) -> tuple[str, Any]:
        seconds = self.status.seconds
        deadline = time.monotonic() + seconds + _GRACE
        while True:
            interrupts.check()
            with contextlib.suppress(queue.Empty):
                return self._messages.get(timeout=interrupts.POLL)
            if time.monotonic() > deadline:
                stuck = f"The worker did not answer for {duration(PATIENCE)}."
                reason = stuck if seconds == PATIENCE else too_slow(seconds)
                raise TrialError("timeout", reason, fatal=True)

    @property
    def terminated(self) -> bool:
        """Whether it was asked to end, as a batch system asks every process of a job."""
        return self._process.returncode == -signal.SIGTERM

    def _killed_from_outside(self) -> bool:
        """No fault of a process's own ends it by one of these signals."""
        outside = (
            getattr(signal, name, None) for name in ("SIGKILL", "SIGTERM", "SIGHUP", "SIGXFSZ")
        )
        return -(self._process.returncode or 0) in outside

    def _death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code = self._process.returncode
        if code is not None and code < 0:
            return f"The worker process was ended by a signal: {signal.strsignal(-code)}."
        return f"The worker process ended, with exit code {code}."

    def _last_words(self) -> str:
        """A failed assert in a kernel is reported there."""
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 1000, 0))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return f" Its last message: {lines[-1]}" if lines else ""

    def close(self) -> None:
        """Waiting makes sure that an endless kernel has left the GPU."""
        self._process.kill()
        with contextlib.suppress(OSError):
            self._requests.close()
        self._log.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
