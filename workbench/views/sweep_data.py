"""A sweep's trials as columns of numbers, each made when a plot first needs it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from workbench.model.launch.config import FIELDS
from workbench.model.results.sweep import RIGHT, Sweep, Trial, config_label
from workbench.model.results.trial_columns import Array
from workbench.support.numbers import ceil_div
from workbench.support.text import duration, energy_unit, figure, setting, shortened
from workbench.views.charts.chart import Axis, linear, logarithmic, number, time_axis, time_text
from workbench.views.roofline import Rates, rates_of
from workbench.views.tables import sort_key

_SAMPLE_SIZE = 500


class SettingColumn(NamedTuple):
    """One parameter's values. `codes` has, for each trial, the index of its value in `labels`."""

    labels: list[str]
    codes: Array

    def binned(self, most: int) -> SettingColumn:
        """Merge neighbouring values until there are at most `most`."""
        step = ceil_div(len(self.labels), most)
        if step <= 1:
            return self
        bins = (self.labels[at : at + step] for at in range(0, len(self.labels), step))
        return SettingColumn([f"{each[0]}–{each[-1]}" for each in bins], self.codes // step)


class _Reordered(Sequence[Trial]):
    """A reordered view of trials. Copying 100,000 of them would delay the first page."""

    def __init__(self, trials: Sequence[Trial], order: Array) -> None:
        self._trials, self._order = trials, order

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self._trials[each] for each in self._order[row]]
        return self._trials[self._order[row]]


class SweepData:
    """A sweep prepared for tables and plots. A trial is known by its row in `trials`.

    `trials` are best first, with failures last. `scores` are their times, unless the sweep has
    another objective. `run_numbers` give the order in which they ran, from 1.
    """

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.names, self._order = sweep, sweep.columns.varied, sweep.columns.order
        self.trials: Sequence[Trial] = _Reordered(sweep.trials, self._order)
        self.scores, self.run_numbers = sweep.columns.scores[self._order], self._order + 1
        self.by_time = sweep.objective == "time"
        self._parameters: dict[str, SettingColumn] = {}

    @cached_property
    def ties(self) -> set[int]:
        return set(map(id, self.sweep.ties))

    @cached_property
    def costs(self) -> Array:
        costs: Array = self.sweep.columns.costs[self._order].clip(1e-12)
        return costs

    @cached_property
    def sample(self) -> tuple[Trial, ...]:
        """Evenly spaced trials, since reading all of a large sweep would delay its first page."""
        return tuple(self.trials[:: len(self.trials) // _SAMPLE_SIZE + 1])

    @cached_property
    def metrics(self) -> list[str]:
        found = replace(self.sweep, trials=self.sample).metrics
        return sorted(found, key=lambda name: name.endswith("_time"))

    def metric(self, name: str) -> Array:
        return np.take(self.sweep.columns.metric(name), self._order)

    def name_of(self, metric: str) -> str:
        emulated = metric == "time" and self.sweep.emulated
        return "emulated time" if emulated else shortened(metric, 40)

    def axis(self, low: float, high: float, metric: str | None = None) -> Axis:
        """Return an axis for the objective, or for another metric."""
        if (metric := metric or self.sweep.objective) == "time":
            return time_axis(low, high, self.sweep.emulated)
        if high > 50 * low > 0:
            spelt = partial(self.sweep.spelt, metric) if self.sweep.is_in_joules(metric) else number
            return logarithmic(f"{self.name_of(metric)} (log scale)", low, high, spelt)
        if self.sweep.is_in_joules(metric):
            unit, length = energy_unit(high)
            return linear("energy per run", low, high, f" {unit}", length)
        return linear(self.name_of(metric), low, high)

    def score_text(self, score: float) -> str:
        return duration(score) if self.by_time else self.sweep.spelt(self.sweep.objective, score)

    def column(self, name: str) -> Array:
        """Return a number of each trial, which is NaN where it has none."""
        return np.take(self.sweep.columns.of(name), self._order)

    @cached_property
    def rates(self) -> Rates:
        return rates_of(self.sweep, self.trials)

    def timed(self, rows: Sequence[int]) -> Array:
        """Return those of the rows that have a score, best first."""
        chosen = np.sort(np.asarray(rows, int))
        timed: Array = chosen[np.isfinite(self.scores[chosen])]
        return timed

    def parameter(self, name: str) -> SettingColumn:
        if name not in self._parameters:
            values = [value_of(trial, name) for trial in self.sweep.trials]
            # 1, 1.0 and True are three different macros.
            typed = list(zip(map(type, values), values, strict=True))
            distinct = sorted(dict.fromkeys(typed), key=lambda each: sort_key(each[1]))
            places = {each: place for place, each in enumerate(distinct)}
            labels = ["unset" if value is None else setting(value) for _, value in distinct]
            codes = np.fromiter(map(places.__getitem__, typed), int, len(typed))
            self._parameters[name] = SettingColumn(labels, codes[self._order])
        return self._parameters[name]

    def status_label(self, trial: Trial) -> str:
        """Return "best", "tie", or else the trial's status."""
        if id(trial) in self.ties:
            return "best" if trial is self.sweep.best else "tie"
        return trial.status

    def tone(self, trial: Trial) -> str:
        return "blue" if id(trial) in self.ties else "grey" if trial.status in RIGHT else "red"

    def time_text(self, seconds: float) -> str:
        return time_text(seconds, self.sweep.emulated)

    def describe(self, row: int) -> str:
        trial = self.trials[row]
        label = shortened(config_label(trial.config, self.names), 200)
        if trial.status in RIGHT:
            score = "" if self.by_time else f", {self.sweep.objective} {figure(self.scores[row])}"
            return f"{label}\n{self.time_text(trial.time)}{score}, rank {row + 1:,}"
        return f"{label}\n{trial.status}: {shortened(trial.reason, 200)}"


def value_of(trial: Trial, name: str) -> Any:
    """Return a trial's setting, or None if it does not have it."""
    config = trial.config
    return (config.given_fields if name in FIELDS else config.kwargs).get(name)
