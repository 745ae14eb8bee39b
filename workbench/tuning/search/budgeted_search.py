"""Bayesian optimization over configs: which one to try next, given the results so far."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.launch.config import Config, as_config
from workbench.support.numbers import whole_number
from workbench.tuning.search.axis import Row
from workbench.tuning.search.candidates import Candidates, candidates
from workbench.tuning.search.gaussian_process import GaussianProcess
from workbench.tuning.search.space import Space

RANDOM_STARTS = 12
# The model is fitted to at most this many results, so that a proposal's cost stops growing.
MAX_TRAINING_ROWS = 256
# The model ranks a pool of this many rows. Many are neighbours of the `NUM_BEST` fastest so far.
POOL_SIZE, NUM_BEST = 2048, 4

_NO_SETTINGS = Config()


def _max_pending(results: int) -> int:
    """How many configs may await their results. Few at first, when each result matters most."""
    return max(RANDOM_STARTS - results, min(max(results // 10, 4), 16))


class BudgetedSearch:
    """Hands out up to `budget` configs, each once, and learns from the times that it is told.

    A Space's rows are laid over `base`, and a list is used as it is. `total` is the most trials
    that there will be. The sequence follows from the seed and the results, and not the machine.

    >>> search = BudgetedSearch(Space(N=[1, 2, 4]), budget=2, seed=0)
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
        self._training: list[Row] = []
        self._pending: dict[Config, Row] = {}
        self._batch: _Batch | None = None

    def __contains__(self, config: Config) -> bool:
        return self._candidates.row(config) is not None

    def ask(self) -> Config | None:
        """Return the next config, or None if there is none until a result is told, or ever."""
        told, pending = len(self._times), len(self._pending)
        if told + pending >= self.total or pending >= _max_pending(told):
            return None
        row = self._propose() if told + pending >= RANDOM_STARTS else None
        if row is None and (row := self._candidates.draw()) is None:
            self.total = told + pending
            return None
        config = self._candidates.config(row)
        self._pending[config] = row
        return config

    def tell(self, config: Config, time: float) -> None:
        """Give a config's time in seconds, or NaN for a failure of any kind.

        A config that was not asked for, such as a saved trial's, counts against the budget too.
        """
        row = self._pending.pop(config, None)
        if row is None:
            if (row := self._candidates.row(config)) is None:
                raise ArgumentValueError(f"{config} is not in the space that is being searched.")
            self._candidates.take(row)
        if row not in self._times:
            self._training.append(row)
        self._times[row] = time if time >= 0 else math.inf

    def run(self, time_of: Callable[[Config], float]) -> list[Config]:
        """Ask and tell to the end, in the order that a sweep does. Return the configs tried."""
        tried, pending = [], deque(iter(self.ask, None))
        while pending:
            tried.append(config := pending.popleft())
            self.tell(config, time_of(config))
            pending.extend(iter(self.ask, None))
        return tried

    def _propose(self) -> Row | None:
        if self._batch is None or not self._batch.left:
            by_time = sorted(self._training, key=self._times.__getitem__)
            if len(by_time) > MAX_TRAINING_ROWS:
                # Keep the fastest, which show where to look, and the latest, which show where not.
                fastest = dict.fromkeys(by_time[: MAX_TRAINING_ROWS // 2])
                others = [row for row in self._training if row not in fastest]
                self._training = [*fastest, *others[-MAX_TRAINING_ROWS // 2 :]]
            tried = [*self._training, *self._pending.values()]
            self._batch = _Batch(self._candidates, tried, by_time[:NUM_BEST])
        return self._batch.propose(self._times)


class _Batch:
    """One model and one pool of rows, which are used for `left` more proposals."""

    def __init__(self, source: Candidates, tried: list[Row], best: list[Row]) -> None:
        # Building the model costs a step for each row tried, so a larger one is used for longer.
        self.left = max(len(tried) // 6, 4)
        self._source, self._tried = source, tried
        pool = source.pool(np.array(best, np.int32), POOL_SIZE)
        self._rows = np.concatenate([np.array(tried, np.int32), pool])
        self._used = np.arange(len(self._rows)) < len(tried)
        self._model = GaussianProcess(source.axes, self._rows, len(tried) + self.left)
        for index in range(len(tried)):
            self._model.add(index)

    def propose(self, times: dict[Row, float]) -> Row | None:
        """Take the row with the most expected improvement, if the pool has any left."""
        self.left -= 1
        known = [times[row] for row in takewhile(times.__contains__, self._tried)]
        improvement = self._model.expected_improvement(known)
        improvement[self._used] = -1
        while improvement[index := int(improvement.argmax())] >= 0:
            improvement[index], self._used[index] = -1, True
            if self._source.take(row := tuple(self._rows[index].tolist())):
                self._model.add(index)
                self._tried.append(row)
                return row
        return None
