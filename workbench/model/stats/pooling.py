"""Statistics pooled over the configs of a comparison: their common shift, and their scatter.

Both are computed on the logarithms of the ratios, B over A.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from workbench.model.stats.differences import Difference, Thresholds

# The chance that noise alone gives a verdict, for a whole comparison and for each of the two tests.
FALSE_ALARMS = 0.005
# With fewer configs, ranks cannot reach that level, and their scatter says little.
_MIN_CONFIGS = 9
# Pairs are made of at most this many ratios, evenly spaced in rank.
_MAX_RATIOS = 1000

_normal_quantile = NormalDist().inv_cdf


def typical_interval(differences: Sequence[Difference]) -> tuple[float, float]:
    """Return a 99% interval for the ratio that the configs have in common, or NaNs.

    It is that of Wilcoxon's signed-rank test, so it assumes no distribution, and a few outliers do
    not move it. For a few configs, their own intervals are combined as independent errors.
    """
    if not (timed := _timed(differences)):
        return math.nan, math.nan
    if len(timed) < _MIN_CONFIGS:
        logs = np.log([each.ratio for each in timed])
        ends = np.log(np.clip([each.interval for each in timed], 1e-30, 1e30))
        below, above = np.hypot.reduce(np.abs(ends - logs[:, None])) / len(timed)
        return math.exp(logs.mean() - below), math.exp(logs.mean() + above)
    first, second = _pairs(timed, with_itself=True)
    averages, n = np.sort(first + second) / 2, min(len(timed), _MAX_RATIOS)
    deviation = math.sqrt(n * (n + 1) * (2 * n + 1) / 24)
    rank = max(0, math.floor(len(averages) / 2 + _normal_quantile(FALSE_ALARMS) * deviation))
    return math.exp(averages[rank]), math.exp(averages[-1 - rank])


def allowing_for_scatter(
    differences: Sequence[Difference], thresholds: Thresholds
) -> list[Difference]:
    """Widen the interval of each slower or faster config to what chance gives among so many.

    Samples miss the noise between two runs, but it shows in how the ratios scatter. Real changes
    scatter them too, so the standard deviation put down to chance is at most half of a config's own
    interval, or of `thresholds.noise` if that is more.
    """
    if len(timed := _timed(differences)) < _MIN_CONFIGS:
        return list(differences)
    first, second = _pairs(timed, with_itself=False)
    # The estimator Qn stays small when the configs form groups, as when only some have changed.
    scatter = np.quantile(np.abs(first - second), 0.25) / (math.sqrt(2) * _normal_quantile(5 / 8))
    sigmas = _normal_quantile(1 - FALSE_ALARMS / len(timed))

    def widened(one: Difference) -> Difference:
        (low, high), ratio = one.interval, one.ratio
        half_width = math.log(high / low) / 2 if low > 0 else math.inf
        reach = math.exp(sigmas * min(scatter, max(half_width, math.log1p(thresholds.noise) / 2)))
        low, high = min(low, ratio / reach), max(high, ratio * reach)
        return replace(one, interval=(low, high), verdict=thresholds.verdict(low, high))

    return [widened(each) if each.verdict in ("slower", "faster") else each for each in differences]


def _timed(differences: Sequence[Difference]) -> list[Difference]:
    return [each for each in differences if 0 < each.ratio < math.inf]


def _pairs(timed: Sequence[Difference], with_itself: bool) -> tuple[Any, Any]:
    logs = np.sort(np.log([each.ratio for each in timed]))
    if len(logs) > _MAX_RATIOS:
        logs = np.quantile(logs, (np.arange(_MAX_RATIOS) + 0.5) / _MAX_RATIOS)
    first, second = np.triu_indices(len(logs), 0 if with_itself else 1)
    return logs[first], logs[second]
