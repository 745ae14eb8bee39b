"""A Gaussian process over a fixed set of rows, which says how promising each one is.

The products use `einsum` rather than `@`. BLAS would start threads, which take cores from the
compilers and make the rounding, and so a seed's sequence, depend on how many there are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from workbench.tuning.search.axis import Rows, SettingAxis

# Rows correlate by exp(-DECAY × their mean gap over the features).
DECAY = 3.0
NOISE = 0.02
# Ranks are raised to this power, so that order among the fast counts for more than among the slow.
EMPHASIS = 1.5
# Doubt is widened by this much, as ranks make the best seem nearer to the limit than it is.
OPTIMISM = 1.2

# The expected improvement of a unit normal, by how far its mean is above the best.
_REACH, _STEPS = 8, 256
_GAIN = np.array(
    [
        z * math.erfc(-z / math.sqrt(2)) / 2 + math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        for z in np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS
    ],
    np.float32,
)


class Surrogate:
    """Up to `capacity` of the rows can be chosen, each at the cost of one step of a Cholesky.

    Choosing a row lowers the doubt around it at once, before its time is known. That keeps apart
    the rows that are chosen while others are still being compiled.
    """

    def __init__(self, axes: Sequence[SettingAxis], rows: Rows, capacity: int) -> None:
        self._features = np.concatenate(
            [axis.features[:, codes] for axis, codes in zip(axes, rows.T, strict=True)]
        ).copy(order="C")
        self._chosen = 0
        self._variance = np.ones(len(rows), np.float32)
        # With L the Cholesky factor of the chosen rows' covariance: L⁻¹, and L⁻¹ times their
        # covariance with every row.
        self._inverse = np.zeros((capacity, capacity))
        self._whitened = np.empty((capacity, len(rows)), np.float32)

    def choose(self, place: int) -> None:
        n = self._chosen
        gaps = np.abs(self._features - self._features[:, place, None])
        distance = np.minimum(gaps, 1, out=gaps).sum(axis=0)
        covariance = np.exp(distance * (-DECAY / max(len(gaps), 1)))
        known = self._whitened[:n, place].copy()
        pivot = math.sqrt(max(float(self._variance[place]), 0) + NOISE)
        self._whitened[n] = (covariance - np.einsum("i,ij", known, self._whitened[:n])) / pivot
        self._variance -= self._whitened[n] ** 2
        self._inverse[n, :n] = np.einsum("i,ij", known / -np.float64(pivot), self._inverse[:n, :n])
        self._inverse[n, n] = 1 / pivot
        self._chosen += 1

    def promise(self, times: Sequence[float]) -> NDArray[np.float32]:
        """Return each row's expected improvement, given the times of the first rows chosen.

        A failure's time is infinite.
        """
        n = len(times)
        scores, inverse = _scores(np.array(times)), self._inverse[:n, :n]
        weights, ones = np.einsum("ij,j", inverse, scores), inverse.sum(axis=1)
        # The plain mean would be too high, since good rows are tried in clusters.
        level = (ones * weights).sum() / (ones * ones).sum()
        mean = np.einsum("i,ij", (weights - level * ones).astype(np.float32), self._whitened[:n])
        doubt = OPTIMISM * np.sqrt(np.maximum(self._variance, 1e-6))
        lead = np.clip((mean - float(scores.max() - level)) / doubt, -_REACH, _REACH)
        gain: NDArray[np.float32] = doubt * _GAIN[((lead + _REACH) * _STEPS).astype(np.intp)]
        return gain


def _scores(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Standardized ranks, the fastest highest. Unlike times, they take in outliers and failures."""
    order = np.sort(times)
    beaten_by = (order.searchsorted(times, "left") + order.searchsorted(times, "right") - 1) / 2
    ranks = (1 - beaten_by / len(times)) ** EMPHASIS
    scores: NDArray[np.float64] = (ranks - ranks.mean()) / max(ranks.std(), 1e-6)
    return scores
