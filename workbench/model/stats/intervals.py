"""Intervals for medians, and the test of whether one set of times is slower than another."""

from __future__ import annotations

import math
from collections.abc import Sequence

# Identical code, loaded twice, can differ by a few tenths of a percent however long it is timed.
TIE_MARGIN = 0.015


def median_interval(samples: Sequence[float], sigmas: float = 1.96) -> tuple[float, float]:
    """Return an interval for the median, from the ranks of the samples. The default is 95%."""
    ordered = sorted(samples)
    rank = max(0, math.floor((len(ordered) - sigmas * math.sqrt(len(ordered)) - 1) / 2))
    return ordered[rank], ordered[-1 - rank]


def ratio_interval(times: Sequence[float], rival: Sequence[float]) -> tuple[float, float]:
    """Return a 99% interval for times / rival, from samples that were taken in the same rounds.

    Dividing round by round cancels any drift that the two share.
    """
    pairs = zip(times, rival, strict=False)
    return median_interval([a / b if b else math.inf if a else 1.0 for a, b in pairs], 2.58)
