"""What earlier sweeps, of other sizes or GPUs, say about the configs of a search."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep
from workbench.support.text import brief
from workbench.tuning.search.axis import Row, Rows, SettingAxis
from workbench.tuning.search.gaussian_process import covariances, features_of

# A score is minus the logarithm of a slowdown, and a failure's is the worst.
_WORST = -1.5
# A row that no sweep has is scored by its values, and is taken to be at least this far behind.
_UNKNOWN = -0.1
_LEADERS = 256


def sweeps_of(prior: Any) -> tuple[Sweep, ...]:
    """Check the keyword `prior`, which takes one sweep, several, or None."""
    found = (prior,) if isinstance(prior, Sweep) else () if prior is None else prior
    sweeps = tuple(found) if isinstance(found, Iterable) else (found,)
    if not all(isinstance(each, Sweep) for each in sweeps):
        raise ArgumentTypeError(
            f"prior must be a sweep or a list of sweeps, but got {brief(prior)}. "
            "For a file, pass wb.load(path)."
        )
    return sweeps


class Prior:
    """`row_of` gives a config's row in the search, if it has one."""

    def __init__(
        self,
        sweeps: Iterable[Sweep],
        axes: list[SettingAxis],
        row_of: Callable[[Config], Row | None],
    ) -> None:
        every: dict[Row, list[float]] = {}
        for sweep in sweeps:
            times = {row: t.time for t in sweep.trials if (row := row_of(t.config)) is not None}
            best = min((each for each in times.values() if each > 0), default=math.nan)
            for row, time in times.items():
                score = max(math.log(best / time), _WORST) if time > 0 else _WORST
                every.setdefault(row, []).append(score)
        if not every:
            raise ArgumentValueError(
                "prior has no config in common with those to be searched. Its settings need the "
                "same names, and some of the same values."
            )
        self._axes, self._scores = axes, {row: float(np.mean(x)) for row, x in every.items()}
        self._rows = np.array(list(every), np.int32).reshape(len(every), len(axes))
        self._known = np.array(list(self._scores.values()))
        self._mean = float(self._known.mean())
        self._effects = [
            np.bincount(codes, self._known - self._mean, len(axis.values))
            / (np.bincount(codes, minlength=len(axis.values)) + 2)
            for axis, codes in zip(axes, self._rows.T, strict=True)
        ]
        self.leaders: Rows = self._rows[np.argsort(-self._known, kind="stable")[:_LEADERS]]

    def scores(self, rows: Rows) -> NDArray[np.float32]:
        effects = sum(each[codes] for each, codes in zip(self._effects, rows.T, strict=True))
        guesses = np.clip(np.zeros(len(rows)) + self._mean + effects, _WORST, _UNKNOWN)
        found = map(self._scores.get, map(tuple, rows.tolist()), guesses.tolist())
        return np.fromiter(found, np.float32)

    def starts(self) -> Iterator[Row]:
        """Yield rows that did well and are unlike each other, since another GPU may favour any."""
        features, left = features_of(self._axes, self._rows), self._known.copy()
        likeness = np.zeros(len(left))
        for _ in range(len(left)):
            best = int(np.argmax(left - likeness))
            left[best], likeness = -np.inf, np.maximum(likeness, covariances(features, best))
            yield tuple(self._rows[best].tolist())
