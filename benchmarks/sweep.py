"""The reference sweep's wall time, beside Kernel Tuner's, and with counters.

Each run is a new process with empty compile caches. The clock starts once the imports are done, the
GPU is open and the matrices are on the host, and it stops when the winner is known.

Needs a GPU and Kernel Tuner. Run: python benchmarks/sweep.py
With --unchecked, Kernel Tuner also runs without its check of answers.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from comparing import report
from reference_sweep import SOURCE, VALUES, N, empty_caches, matrices, recorded

import workbench as wb

OUR_RUNS = 3
# These fit in one pass.
COUNTERS = [
    "gpu__time_duration.sum",
    "dram__bytes_read.sum",
    "smsp__inst_executed.sum",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
]


def ours(a: Any, b: Any, c: Any, right: Any, metrics: Sequence[str] = ()) -> str:
    cmd = recorded(a, b, c)
    sweep = wb.tune(cmd, wb.Space(**VALUES), expected={"C": right}, metrics=metrics, progress=False)
    assert all(list(trial.metrics) == list(metrics) for trial in sweep.trials)
    assert [trial.status in ("ok", "pruned") for trial in sweep.trials] == [True] * 192, sweep
    assert sweep.best
    return f"{dict(sweep.best.config.kwargs)} at {1e3 * sweep.best.time:.3f} ms"


def theirs(a: Any, b: Any, c: Any, right: Any, check: bool) -> str:
    import kernel_tuner

    results, _ = kernel_tuner.tune_kernel(
        "sgemm",
        SOURCE,
        (N, N),
        [a, b, c, np.int32(N)],
        VALUES,
        grid_div_x=["BX", "TN"],
        grid_div_y=["BY", "TM"],
        block_size_names=["BX", "BY"],
        answer=[None, None, right, None] if check else None,
        atol=0.05,
        lang="cupy",
        quiet=True,
    )
    assert len(results) == 192
    best = min(results, key=lambda row: row["time"])
    return f"{ {name: best[name] for name in VALUES} } at {best['time']:.3f} ms"


CONTENDERS: dict[str, Callable[..., str]] = {
    "wb.tune": ours,
    "wb.tune, with counters": partial(ours, metrics=COUNTERS),
    "Kernel Tuner, check on": partial(theirs, check=True),
    "Kernel Tuner, check off": partial(theirs, check=False),
}


def run_here(name: str) -> None:
    import cupy

    if name.startswith("Kernel Tuner"):
        import kernel_tuner  # noqa: F401
    cupy.cuda.runtime.free(0)
    data = matrices()
    began = time.perf_counter()
    winner = CONTENDERS[name](*data)
    print(json.dumps([time.perf_counter() - began, winner]))


def run_apart(name: str) -> float:
    with empty_caches():
        done = subprocess.run([sys.executable, __file__, name], stdout=subprocess.PIPE, check=True)
    seconds, winner = json.loads(done.stdout.splitlines()[-1])
    print(f"{name:<26}{seconds:7.2f} s   {winner}", flush=True)
    return float(seconds)


def main() -> int:
    if (argument := " ".join(sys.argv[1:])) in CONTENDERS:
        run_here(argument)
        return 0
    print(f"{len(os.sched_getaffinity(0))} cores")
    mine, counting, checked, unchecked = CONTENDERS
    runs = [(run_apart(mine), run_apart(counting)) for _ in range(OUR_RUNS)]
    plain, counted = map(statistics.median, zip(*runs, strict=True))
    met = report("With one pass of counters", counted, "without", plain, 1.4, "s")
    met &= report("The reference sweep", plain, checked, run_apart(checked), 1 / 15, "s")
    if argument == "--unchecked":
        report("The reference sweep", plain, unchecked, run_apart(unchecked), None, "s")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
