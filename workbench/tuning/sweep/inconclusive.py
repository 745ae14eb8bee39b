"""Why a sweep whose trials have run may still not name a winner."""

from __future__ import annotations

from typing import NamedTuple

from workbench.tuning.sweep.scheduler import Sweeper
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.trial_runner import Blame


class Doubts(NamedTuple):
    """Data that cannot tell right from wrong is a doubt only if it `must_tell`."""

    kernel: str
    sweeper: Sweeper
    baselines: Baselines
    must_tell: bool

    def act(self) -> str | None:
        """If there is a doubt, let no trial win, and return it."""
        if found := self._disagreement() or self.weak_data():
            self.sweeper.withdraw(found)
        return found

    def weak_data(self) -> str | None:
        baseline = self.baselines.current
        if not (self.must_tell and baseline and baseline.blind_spot):
            return None
        return (
            f"This data cannot tell a wrong config of '{self.kernel}' from a right one, since "
            f"{baseline.blind_spot.reason}. Tune on data like that of real use. If an input is "
            "always so, or an output is never written, name it in scratch=."
        )

    def _disagreement(self) -> str | None:
        baseline, trials = self.baselines.current, self.sweeper.trials
        if baseline and baseline.misses_reference:
            return (
                f"No config of '{self.kernel}' agrees with its reference once random values "
                "replace the zeros, NaNs or constants in its floats. Tune on data like that of "
                "real use. If right configs rely on an input's own values, name it in scratch=."
            )
        disputed = [trials[n] for n, blame in self.sweeper.blame.items() if blame is Blame.UNKNOWN]
        if not (baseline and disputed):
            return None
        own = baseline.entry.config.settings()
        return (
            f"The configs of '{self.kernel}' disagree, and nothing says which are right. "
            f"{len(disputed):,} of {len(trials):,} differ from "
            f"{baseline.entry.config if own else 'the starting config'}, the first being "
            f"{disputed[0].config}. {disputed[0].reason}\n"
            "Leave out the wrong configs, or give wb.kernel a reference= that works out every "
            "output from its meta. For differences that do not matter, pass rtol=, atol= or "
            "scratch=."
        )
