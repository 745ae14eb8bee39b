"""Keeps a bench ready, replaces it when a config ruins it, and turns each failure into a row."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from workbench.errors import DeviceError, KernelFaultError
from workbench.model.config import Config
from workbench.model.sweep import Trial
from workbench.runtime.relocation import Regions
from workbench.tuning.bench import Entry, Job, Outcome, TrialError
from workbench.tuning.channels import Channel
from workbench.tuning.poison import not_poisoned

# With no timeout given: seconds for the starting config, and the least and the multiple of its
# time for the others.
START_TIMEOUT, LEAST_TIMEOUT, TIMEOUT_FACTOR = 60.0, 3.0, 30


class BadStartError(DeviceError):
    """The config that the right answers were to come from failed."""


class _StartFaultError(BadStartError, KernelFaultError):
    pass


class Failure(Exception):
    """What became of entry `number` of a request."""

    def __init__(self, number: int, trial: Trial, fatal: bool) -> None:
        self.number, self.trial, self.fatal = number, trial, fatal


class Supervisor:
    """The first right config is the teacher: it shows the bench what a right run overwrites."""

    def __init__(self, connect: Callable[[], Channel], timeout: float | None) -> None:
        self._connect, self._given_timeout = connect, timeout
        self._timeout = timeout or START_TIMEOUT
        self._channel: Channel | None = connect()
        self._ready = False
        self._teacher: Entry | None = None
        self._tighteners: list[Entry] = []
        self._unpoisoned: list[str] = []

    def begin(self, job: Job, regions: Regions, start: Entry) -> Trial:
        """Return what becomes of the starting config. Raises if the answers depend on it."""
        self._job, self._regions = job, regions
        self._teacher = start if job.right is None else None
        return self.trial(start, best=None).trial

    def trial(self, entry: Entry, best: float | None = math.inf) -> Outcome:
        """Check and time a config. With None for the best time so far, only check it."""
        try:
            if self._teacher is None:
                self._call("trial", entry, self._timeout, None)
                self._teacher = entry
                if not self._taught():
                    self._replace_bench()
            outcome: Outcome = self._call("trial", entry, self._timeout, best)
        except Failure as failure:
            return Outcome(failure.trial, {})
        if outcome.tightened:
            self._tighteners.append(entry)
        return outcome

    def finals(self, entries: Sequence[Entry], rivals: int) -> list[list[float]]:
        """Raises `Failure` if one of them fails this time."""
        samples: list[list[float]] = self._call("finals", list(entries), self._timeout, rivals)
        return samples

    def warnings(self) -> list[str]:
        found = self._channel.call("warnings") if self._channel and self._ready else []
        return [*found, *map(not_poisoned, self._unpoisoned)]

    def close(self) -> None:
        self._replace_bench()

    def _replace_bench(self) -> None:
        channel, self._channel, self._ready = self._channel, None, False
        if channel:
            channel.close()

    def _call(self, method: str, *arguments: Any) -> Any:
        while not self._ready:
            self._channel = self._channel or self._connect()
            self._channel.begin(self._job, self._regions)
            self._ready = True
            if not self._taught():
                self._replace_bench()
        return self._request(method, *arguments)

    def _request(self, method: str, *arguments: Any) -> Any:
        assert self._channel
        try:
            return self._channel.call(method, *arguments)
        except TrialError as error:
            status = self._channel.status
            if error.fatal:
                self._replace_bench()
            trial = status.trial or Trial(Config(), "ok")
            trial = replace(trial, status=error.status, reason=error.reason)
            raise Failure(status.entry, trial, error.fatal) from None

    def _taught(self) -> bool:
        """Return False if the bench did not survive a poison, which is then never tried again."""
        teacher = self._teacher
        if teacher is None:
            return True
        try:
            outputs, seconds = self._request("teach", teacher, self._given_timeout or START_TIMEOUT)
        except Failure as failure:
            raise self._no_teacher(teacher.config, failure.trial) from None
        self._timeout = self._given_timeout or max(LEAST_TIMEOUT, TIMEOUT_FACTOR * seconds)
        for name in outputs:
            if name not in self._unpoisoned:
                try:
                    self._request("learn_poison", teacher, self._timeout, name)
                except Failure as failure:
                    self._unpoisoned.append(name)
                    if failure.fatal:
                        return False
        for entry in list(self._tighteners):
            try:
                self._request("trial", entry, self._timeout, None)
            except Failure as failure:
                self._tighteners.remove(entry)
                if failure.fatal:
                    return False
        return True

    def _no_teacher(self, config: Config, trial: Trial) -> DeviceError:
        kind = _StartFaultError if trial.status == "crashed" else BadStartError
        if self._job.right is not None:
            return kind(f"{config} ran well once, but not again ({trial.status}). {trial.reason}")
        return kind(
            f"With no expected= and no reference, answers come from the launch's own {config}, "
            f"but that failed ({trial.status}). {trial.reason} Start from a config that works, or "
            "give expected=. Your arrays are unharmed."
        )
