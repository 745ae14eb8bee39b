"""Why a sweep whose trials have run may still not name a winner."""

from __future__ import annotations

from workbench.tuning.sweep.scheduler import Scheduler
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.trial_runner import Blame


def weak_data(kernel: str, baselines: Baselines) -> str | None:
    """Say why the data cannot tell right from wrong, if it cannot."""
    baseline = baselines.current
    if not (baseline and baseline.blind_spot):
        return None
    return (
        f"This data cannot tell a wrong config of '{kernel}' from a right one, since "
        f"{baseline.blind_spot.reason}. Tune on data like that of real use. If an input is "
        "always so, or an output is never written, name it in scratch=."
    )


def disagreement(kernel: str, baselines: Baselines, scheduler: Scheduler) -> str | None:
    """Say so if the configs disagree with the reference, or with each other."""
    baseline, trials = baselines.current, scheduler.trials
    if baseline and baseline.misses_reference:
        return (
            f"No config of '{kernel}' agrees with its reference once random values "
            "replace the zeros, NaNs or constants in its floats. Tune on data like that of "
            "real use. If right configs rely on an input's own values, name it in scratch=."
        )
    disputed = [trials[n] for n, blame in scheduler.blame.items() if blame is Blame.UNKNOWN]
    if not (baseline and disputed):
        return None
    own = baseline.entry.config.settings()
    return (
        f"The configs of '{kernel}' disagree, and nothing says which are right. "
        f"{len(disputed):,} of {len(trials):,} differ from "
        f"{baseline.entry.config if own else 'the starting config'}, the first being "
        f"{disputed[0].config}. {disputed[0].reason}\n"
        "Leave out the wrong configs, or give wb.kernel a reference= that works out every "
        "output from its meta. For differences that do not matter, pass rtol=, atol= or "
        "scratch=."
    )
