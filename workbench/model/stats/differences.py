"""Whether one time is faster or slower than another, given how noisy each is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from workbench.model.launch.config import Config
from workbench.model.results.sweep import RIGHT, Trial
from workbench.model.stats.intervals import median_interval

VERDICTS = ("slower", "faster", "undecided", "same")
# The defaults of `Thresholds`.
MARGIN, NOISE = 0.02, 0.1
# With fewer, the samples' own range says little about the next one.
_MIN_SAMPLES = 3
# Seconds. The gap between two kernels can shift by this much for a whole run, unseen in samples.
RESOLUTION = 0.2e-6


class Estimate(NamedTuple):
    """A time in seconds. `range` holds the true one, and is None where the noise is not known."""

    time: float
    range: tuple[float, float] | None

    @classmethod
    def of(
        cls, time: float, samples: tuple[float, ...], spread: tuple[float, float] | None = None
    ) -> Estimate:
        known = median_interval(samples) if len(samples) >= _MIN_SAMPLES else spread
        # Another tuner's time may be a mean, and lie outside the interval for the median.
        return cls(time, known and (min(known[0], time), max(known[1], time)))

    @classmethod
    def of_trial(cls, trial: Trial) -> Estimate:
        """A pruned trial's few samples were taken back to back, and understate its noise."""
        return cls.of(trial.time, trial.samples if trial.status == "ok" else (), trial.spread)

    def is_copy_of(self, other: Estimate) -> bool:
        """Tell whether both are the same measurement, allowing for an export's rounding."""
        mine, theirs = ((each.time, *(each.range or ())) for each in (self, other))
        return len(mine) == len(theirs) and all(map(math.isclose, mine, theirs))


@dataclass(frozen=True, slots=True)
class Difference:
    """One config's time in A and in B, in seconds, and the verdict on B.

    `interval` holds the true `ratio`, B over A. `reason` says why a time is missing. `broke` is
    true if it ran in A and failed in B.
    """

    config: Config | None
    a: float
    b: float
    verdict: str
    interval: tuple[float, float] = (math.nan, math.nan)
    reason: str = ""
    broke: bool = False

    @property
    def ratio(self) -> float:
        return _over(self.b, self.a)


def _over(b: float, a: float) -> float:
    return b / a if a > 0 or math.isnan(a) else 1.0 if b == a else math.inf


class Thresholds(NamedTuple):
    """Times within `margin` are the same. `noise` is a ratio's uncertainty if it has none."""

    margin: float
    noise: float

    def compare_times(self, config: Config | None, a: Estimate, b: Estimate) -> Difference:
        assumed = math.sqrt(1 + self.noise)
        (a_low, a_high), (b_low, b_high) = (
            each.range or (each.time / assumed, each.time * assumed) for each in (a, b)
        )
        interval = self.allowing_for_timer(_over(b_low, a_high), _over(b_high, a_low), a.time)
        verdict = "same" if a.is_copy_of(b) else self.verdict(*interval)
        return Difference(config, a.time, b.time, verdict, interval)

    def allowing_for_timer(self, low: float, high: float, time: float) -> tuple[float, float]:
        """Widen an interval that shows a change by the timer's own error. `time` is A's."""
        if self.verdict(low, high) not in ("slower", "faster") or not time > 0:
            return low, high
        return max(low - RESOLUTION / time, 0), high + RESOLUTION / time

    def verdict(self, low: float, high: float) -> str:
        """Classify a ratio of B to A by its interval."""
        reach = 1 + self.margin
        if low > reach or high < 1 / reach:
            return "slower" if low > reach else "faster"
        return "same" if 1 / reach <= low and high <= reach else "undecided"

    def compare_trials(self, a: Trial, b: Trial) -> Difference:
        if a.status in RIGHT and b.status in RIGHT:
            return self.compare_times(a.config, Estimate.of_trial(a), Estimate.of_trial(b))
        failed = [(name, each) for name, each in (("A", a), ("B", b)) if each.status not in RIGHT]
        reason = " ".join(f"In {name}, {each.status}: {each.reason}" for name, each in failed)
        verdict = "same" if len(failed) == 2 else "undecided"
        return Difference(a.config, a.time, b.time, verdict, reason=reason, broke=a.status in RIGHT)
