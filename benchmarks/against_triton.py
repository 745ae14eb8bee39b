"""A recorded Triton launch beside Triton's own call, and wb.tune beside Triton's autotuner.

Each sweep is a new process with empty compile caches. The clock starts once the imports are done
and the matrices are on the GPU, and it stops when the first call has its result. Both winners are
then timed in turns, by Triton's own timers.

Needs a GPU, PyTorch and Triton. Run: python benchmarks/against_triton.py
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import torch
import triton
import triton.language as tl
from comparing import interleaved, report
from reference_sweep import empty_caches
from triton_saxpy import saxpy

import workbench as wb

N, ITEMS, BATCH, OUR_RUNS, ROUNDS = 2048, 1024, 400, 3, 9
CONFIGS = [
    triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in product((64, 128), (64, 128, 256), (32, 64), (4, 8), (3, 4))
]


@triton.jit
def matmul(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    left = a + rows[:, None] * n + tl.arange(0, BK)[None, :]
    right = b + tl.arange(0, BK)[:, None] * n + columns[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, n, BK):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + BK, right + BK * n
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def tiles(meta: dict[str, Any]) -> tuple[int, int]:
    return N // meta["BM"], N // meta["BN"]


def matrices() -> list[Any]:
    torch.manual_seed(0)
    return [torch.randn(N, N, device="cuda", dtype=torch.float16) for _ in range(3)]


def batch(call: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(BATCH):
            call()

    return run


def launches() -> bool:
    x, y = (torch.ones(ITEMS, device="cuda") for _ in range(2))
    source = triton.autotune([triton.Config({"BLOCK": b}) for b in (128, 256)], ["n"])(saxpy)
    ours, grid = wb.kernel(source), lambda meta: (ITEMS // meta["BLOCK"],)
    with wb.record() as log:
        saxpy[4,](2.0, x, y, ITEMS, BLOCK=256)
    totals = interleaved(
        100,
        jit=batch(lambda: saxpy[4,](2.0, x, y, ITEMS, BLOCK=256)),
        replay=batch(log[0].launch),
        autotuner=batch(lambda: source[grid](2.0, x, y, ITEMS)),
        autotuned=batch(lambda: ours[grid](2.0, x, y, ITEMS)),
    )
    each = {name: total / BATCH for name, total in totals.items()}
    report("An autotuned call", each["autotuned"], "triton.autotune", each["autotuner"], None)
    return report("A recorded launch", each["replay"], "Triton's jit call", each["jit"], 1 / 2)


def sweep_here(name: str) -> None:
    a, b, c = matrices()
    torch.cuda.synchronize()
    began = time.perf_counter()
    kernel = triton.autotune(CONFIGS, key=["n"])(matmul)
    kernel = wb.kernel(kernel) if name == "ours" else kernel
    kernel[tiles](a, b, c, N)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    torch.testing.assert_close(c, a @ b, rtol=1e-2, atol=1e-1)
    if name == "ours":
        (sweep,) = kernel.sweeps.values()
        assert [trial.status in ("ok", "pruned") for trial in sweep.trials] == [True] * 48, sweep
    print(json.dumps([seconds, kernel.best_config.all_kwargs()]))


def sweep_apart(name: str) -> tuple[float, dict[str, int]]:
    with empty_caches(), tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TRITON_CACHE_DIR": folder}
        command = [sys.executable, __file__, name]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment)
    seconds, winner = json.loads(done.stdout.splitlines()[-1])
    print(f"{name:<8}{seconds:7.2f} s   {winner}", flush=True)
    return seconds, dict(sorted(winner.items()))


def winners(ours: list[dict[str, int]], theirs: dict[str, int]) -> bool:
    """Each of our runs counts, so the figure is that of our slowest winner.

    A config that both chose is timed once.
    """
    given, met = (*matrices(), N), []
    calls = {str(each): partial(matmul[tiles], *given, **each) for each in (*ours, theirs)}
    for label, timer in (
        ("do_bench", partial(triton.testing.do_bench, return_mode="median")),
        ("in a graph", partial(triton.testing.do_bench_cudagraph, return_mode="median")),
    ):
        rounds = [{name: timer(call) for name, call in calls.items()} for _ in range(ROUNDS)]
        times = {name: statistics.median(each[name] for each in rounds) / 1e3 for name in calls}
        slowest = max(times[str(each)] for each in ours)
        met.append(report(f"The winner, {label}", slowest, "Triton's", times[str(theirs)], 1.01))
    return all(met)


def main() -> int:
    if sys.argv[1:]:
        sweep_here(sys.argv[1])
        return 0
    print(f"{wb.set_device('cuda').description}, {len(os.sched_getaffinity(0))} cores")
    seconds, ours = zip(*(sweep_apart("ours") for _ in range(OUR_RUNS)), strict=True)
    peer, theirs = sweep_apart("theirs")
    swept = report("48 configs", statistics.median(seconds), "triton.autotune", peer, 1 / 8, "s")
    return 0 if all([swept, winners(list(ours), theirs), launches()]) else 1


if __name__ == "__main__":
    sys.exit(main())
