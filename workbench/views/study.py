"""A sweep's trials as columns of numbers, each made when a plot first needs it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from workbench.model.sweep import RIGHT, Sweep, Trial, config_label
from workbench.model.text import duration, setting, shortened
from workbench.views.rates import Rates, rates_of
from workbench.views.tables import sort_key

Array = np.ndarray[Any, Any]


class Parameter(NamedTuple):
    """`codes` has, for each trial, the position of its value in `labels`."""

    labels: list[str]
    codes: Array

    def binned(self, most: int) -> Parameter:
        """Merge neighbouring values until there are at most `most`."""
        step = -(-len(self.labels) // most)
        if step <= 1:
            return self
        bins = (self.labels[at : at + step] for at in range(0, len(self.labels), step))
        return Parameter([f"{each[0]}–{each[-1]}" for each in bins], self.codes // step)


class Study:
    """`trials` are fastest first, with failures last. A trial is known by its position there."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.names = sweep, sweep._varied
        failed = len(sweep._ranked) < len(sweep.trials)
        failures = [t for t in sweep.trials if t.status not in RIGHT] if failed else []
        self.trials: list[Trial] = sweep._ranked + failures
        self._parameters: dict[str, Parameter] = {}

    @cached_property
    def ties(self) -> set[int]:
        return set(map(id, self.sweep.ties))

    @cached_property
    def times(self) -> Array:
        return np.fromiter(map(attrgetter("time"), self.trials), float, len(self.trials))

    @cached_property
    def turns(self) -> Array:
        """When each trial ran, from 1."""
        turn = {id(trial): number for number, trial in enumerate(self.sweep.trials, start=1)}
        return np.array([turn[id(trial)] for trial in self.trials], int)

    @cached_property
    def rates(self) -> Rates:
        return rates_of(self.sweep, self.trials)

    def timed(self, rows: Sequence[int]) -> Array:
        """Return those of the rows that have a time, fastest first."""
        chosen = np.sort(np.asarray(rows, int))
        timed: Array = chosen[np.isfinite(self.times[chosen])]
        return timed

    def parameter(self, name: str) -> Parameter:
        if name not in self._parameters:
            values = [value_of(trial, name) for trial in self.trials]
            # 1, 1.0 and True are three different macros.
            typed = list(zip(map(type, values), values, strict=True))
            distinct = sorted(dict.fromkeys(typed), key=lambda each: sort_key(each[1]))
            places = {each: place for place, each in enumerate(distinct)}
            labels = ["unset" if value is None else setting(value) for _, value in distinct]
            codes = np.fromiter(map(places.__getitem__, typed), int, len(typed))
            self._parameters[name] = Parameter(labels, codes)
        return self._parameters[name]

    def standing(self, trial: Trial) -> str:
        """Return "best", "tie", or else the trial's status."""
        if id(trial) in self.ties:
            return "best" if trial is self.sweep.best else "tie"
        return trial.status

    def tone(self, trial: Trial) -> str:
        return "blue" if id(trial) in self.ties else "grey" if trial.status in RIGHT else "red"

    def time_text(self, seconds: float) -> str:
        return duration(seconds) + " (emulation)" * self.sweep.emulated

    def describe(self, row: int) -> str:
        trial = self.trials[row]
        label = shortened(config_label(trial.config, self.names), 200)
        if trial.status in RIGHT:
            return f"{label}\n{self.time_text(trial.time)}, rank {row + 1:,}"
        return f"{label}\n{trial.status}: {shortened(trial.reason, 200)}"


def value_of(trial: Trial, name: str) -> Any:
    """Return a trial's setting, or None if it does not have it."""
    config = trial.config
    return config.kwargs.get(name) if name in config.kwargs else config._given.get(name)
