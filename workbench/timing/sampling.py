"""Takes samples of any work, each from the same data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench.devices.interfaces.timer import MAX_REPEATS, Conditions, Restore
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.results.diagnostics import Diagnostic, DiagnosticKind
from workbench.model.results.timing import CACHES, NO_CACHE
from workbench.runtime.work import Work
from workbench.support.text import brief

# A sample of short work is the mean of enough runs to fill about this long, since one run lasts
# only a few ticks of a GPU's clock.
_SAMPLE_SPAN = 200e-6
_CLOCK_CHANGE = 0.02


def check_cache(cache: object) -> None:
    if cache not in CACHES:
        raise ArgumentValueError(f"cache must be 'hot', 'cold' or 'dirty', but got {cache!r}.")


def metric_list(metrics: Any) -> tuple[str, ...]:
    """Check `metrics=`, which takes one name, several, or None."""
    found = (metrics,) if isinstance(metrics, str) else () if metrics is None else metrics
    names = tuple(found) if isinstance(found, Iterable) else None
    if names is None or not all(type(each) is str for each in names):
        raise ArgumentTypeError(f"metrics must be a list of names, but got {brief(metrics)}.")
    return tuple(dict.fromkeys(each.strip() for each in names))


def steps(work: Work) -> tuple[Callable[[], None], Callable[[], None]]:
    """Split the work into its hook and its launch."""
    work.compile()
    hook, uses = work.hook(), work.uses()

    def before() -> None:
        if hook:
            hook()
            if uses:
                uses.require()

    return before, work.runner()


def sampler(
    work: Work, restores: Sequence[Restore], estimate: float, cache: str = "hot"
) -> Callable[[], float]:
    """Return a function that takes one sample of work that lasts about `estimate` seconds."""
    if not work.hook():
        # Restoring and flushing take time too, if not timed time. 1 TB/s is a fair guess.
        flush = 5e-6 if cache == "hot" else 50e-6
        each = estimate + 1e-12 * sum(r.live.nbytes for r in restores) + flush
        repeats = min(max(round(_SAMPLE_SPAN / each), 1), MAX_REPEATS)
        return work.series(restores, cache, repeats)
    hook, bare = steps(work)[0], work.series((), cache, 1)

    def hooked() -> float:
        work.device.memory.restore(restores)
        hook()
        return bare()

    return hooked


def emulation_warnings(note: str, cache: str) -> tuple[str, ...]:
    """Return the labels of a time from the CPU device."""
    label = Diagnostic(DiagnosticKind.EMULATED, f"This is {note}.")
    return (label,) if cache == "hot" else (label, NO_CACHE)


def condition_warnings(seen: Sequence[Conditions]) -> list[str]:
    """Return the warnings that follow from several looks at a device."""
    found = list(dict.fromkeys(warning for each in seen for warning in each.warnings))
    clocks = [each.clock for each in seen if each.clock]
    if clocks and max(clocks) > min(clocks) * (1 + _CLOCK_CHANGE):
        found.append(
            f"The GPU's clock moved between {min(clocks) / 1e6:,.0f} and "
            f"{max(clocks) / 1e6:,.0f} MHz while it was timed."
        )
    return found
