"""Which devices take part in a sweep: those of one model, each once, as their hosts come and go."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from workbench.devices.interfaces.device import Device
from workbench.devices.inventory import DeviceInfo
from workbench.errors import DeviceError
from workbench.support.text import duration
from workbench.tuning.distributed.hosts import Host
from workbench.tuning.sweep.device_pool import SweepAbortedError

# Seconds to wait for a worker while there is none.
NO_WORKER_TIMEOUT = 60.0
# With any other of these, code or times could differ, and a saved sweep would not resume.
_VERSIONS = ("driver", "cuda", "nvrtc", "ziglang")


@dataclass(eq=False)
class SelectedDevice:
    """It has `failed` if its worker process could not be set up."""

    host: Host
    info: DeviceInfo
    failed: bool = False

    @property
    def usable(self) -> bool:
        return not (self.failed or self.host.lost.is_set())

    def __str__(self) -> str:
        return f"{self.info.name} of {self.host.name}"


def model_of(info: DeviceInfo) -> str:
    """Return a description that is equal for devices whose times can be compared."""
    versions = (f"{name} {info.versions[name]}" for name in _VERSIONS if name in info.versions)
    return f"{info.description} ({', '.join([info.arch, *versions])})"


class DeviceSelection:
    """Safe in any thread. Once `choose` has returned, `info` describes the chosen model."""

    info: DeviceInfo

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._hosts: list[Host] = []
        self._devices: list[SelectedDevice] = []
        self._notes: dict[str, None] = {}
        self._model: str | None = None
        self._listener: Callable[[SelectedDevice], None] | None = None
        self._deadline = math.inf
        self._ended: str | None = None

    @property
    def notes(self) -> list[str]:
        """What was left out or lost."""
        with self._lock:
            return list(self._notes)

    def note(self, text: str) -> None:
        with self._lock:
            self._notes[text] = None

    def add(self, host: Host) -> None:
        with self._lock:
            if host.lost.is_set():
                return
            self._hosts.append(host)
            for fault in host.offered.faults:
                self.note(f"A device of {host.name} was left out. {fault}")
            if self._model:
                self._select_from(host)

    def remove(self, host: Host) -> None:
        """Another host that sees the same GPU takes it over."""
        with self._lock:
            if self._ended or host not in self._hosts:
                return
            self._hosts.remove(host)
            if any(each.host is host for each in self._devices):
                self.note(f"Lost {host.name} during the sweep.")
                self._devices = [each for each in self._devices if each.host is not host]
                for other in self._hosts:
                    self._select_from(other)

    def choose(self, own: Device) -> None:
        """Take the launch's own model of GPU, else the most common, else the CPU device."""
        with self._lock:
            offered = [each for host in self._hosts for each in host.offered.devices]
            distinct = {each.identity or n: each for n, each in enumerate(offered)}.values()
            counts = Counter(map(model_of, distinct))

            def rank(info: DeviceInfo) -> tuple[bool, bool, int, str]:
                same = info.description == own.description
                return not info.emulated, same, counts[model_of(info)], model_of(info)

            if not offered:
                raise DeviceError(" ".join(["There is no device to tune on.", *self._notes]))
            self.info = max(offered, key=rank)
            if self.info.emulated and not own.emulated:
                refusal = (
                    f"The launch is on {own.name}, but the workers have only the CPU device, whose "
                    "times say nothing of a GPU. To tune there, record the launch on 'cpu'."
                )
                raise DeviceError(" ".join([refusal, *self._notes]))
            self._model = model_of(self.info)
            for host in self._hosts:
                self._select_from(host)

    def _select_from(self, host: Host) -> None:
        already = [each.info for each in self._devices if each.host is host]
        for info in host.offered.devices:
            device = SelectedDevice(host, info)
            taken = {each.info.identity for each in self._devices}
            if model_of(info) != self._model:
                self.note(
                    f"Left out {device}: it is {model_of(info)}, and this sweep ranks times from "
                    f"{self._model} only."
                )
            elif info not in already and not (info.identity and info.identity in taken):
                self._devices.append(device)
                self._deadline = math.inf
                if self._listener and not self._ended:
                    self._listener(device)

    def watch(self, listener: Callable[[SelectedDevice], None]) -> None:
        """Have it called with each device that there is, and with each that comes."""
        with self._lock:
            self._listener = listener
            for device in self._devices:
                listener(device)

    def devices(self) -> list[SelectedDevice]:
        with self._lock:
            return [each for each in self._devices if each.usable]

    def end(self, reason: str) -> None:
        with self._lock:
            self._ended = self._ended or reason

    def check(self) -> None:
        """Raise `SweepAbortedError` if there is no use in waiting for a device."""
        with self._lock:
            if not self.devices():
                self._deadline = min(self._deadline, time.monotonic() + NO_WORKER_TIMEOUT)
            if time.monotonic() > self._deadline:
                self.end(f"No worker was left, and none came within {duration(NO_WORKER_TIMEOUT)}.")
            if self._ended:
                raise SweepAbortedError(self._ended)
