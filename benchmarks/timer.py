"""`wb.measure` beside CUPTI's kernel durations, and its wall time beside Triton's `do_bench`.

The target compares our time, with no profiler, to CUPTI's for direct launches. CUPTI lengthens what
it traces, so the "traced" columns also compare the two on the very same launches.

Needs a GPU, PyTorch (for its CUPTI profiler) and Triton. Run: python benchmarks/timer.py
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy as cp
import reference_sweep
import torch
from triton.testing import do_bench

import workbench as wb

HERE = Path(__file__).parent
CALLS, PROFILED = 5, 200


def workloads() -> dict[str, wb.Launch]:
    spin, saxpy = wb.kernel(HERE / "spin.cu"), wb.kernel(HERE / "saxpy.cu")
    found = {
        f"spin, {cycles:,} cycles": spin[1](cycles, block_dim=32, record_cmd=True)
        for cycles in (0, 1000, 3000, 10_000, 40_000, 190_000, 600_000, 2_000_000)
    }
    for n in (1 << 10, 1 << 20, 1 << 25):
        x, y = cp.ones(n, cp.float32), cp.zeros(n, cp.float32)
        found[f"saxpy, {n:,}"] = wb.launch(saxpy, n, [2.0, x, y, n], record_cmd=True)
    for n in (256, 1024):
        found[f"sgemm, {n:,}"] = reference_sweep.recorded(*reference_sweep.matrices(n)[:3])
    return found


def timed(call: Callable[[], float]) -> tuple[float, float]:
    """Return the median result of a few calls, and their median wall time."""
    pairs = []
    for _ in range(CALLS):
        began = time.perf_counter()
        pairs.append((call(), time.perf_counter() - began))
    results, walls = zip(*pairs, strict=True)
    return statistics.median(results), statistics.median(walls)


def traced(cmd: wb.Launch, run: Callable[[wb.Launch], Any]) -> tuple[Any, float]:
    """Return what `run` gives, and CUPTI's median duration for the launches that it made."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = run(cmd)
        cmd.device.synchronize()
    events = profile.profiler.kineto_results.events()
    durations = [event.duration_ns() for event in events if event.name() == cmd.kernel.name]
    return result, 1e-9 * statistics.median(durations)


def in_a_row(cmd: wb.Launch) -> None:
    for _ in range(PROFILED):
        cmd.launch()


def main() -> int:
    print(f"{wb.set_device('cuda').description}. Device times are in µs, and wall times in ms.")
    work, rows, met = workloads(), {}, True
    for name, cmd in work.items():
        ours = timed(lambda cmd=cmd: wb.measure(cmd).median)
        theirs = timed(lambda cmd=cmd: 1e-3 * do_bench(cmd.launch, return_mode="median"))
        rows[name] = (*ours, *theirs)
    columns = ("ours", "CUPTI", "error", "allowed", "traced", "error", "do_bench")
    columns += ("our wall", "its wall", "ratio")
    print(f"{'':<24}{''.join(f'{column:>10}' for column in columns)}")
    # CUPTI goes last, since it slows launches from the moment that it is loaded.
    for name, (ours, wall, theirs, their_wall) in rows.items():
        truth = traced(work[name], in_a_row)[1]
        timing, same = traced(work[name], wb.measure)
        allowed = max(0.2e-6, 0.01 * truth)
        misses = ["accuracy MISSED"] * (abs(ours - truth) > allowed)
        misses += ["wall time MISSED"] * (truth <= 100e-6 and wall > their_wall / 4)
        met &= not misses
        times = (ours, truth, ours - truth, allowed, timing.median, timing.median - same, theirs)
        figures = [*(1e6 * each for each in times), 1e3 * wall, 1e3 * their_wall, wall / their_wall]
        print(f"{name:<24}{''.join(f'{each:10.2f}' for each in figures)}", *misses)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
