"""How near the rule of `wb.tune_over` gets at other sizes, and its time beside separate sweeps.

The judge is a full sweep at each of six sizes that the rule never saw. Each timed run is a new
process with empty compile caches, and its clock starts once the imports are done.

Needs a GPU, PyTorch and Triton. Run: python benchmarks/dispatches.py [softmax sum matmul separate]
With WORKBENCH_KEEP set to a folder, each dispatch is saved there.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from comparing import report
from dispatch_kernels import PROBLEMS
from reference_sweep import empty_caches

import workbench as wb


def judged(name: str) -> dict[str, Any]:
    problem, began = PROBLEMS[name], time.perf_counter()
    starts: list[float] = []

    def record(n: int) -> wb.Launch:
        starts.append(time.perf_counter() - began)
        return problem.record(n)

    dispatch = wb.tune_over(record, problem.space, {"n": problem.sizes}, progress=False)
    seconds, slowdowns, judges = time.perf_counter() - began, [], []
    print(dispatch, file=sys.stderr)
    if folder := os.environ.get("WORKBENCH_KEEP"):
        wb.save(dispatch, Path(folder, f"{name}.wbd.gz"))
    for n in problem.others:
        sweep = wb.tune(problem.record(n), problem.space, prune=False, progress=False)
        chosen = next(each for each in sweep.trials if each.config == dispatch.config(n=n))
        assert sweep.best
        assert chosen.status == "ok", chosen
        slowdowns.append(chosen.time / sweep.best.time)
        judges.append([each.time / sweep.best.time for each in sweep.trials])
    return {
        "seconds": seconds,
        "own sizes": starts[len(problem.sizes)],
        "sizes": len(dispatch.sizes),
        "configs": len(dispatch.configs),
        "slowdowns": slowdowns,
        "bound": least_worst(np.nan_to_num(judges, nan=np.inf)),
    }


def least_worst(slowdowns: np.ndarray) -> float:
    """Return the worst slowdown of the five configs that suit the judge's own sizes best."""
    # With six sizes and five configs, two sizes must share one.
    pairs = combinations(slowdowns, 2)
    return float(min(np.maximum(first, second).min() for first, second in pairs))


def one_sweep(n: int) -> float:
    problem, began = PROBLEMS["matmul"], time.perf_counter()
    wb.tune(problem.record(n), problem.space, progress=False)
    return time.perf_counter() - began


def apart(what: object) -> Any:
    with empty_caches(), tempfile.TemporaryDirectory() as folder:
        command, cache = [sys.executable, __file__, "here", str(what)], {"TRITON_CACHE_DIR": folder}
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | cache)
    return json.loads(done.stdout.splitlines()[-1])


def main(parts: list[str]) -> int:
    if parts[:1] == ["here"]:
        # Neither is part of tuning: Triton 3.6 imports PyTorch at its first launch, and CuPy
        # compiles the kernels that make the data.
        import torch  # noqa: F401

        cp.random.standard_normal((3, 9, 9), cp.float32)[0].astype(cp.float16)
        print(json.dumps(judged(parts[1]) if parts[1] in PROBLEMS else one_sweep(int(parts[1]))))
        return 0
    met, found = True, {}
    for name in (each for each in PROBLEMS if each in parts or not parts):
        found[name] = result = apart(name)
        typical, worst = statistics.geometric_mean(result["slowdowns"]), max(result["slowdowns"])
        met &= (is_near := typical <= 1.05 and worst <= 1.15)
        print(
            f"{name}: {result['configs']} configs, {typical:.3f} times the best on average and "
            f"{worst:.3f} at worst, where no five configs beat {result['bound']:.3f}. "
            f"{'met' if is_near else 'MISSED'}. {result['sizes']} sizes in "
            f"{result['seconds']:.1f} s, and {result['own sizes']:.1f} s of that at its own sizes.",
            flush=True,
        )
    if "matmul" in found and ("separate" in parts or not parts):
        separate = sum(map(apart, PROBLEMS["matmul"].sizes))
        report("The 8 sizes alone", found["matmul"]["own sizes"], "8 sweeps", separate, None, "s")
        met &= report("wb.tune_over", found["matmul"]["seconds"], "8 sweeps", separate, 1 / 3, "s")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
