"""A sweep's trials as arrays with an element for each, and the order in which they rank."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.model.launch.config import varied

if TYPE_CHECKING:
    from workbench.model.results.sweep import Trial

Array = np.ndarray[Any, Any]


@dataclass(frozen=True, eq=False)
class TrialColumns:
    """Arrays over trials, each made when first needed. `scores` are the `objective`'s values."""

    trials: Sequence[Trial]
    objective: str
    maximize: bool

    def of(self, name: str, dtype: type = float) -> Array:
        """Return one attribute of each trial."""
        return np.fromiter(map(attrgetter(name), self.trials), dtype, len(self.trials))

    @cached_property
    def times(self) -> Array:
        return self.of("time")

    def metric(self, name: str) -> Array:
        """Return its value in each trial, or NaN where there is none or the trial failed."""
        if name == "time":
            return self.times
        values = np.array([as_number(trial.metrics.get(name)) for trial in self.trials], float)
        return np.where(np.isfinite(values) & np.isfinite(self.times), values, np.nan)

    @cached_property
    def scores(self) -> Array:
        return self.metric(self.objective)

    @cached_property
    def costs(self) -> Array:
        """The scores as positive numbers of which less is better, as times are."""
        scores, sign = self.scores, -1 if self.maximize else 1
        known = scores[np.isfinite(scores)]
        if self.objective == "time" or (known > 0).all():
            return scores**sign
        costs: Array = np.exp(sign * (scores - known.min()) / (np.ptp(known) or 1))
        return costs

    @cached_property
    def finalists(self) -> Array:
        return self.of("finalist", bool) & np.isfinite(self.times)

    @cached_property
    def order(self) -> Array:
        """The trials' positions, fastest first and failures last. A finalist comes first."""
        order = np.argsort(-self.scores if self.maximize else self.scores, kind="stable")
        if self.objective != "time":
            return order
        lead = int(self.finalists[order].argmax()) if len(order) else 0
        return np.concatenate([order[lead : lead + 1], order[:lead], order[lead + 1 :]])

    @cached_property
    def varied(self) -> list[str]:
        return varied(list(map(attrgetter("config"), self.trials)))

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(map(attrgetter("status"), self.trials))


def as_number(value: Any) -> float:
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else math.nan
