"""Which configs deserve more samples: pruning clear losers, and the finals."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from workbench.model.results.sweep import RIGHT, Trial
from workbench.model.stats.intervals import TIE_MARGIN, ratio_interval

FIRST_SAMPLES = 5
MAX_FINALISTS = 24
_MIN_ROUNDS, _DECIDING_ROUNDS, _USUAL_ROUNDS, _MAX_ROUNDS = 5, 9, 15, 200
_LONG_FINALS = 5.0


class PruningThresholds(NamedTuple):
    """How far a device's first samples can be trusted.

    A config is a clear loser at `loser` times the best, and a contender within `contender` times.
    One faster than `cheap` seconds is never pruned, since that would save nothing. Finals that
    are still undecided end after `time_limit` seconds.
    """

    loser: float
    contender: float
    cheap: float
    time_limit: float

    @classmethod
    def of(cls, emulated: bool) -> PruningThresholds:
        # Emulation shares its cores with the compilers.
        return cls(2.5, 2.5, 10e-3, 0.5) if emulated else cls(1.25, 1.08, 200e-6, 0.25)

    def lost(self, times: Sequence[float], best: float) -> bool:
        """One run can be unlucky, so it takes two."""
        return len(times) > 1 and min(times) > max(self.loser * best, self.cheap)

    def contenders(self, trials: Sequence[Trial]) -> list[int]:
        """Return the positions of the trials that might be the best, fastest first."""
        right = (n for n, trial in enumerate(trials) if trial.status in RIGHT)
        order = sorted(right, key=lambda n: trials[n].time)[:MAX_FINALISTS]
        reach = self.contender * trials[order[0]].time + 1e-7 if order else 0
        return [n for n in order if min(trials[n].samples) <= reach]


def race(
    samplers: Sequence[Callable[[], float]], thresholds: PruningThresholds, rivals: int
) -> list[list[float]]:
    """Sample each in turn, in an order shuffled for each round, until they are told apart or tie.

    Only the first `rivals` can lead. Sample n of every result is from round n.
    """
    samples: list[list[float]] = [[] for _ in samplers]
    running, shuffler, began = list(range(len(samplers))), random.Random(0), time.perf_counter()
    for rounds in range(1, _MAX_ROUNDS + 1):
        for each in shuffler.sample(running, len(running)):
            samples[each].append(samplers[each]())
        elapsed = time.perf_counter() - began
        if rounds >= _MIN_ROUNDS and elapsed > _LONG_FINALS:
            break
        if rounds < _DECIDING_ROUNDS:
            continue
        leader = min((samples[n] for n in running if n < rivals), key=statistics.median)
        ratios = {each: ratio_interval(samples[each], leader) for each in running}
        running = [each for each in running if ratios[each][0] <= thresholds.loser]
        undecided = any(low <= 1 + TIE_MARGIN < high for low, high in ratios.values())
        if rounds >= _USUAL_ROUNDS and (not undecided or elapsed > thresholds.time_limit):
            break
    return samples
