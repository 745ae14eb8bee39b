"""Which devices take part in a spread sweep: those of one model, each once, as they come and go."""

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

# Seconds to wait for a worker while there is none.
PATIENCE = 60.0
# With any other of these, code or times could differ, and a saved sweep would not resume.
_VERSIONS = ("driver", "cuda", "nvrtc", "ziglang")


class Deserted(Exception):
    """The sweep cannot go on. It is no `WorkbenchError`, since those become a config's row."""


@dataclass(eq=False)
class Slot:
    """One device. A `dismissed` one could not set up a bench."""

    site: Host
    facts: DeviceInfo
    dismissed: bool = False

    @property
    def usable(self) -> bool:
        return not (self.dismissed or self.site.gone.is_set())

    def __str__(self) -> str:
        return f"{self.facts.name} of {self.site.name}"


def _kind(facts: DeviceInfo) -> str:
    versions = (f"{name} {facts.versions[name]}" for name in _VERSIONS if name in facts.versions)
    return f"{facts.description} ({', '.join([facts.arch, *versions])})"


class DeviceSelection:
    """Safe in any thread. `facts` is known once `choose` has returned."""

    facts: DeviceInfo

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._sites: list[Host] = []
        self._slots: list[Slot] = []
        self._notes: dict[str, None] = {}
        self._kind: str | None = None
        self._listener: Callable[[Slot], None] = lambda slot: None
        self._deadline = math.inf
        self._ended: str | None = None

    @property
    def notes(self) -> list[str]:
        with self._lock:
            return list(self._notes)

    def note(self, text: str) -> None:
        with self._lock:
            self._notes[text] = None

    def offer(self, site: Host) -> None:
        with self._lock:
            self._sites.append(site)
            for fault in site.faults:
                self.note(f"A device of {site.name} was left out. {fault}")
            if self._kind:
                self._admit(site)

    def withdraw(self, site: Host) -> None:
        """Another site that sees the same GPU takes it over."""
        with self._lock:
            if self._ended or site not in self._sites:
                return
            self._sites.remove(site)
            if any(slot.site is site for slot in self._slots):
                self.note(f"Lost {site.name} during the sweep.")
                self._slots = [slot for slot in self._slots if slot.site is not site]
                for other in self._sites:
                    self._admit(other)

    def choose(self, own: Device) -> None:
        """Take the launch's own model of GPU, else the most common, else the CPU device."""
        with self._lock:
            offered = [each for site in self._sites for each in site.devices]
            distinct = {each.identity or n: each for n, each in enumerate(offered)}.values()
            counts = Counter(map(_kind, distinct))

            def merit(facts: DeviceInfo) -> tuple[bool, bool, int, str]:
                same = facts.description == own.description
                return not facts.emulated, same, counts[_kind(facts)], _kind(facts)

            if not offered:
                raise DeviceError(" ".join(["There is no device to tune on.", *self._notes]))
            self.facts = max(offered, key=merit)
            if self.facts.emulated and not own.emulated:
                refusal = (
                    f"The launch is on {own.name}, but the workers have only the CPU device, whose "
                    "times say nothing of a GPU. To tune there, record the launch on 'cpu'."
                )
                raise DeviceError(" ".join([refusal, *self._notes]))
            self._kind = _kind(self.facts)
            for site in self._sites:
                self._admit(site)

    def _admit(self, site: Host) -> None:
        mine = [slot.facts for slot in self._slots if slot.site is site]
        for facts in site.devices:
            taken = {slot.facts.identity for slot in self._slots}
            if _kind(facts) != self._kind:
                self.note(
                    f"Left out {Slot(site, facts)}: it is {_kind(facts)}, and this sweep ranks "
                    f"times from {self._kind} only."
                )
            elif facts not in mine and not (facts.identity and facts.identity in taken):
                self._slots.append(Slot(site, facts))
                self._deadline = math.inf
                self._listener(self._slots[-1])

    def watch(self, listener: Callable[[Slot], None]) -> None:
        """Have it called with each slot that there is, and with each that comes."""
        with self._lock:
            self._listener = listener
            for slot in self._slots:
                listener(slot)

    def slots(self) -> list[Slot]:
        with self._lock:
            return [slot for slot in self._slots if slot.usable]

    def compilers(self) -> list[Host]:
        """Return the sites whose compiler is that of the sweep."""
        with self._lock:
            here = (site for site in self._sites if not site.gone.is_set())
            return [site for site in here if self._kind in {*map(_kind, site.devices)}]

    def end(self, reason: str) -> None:
        with self._lock:
            self._ended = self._ended or reason
            self._listener = lambda slot: None

    def check(self) -> None:
        """Raise `Deserted` if there is no use in waiting."""
        with self._lock:
            if not self.slots():
                self._deadline = min(self._deadline, time.monotonic() + PATIENCE)
            if time.monotonic() > self._deadline:
                self.end(f"No worker was left, and none came within {duration(PATIENCE)}.")
            if self._ended:
                raise Deserted(self._ended)
