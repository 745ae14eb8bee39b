"""The optional part of a device that records a running program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np

from workbench.model.results.events import EVENT, Events


@dataclass
class RecordedEvents:
    """It is filled in when recording ends. Times are nanoseconds since it `began`.

    That is a time of `time.monotonic_ns`.
    """

    events: Events = field(default_factory=lambda: Events(np.zeros(0, EVENT), [""]))
    began: int = 0
    duration: int = 0


class Tracer(ABC):
    @abstractmethod
    def recording(self, lines: bool, tool: str) -> AbstractContextManager[RecordedEvents]:
        """Record all threads. With `lines`, each call gets the user's file and line.

        It waits for queued work at both ends, and raises `DeviceError` if any event was lost.
        `tool` is what other profilers are told to wait for.
        """
