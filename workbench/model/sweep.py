"""The result of tuning."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.model.bounds import Dim3
from workbench.model.config import Config
from workbench.model.hops import Tabular
from workbench.model.text import count, duration
from workbench.model.timing import EMULATION_NOTE, median_interval

STATUSES = ("ok", "wrong", "invalid", "compile_error", "crashed", "timeout", "pruned")

# Samples taken back to back drift together, so an interval alone is too sure of a small gap.
TIE_MARGIN = 0.02


@dataclass(frozen=True)
class Trial:
    """What became of one config. `reason` explains any status but "ok". Times are in seconds."""

    config: Config
    status: str
    reason: str = ""
    samples: tuple[float, ...] = field(default=(), repr=False)
    grid: Dim3 | None = None
    block: Dim3 | None = None
    registers: int | None = None
    shared_mem: int | None = None
    occupancy: float | None = None

    @cached_property
    def time(self) -> float:
        """The median sample, or NaN."""
        return statistics.median(self.samples) if self.samples else math.nan

    @cached_property
    def interval(self) -> tuple[float, float]:
        return median_interval(self.samples) if self.samples else (math.nan, math.nan)


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Tabular):
    """The trials of one sweep, in the order that they ran.

    `checked_against` is "expected", "reference" or "starting config". `launch` is a copy of the
    launch that was tuned, or None for a sweep read from a file.
    """

    trials: tuple[Trial, ...]
    kernel_name: str
    device_name: str
    emulated: bool
    method: str
    checked_against: str
    warnings: tuple[str, ...] = ()
    launch: Any = None

    @property
    def best(self) -> Trial | None:
        """The fastest trial with a right answer, if any."""
        return next(iter(ranked(self)), None)

    @property
    def ties(self) -> tuple[Trial, ...]:
        """The best trial and those that cannot be told from it, fastest first."""
        best = self.best
        if best is None:
            return ()
        reach = best.interval[1] * (1 + TIE_MARGIN)
        return tuple(trial for trial in ranked(self) if trial.interval[0] <= reach)

    def __repr__(self) -> str:
        return "\n".join([f"Sweep of {self.kernel_name} on {self.device_name}", *verdict(self)])


def ranked(sweep: Sweep) -> list[Trial]:
    """Return the trials with a right answer, fastest first."""
    return sorted((t for t in sweep.trials if t.status == "ok"), key=lambda trial: trial.time)


def varied(configs: list[Config]) -> list[str]:
    """Return the names of the settings on which the configs differ."""
    rows = [config.settings() for config in configs]
    names = dict.fromkeys(name for row in rows for name in row)
    return [n for n in names if len({(type(row.get(n)), row.get(n)) for row in rows}) > 1]


def config_label(config: Config, names: list[str]) -> str:
    """Spell the settings in `names`, or all of them if it has none of those."""
    settings = config.settings()
    shown = {name: settings[name] for name in names if name in settings} or settings
    pairs = (f"{name}={getattr(value, '__name__', value)}" for name, value in shown.items())
    return ", ".join(pairs) or "no settings"


def verdict(sweep: Sweep) -> list[str]:
    """Return the outcome in a few sentences, the winner first."""
    best, total = sweep.best, count(len(sweep.trials), "config")
    if best is None:
        lines = [f"None of {total} gave a right answer."]
    else:
        label = config_label(best.config, varied([trial.config for trial in sweep.trials]))
        lines = [f"Fastest of {total}: {label}, at {duration(best.time)}."]
        if others := len(sweep.ties) - 1:
            lines.append(f"{count(others, 'other')} cannot be told from it.")
    if failures := Counter(trial.status for trial in sweep.trials if trial.status != "ok"):
        lines.append("Failed: " + ", ".join(f"{n} {kind}" for kind, n in failures.items()) + ".")
    answers = {"expected": "the expected outputs", "reference": "the kernel's reference"}
    against = answers.get(sweep.checked_against, "the starting config's, which may itself be wrong")
    lines.append(f"Answers were checked against {against}.")
    if sweep.emulated:
        lines.append(f"Times are {EMULATION_NOTE}.")
    return [*lines, *sweep.warnings]
