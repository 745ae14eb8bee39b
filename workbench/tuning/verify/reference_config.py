"""The baseline: the config that others are checked against, on every device of a sweep."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from workbench.devices.array_comparison import Array
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.random_inputs import Variation
from workbench.tuning.verify.verifier import Role
from workbench.tuning.worker.trial_runner import CompiledConfig, Job

# Each replacement makes the check stricter, unless a kernel's results vary from run to run.
MOST_REPLACEMENTS = 8

# Gives the right outputs on varied data, if it can.
Reference = Callable[[Job, Variation], dict[str, Array] | None]


@dataclass(eq=False)
class Baseline:
    """A config as the baseline, and what has been found out about it."""

    entry: CompiledConfig
    role: Role
    generation: int
    # The `Verifier.learn_` steps in which it crashed or hung. They are not tried again.
    failed: set[tuple[str, str]] = field(default_factory=set)
    blind_spot: BlindSpot | None = None
    # Whether it disagrees with the kernel's reference on varied data.
    misses_reference: bool = False


class Baselines:
    """Holds the `current` baseline, for all the threads of a sweep."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.current: Baseline | None = None
        self._candidates, self._lock = 0, threading.Lock()

    @property
    def generation(self) -> int:
        """How often the baseline was replaced."""
        return self.current.generation if self.current else 0

    def candidate(self, entry: CompiledConfig, old: Baseline | None) -> Baseline:
        """Return a config as a successor to `old`. It is not current until `replace`."""
        if old:
            return Baseline(entry, Role.REPLACEMENT, old.generation + 1)
        self._candidates += 1
        first = self._candidates == 1
        return Baseline(entry, Role.FIRST_CANDIDATE if first else Role.LATER_CANDIDATE, 0)

    def replace(self, old: Baseline | None, new: Baseline) -> None:
        """Make `new` current, unless another device has replaced `old` already."""
        with self._lock:
            if self.current is old:
                self.current = new
