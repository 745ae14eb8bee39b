"""Times contenders side by side, and reports each figure beside its peer's."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def interleaved(rounds: int, **contenders: Work) -> dict[str, float]:
    """Return each contender's median seconds. They run in shuffled order, each on an idle GPU."""
    import cupy as cp

    times: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)
    for _ in range(rounds + 1):
        for name, work in order.sample(list(contenders.items()), len(contenders)):
            cp.cuda.runtime.deviceSynchronize()
            began = time.perf_counter()
            result = work()
            times[name].append(time.perf_counter() - began)
            del result
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def report(
    what: str, ours: float, peer: str, theirs: float, target: float | None, unit: str = "µs"
) -> bool:
    scale = {"s": 1, "µs": 1e6, "ms": 1e3, "kB": 1e-3, "MB": 1e-6}[unit]
    ratio = ours / theirs
    shown = f"{ratio:.3f}" if ratio > 0.05 else f"1/{1 / ratio:.0f}"
    met = target is None or ratio <= target
    verdict = f"at most {target:<8.3g}{'met' if met else 'MISSED'}" if target else ""
    print(
        f"{what:<36}{ours * scale:>9.3f} {unit}   {peer:<24}{theirs * scale:>9.3f} {unit}   "
        f"ratio {shown:<8} {verdict}"
    )
    return met
