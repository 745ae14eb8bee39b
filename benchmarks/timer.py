"""`wb.measure` beside CUPTI's kernel durations, and its wall time beside Triton's `do_bench`.

The target compares our time, with no profiler, to CUPTI's for direct launches. CUPTI lengthens what
it traces, so the "traced" columns also compare the two on the very same launches. "In a row" is
the time for each of many untraced launches on unrestored data, gaps included.

Each kernel is also timed as a graph and as a function. Graphs of fills and copies are timed node by
node.

Needs a GPU, PyTorch (for its CUPTI profiler) and Triton. Run: python benchmarks/timer.py
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cupy as cp
import reference_sweep
import torch
from triton.testing import do_bench

import workbench as wb

HERE = Path(__file__).parent
CALLS, PROFILED, NODES = 5, 200, 48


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


def traced(run: Callable[[], Any], name: str | None = None) -> tuple[Any, list[float]]:
    """Return what `run` gives, and CUPTI's durations for the named kernel, or for all GPU work."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = run()
        wb.get_device().synchronize()
    events = profile.profiler.kineto_results.events()
    on_gpu = (each for each in events if each.device_type() == torch.autograd.DeviceType.CUDA)
    return result, [1e-9 * each.duration_ns() for each in on_gpu if name in (None, each.name())]


def in_a_row(work: wb.Launch | wb.Graph, times: int = PROFILED) -> None:
    for _ in range(times):
        work.launch()


def untraced(cmd: wb.Launch) -> float:
    """Return the time for each launch of a graph of many, by CUDA's events."""
    with wb.capture() as graph:
        in_a_row(cmd)
    start, end = cp.cuda.Event(), cp.cuda.Event()
    # The GPU is still busy with the first replay when the second is queued.
    for event in (start, end):
        graph.launch()
        event.record()
    end.synchronize()
    return 1e-3 * cp.cuda.get_elapsed_time(start, end) / PROFILED


def transfers() -> dict[str, wb.Graph]:
    found = {}
    for size in (4, 1 << 10, 1 << 20, 1 << 26):
        target, source = cp.ones(size, cp.uint8), cp.ones(size, cp.uint8)
        steps = {"fills": partial(wb.fill, target, 0), "copies": partial(wb.copy, target, source)}
        for kind, step in steps.items():
            with wb.capture() as found[f"{NODES} {kind}, {size:,} B"]:
                for _ in range(NODES):
                    step()
    return found


def heading(*columns: str) -> None:
    print(f"\n{'':<26}{''.join(f'{column:>10}' for column in columns)}")


def report(name: str, figures: Iterable[float], targets: dict[str, bool], remark: str = "") -> bool:
    misses = [f"{target} MISSED" for target, met in targets.items() if not met]
    print(f"{name:<26}{''.join(f'{each:10.2f}' for each in figures)}", remark, *misses)
    return not misses


def as_graphs(work: dict[str, wb.Launch]) -> list[bool]:
    heading("launch", "graph", "change", "allowed", "its node")
    met = []
    for name, cmd in work.items():
        with wb.capture() as graph:
            cmd.launch()
        alone, captured = wb.measure(cmd), wb.measure(graph)
        change, allowed = captured.median - alone.median, max(0.3e-6, 0.02 * alone.median)
        verdict = wb.compare(alone, captured).verdict
        times = (alone.median, captured.median, change, allowed, captured.nodes[0])
        targets = {"agreement": abs(change) <= allowed, "tie": verdict == "same"}
        met.append(report(name, (1e6 * each for each in times), targets, verdict))
    return met


def as_functions(work: dict[str, wb.Launch]) -> list[bool]:
    """A function is not given restored data, so neither is the launch. A side stream is traced."""
    heading("launch", "function", "change", "allowed", "cold", "change", "traced", "change")
    met, stream = [], wb.get_device().create_stream()
    for name, cmd in work.items():
        hot, cold = (wb.measure(cmd, cache, restore=False).median for cache in ("hot", "cold"))
        called, emptied = (wb.measure(cmd.launch, cache).median for cache in ("hot", "cold"))
        aside, allowed = (
            wb.measure(partial(cmd.launch, stream=stream)).median,
            max(0.3e-6, 0.02 * hot),
        )
        times = (hot, called, called - hot, allowed, emptied, emptied - cold, aside, aside - hot)
        targets = {"agreement": abs(called - hot) <= allowed, "traced": abs(aside - hot) <= allowed}
        targets["cold"] = abs(emptied - cold) <= max(0.3e-6, 0.02 * cold)
        met.append(report(name, (1e6 * each for each in times), targets))
    return met


def against_cupti(work: dict[str, wb.Launch], rows: dict[str, tuple[float, ...]]) -> list[bool]:
    columns = ("ours", "CUPTI", "error", "allowed", "traced", "error", "in a row", "do_bench")
    heading(*columns, "our wall", "its wall", "ratio")
    met = []
    for name, (ours, wall, theirs, their_wall, bound) in rows.items():
        cmd = work[name]
        truth = statistics.median(traced(partial(in_a_row, cmd), cmd.kernel.name)[1])
        timing, same = traced(partial(wb.measure, cmd), cmd.kernel.name)
        allowed, error = max(0.2e-6, 0.01 * truth), timing.median - statistics.median(same)
        times = (ours, truth, ours - truth, allowed, timing.median, error, bound, theirs)
        figures = [*(1e6 * each for each in times), 1e3 * wall, 1e3 * their_wall, wall / their_wall]
        quick = truth > 100e-6 or wall <= their_wall / 4
        targets = {"accuracy": abs(ours - truth) <= allowed, "wall time": quick}
        met.append(report(name, figures, targets))
    return met


def node_by_node(graphs: dict[str, wb.Graph], timings: dict[str, wb.Timing]) -> list[bool]:
    heading("nodes", "CUPTI", "error", "allowed", "whole")
    met = []
    for name, graph in graphs.items():
        ours = sum(timings[name].nodes)
        truth = sum(traced(partial(in_a_row, graph, CALLS))[1]) / CALLS
        allowed = max(0.3e-6 * NODES, 0.02 * truth)
        times = (ours, truth, ours - truth, allowed, timings[name].median)
        targets = {"accuracy": abs(ours - truth) <= allowed}
        met.append(report(name, (1e6 * each for each in times), targets))
    return met


def main() -> int:
    print(f"{wb.set_device('cuda').description}. Device times are in µs, and wall times in ms.")
    work, graphs, rows = workloads(), transfers(), {}
    for name, cmd in work.items():
        ours = timed(lambda cmd=cmd: wb.measure(cmd).median)
        theirs = timed(lambda cmd=cmd: 1e-3 * do_bench(cmd.launch, return_mode="median"))
        rows[name] = (*ours, *theirs, untraced(cmd))
    timings = {name: wb.measure(graph) for name, graph in graphs.items()}
    # CUPTI goes last, since it slows launches from the moment that it is loaded.
    met = [*as_graphs(work), *as_functions(work), *against_cupti(work, rows)]
    met += node_by_node(graphs, timings)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
