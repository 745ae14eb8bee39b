"""Which config to try next, given the results so far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.launch.config import Config, as_config
from workbench.support.numbers import whole_number
from workbench.tuning.search.axis import Row
from workbench.tuning.search.candidates import Candidates, candidates
from workbench.tuning.search.space import Space
from workbench.tuning.search.surrogate import Surrogate

RANDOM_STARTS = 12
# A model learns from this many results at most, so that a proposal's cost stops growing.
MEMORY = 256
# A model ranks this many rows, of which many are near this many of the fastest so far.
POOL, LEADERS = 2048, 4

_NO_SETTINGS = Config()


def _window(told: int) -> int:
    """How many configs may await their results. The first results teach the most."""
    return max(RANDOM_STARTS - told, min(max(told // 10, 4), 16))


class BudgetedSearch:
    """Hands out up to `budget` configs, each once, and learns from the times that it is told.

    A Space's rows are laid over `base`, and a list is used as it is. `total` is the most trials
    that there will be. The sequence follows from the seed and the results, and not the machine.

    >>> search = Search(Space(N=[1, 2, 4]), budget=2, seed=0)
    >>> for config in iter(search.ask, None):
    ...     search.tell(config, 1e-3 / config.kwargs["N"])
    >>> search.total, search.ask()
    (2, None)
    """

    def __init__(
        self,
        configs: Space | Sequence[Config],
        budget: int,
        seed: int | None = None,
        base: Config = _NO_SETTINGS,
    ) -> None:
        budget = whole_number("budget", budget, least=1)
        rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
        self._candidates = candidates(configs, as_config(base), rng)
        self.total = min(budget, self._candidates.size or budget)
        self._times: dict[Row, float] = {}
        self._remembered: list[Row] = []
        self._waiting: dict[Config, Row] = {}
        self._round: _Round | None = None

    def holds(self, config: Config) -> bool:
        """Tell whether the config is in this space."""
        return self._candidates.row(config) is not None

    def ask(self) -> Config | None:
        """Return the next config, or None if there is none until a result is told, or ever."""
        told, waiting = len(self._times), len(self._waiting)
        if told + waiting >= self.total or waiting >= _window(told):
            return None
        row = self._guided() if told + waiting >= RANDOM_STARTS else None
        if row is None and (row := self._candidates.draw()) is None:
            self.total = told + waiting
            return None
        config = self._candidates.config(row)
        self._waiting[config] = row
        return config

    def tell(self, config: Config, time: float) -> None:
        """Give a config's time in seconds, or NaN for a failure of any kind.

        A config that was not asked for, such as a saved trial's, counts against the budget too.
        """
        row = self._waiting.pop(config, None)
        if row is None:
            if (row := self._candidates.row(config)) is None:
                raise ArgumentValueError(f"{config} is not in the space that is being searched.")
            self._candidates.take(row)
        if row not in self._times:
            self._remembered.append(row)
        self._times[row] = time if time >= 0 else math.inf

    def _guided(self) -> Row | None:
        if self._round is None or not self._round.left:
            by_time = sorted(self._remembered, key=self._times.__getitem__)
            if len(by_time) > MEMORY:
                # The fastest show where to look, and the latest what was just found wanting.
                fastest = dict.fromkeys(by_time[: MEMORY // 2])
                others = [row for row in self._remembered if row not in fastest]
                self._remembered = [*fastest, *others[-MEMORY // 2 :]]
            tried = [*self._remembered, *self._waiting.values()]
            self._round = _Round(self._candidates, tried, by_time[:LEADERS])
        return self._round.propose(self._times)


class _Round:
    """One model, and the pool of rows that it proposes from until `left` is zero."""

    def __init__(self, source: Candidates, tried: list[Row], leaders: list[Row]) -> None:
        # Setting up costs a step for each row tried, which is spread over as many proposals.
        self.left = max(len(tried) // 6, 4)
        self._source, self._tried = source, tried
        pool = source.pool(np.array(leaders, np.int32), POOL)
        self._rows = np.concatenate([np.array(tried, np.int32), pool])
        self._spent = np.arange(len(self._rows)) < len(tried)
        self._model = Surrogate(source.axes, self._rows, len(tried) + self.left)
        for place in range(len(tried)):
            self._model.choose(place)

    def propose(self, times: dict[Row, float]) -> Row | None:
        """Take the most promising row, if the pool has any left."""
        self.left -= 1
        promise = self._model.promise(
            [times[r] for r in takewhile(times.__contains__, self._tried)]
        )
        promise[self._spent] = -1
        while promise[place := int(promise.argmax())] >= 0:
            promise[place], self._spent[place] = -1, True
            if self._source.take(row := tuple(self._rows[place].tolist())):
                self._model.choose(place)
                self._tried.append(row)
                return row
        return None
