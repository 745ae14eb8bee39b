"""When a measurement has enough samples, and what is wrong with those that it has."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from workbench.model.stats.intervals import median_interval

MIN_SAMPLES, ENOUGH_SAMPLES, MAX_SAMPLES = 5, 15, 500
_PRECISE, _NOISY, _DRIFT = 0.005, 0.02, 0.02
# A GPU's clock ticks every 32 ns at best, so differences this small mean nothing.
_RESOLUTION = 20e-9
_SHORTEST, _LONGEST = 0.012, 1.0


def enough(samples: Sequence[float], elapsed: float) -> bool:
    """Stop once the median is precise and steady, or when more would take too long."""
    if len(samples) < MIN_SAMPLES:
        return False
    allowed = min(max(_SHORTEST, 4 * ENOUGH_SAMPLES * statistics.median(samples)), _LONGEST)
    if elapsed >= allowed or len(samples) >= MAX_SAMPLES:
        return True
    return len(samples) >= ENOUGH_SAMPLES and noise(samples) <= _PRECISE and not drift(samples)


def noise(samples: Sequence[float]) -> float:
    """Return half the median's interval, as a share of the median."""
    low, high = median_interval(samples)
    return _share((high - low) / 2, samples)


def drift(samples: Sequence[float]) -> float:
    """Return how much slower the last third is than the first, or 0 if noise could explain it."""
    third = len(samples) // 3
    if third < 3:
        return 0.0
    first, last = samples[:third], samples[-third:]
    (low, high), (later_low, later_high) = median_interval(first), median_interval(last)
    change = _share(statistics.median(last) - statistics.median(first), samples)
    return change if abs(change) > _DRIFT and (later_low > high or later_high < low) else 0.0


def _share(difference: float, samples: Sequence[float]) -> float:
    if abs(difference) <= _RESOLUTION:
        return 0.0
    return difference / max(statistics.median(samples), _RESOLUTION)


def sample_warnings(samples: Sequence[float]) -> list[str]:
    found = []
    if change := drift(samples):
        found.append(
            f"Times drifted: the last samples are {abs(change):.0%} "
            f"{'longer' if change > 0 else 'shorter'} than the first."
        )
    if (spread := noise(samples)) > _NOISY:
        found.append(f"Times are noisy: the median is known only to ±{spread:.0%}.")
    return found
