"""Which config the others are checked against. Every device of a sweep shares this."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from workbench.devices.array_comparison import Array
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.varied import Variation
from workbench.tuning.verify.verifier import Role
from workbench.tuning.worker.trial_runner import CompiledConfig, Job

# Each replacement makes the check stricter, unless a kernel's results vary from run to run.
MOST_REPLACEMENTS = 8

# Gives the right outputs on varied data, if it can.
Reference = Callable[[Job, Variation], dict[str, Array] | None]


@dataclass(eq=False)
class Baseline:
    """`failed` has the steps of learning from it that it did not survive. None is tried again.

    It `misses_reference` if it gives other outputs than the reference does on varied data.
    """

    entry: CompiledConfig
    role: Role
    generation: int
    failed: set[tuple[str, str]] = field(default_factory=set)
    blind_spot: BlindSpot | None = None
    misses_reference: bool = False


class Baselines:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.current: Baseline | None = None
        self._candidates, self._lock = 0, threading.Lock()

    @property
    def generation(self) -> int:
        """How often the baseline was replaced."""
        return self.current.generation if self.current else 0

    def candidate(self, entry: CompiledConfig, old: Baseline | None) -> Baseline:
        if old:
            return Baseline(entry, Role.REPLACEMENT, old.generation + 1)
        self._candidates += 1
        first = self._candidates == 1
        return Baseline(entry, Role.FIRST_CANDIDATE if first else Role.LATER_CANDIDATE, 0)

    def replace(self, old: Baseline | None, new: Baseline) -> None:
        """Does nothing if another device was quicker."""
        with self._lock:
            if self.current is old:
                self.current = new
