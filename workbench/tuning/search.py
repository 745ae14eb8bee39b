"""Which config to try next, given the results so far."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.config import Config
from workbench.model.numbers import whole_number
from workbench.tuning.candidates import Row, candidates
from workbench.tuning.space import Space

RANDOM_STARTS = 10

_NO_SETTINGS = Config()


class Search:
    """Hands out up to `budget` configs, each once, and learns from the times that it is told."""

    def __init__(
        self,
        configs: Space | Sequence[Config],
        budget: int,
        seed: int | None = None,
        base: Config = _NO_SETTINGS,
    ) -> None:
        budget = whole_number("budget", budget, least=1)
        rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
        self._candidates = candidates(configs, base, rng)
        self.total = min(budget, self._candidates.size or budget)
        self._times: dict[Row, float] = {}
        self._waiting: dict[Config, Row] = {}

    def holds(self, config: Config) -> bool:
        """Tell whether the config is in this space."""
        return self._candidates.row(config) is not None

    def ask(self) -> Config | None:
        """Return the next config, or None if there is none until a result is told, or ever."""
        told, waiting = len(self._times), len(self._waiting)
        if told + waiting >= self.total or waiting >= max(RANDOM_STARTS - told, 4):
            return None
        row = self._guided() if told + waiting >= RANDOM_STARTS else None
        if row is None and (row := self._candidates.draw()) is None:
            return None
        config = self._candidates.config(row)
        self._waiting[config] = row
        return config

    def tell(self, config: Config, time: float) -> None:
        """Give a config's time in seconds, or NaN for a failure of any kind."""
        row = self._waiting.pop(config) if config in self._waiting else self._candidates.row(config)
        if row is None:
            raise ArgumentValueError(f"{config} is not in the space that is being searched.")
        self._candidates.take(row)
        self._times[row] = time if time > 0 else math.inf

    def _guided(self) -> Row | None:
        leaders = np.array(sorted(self._times, key=self._times.__getitem__)[:4], np.int32)
        pool = self._candidates.pool(leaders, 16)
        return next(filter(self._candidates.take, map(tuple, pool.tolist())), None)
