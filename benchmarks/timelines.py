"""wb.timeline beside torch.profiler, on a stock training step.

Needs a GPU, PyTorch and a C++ compiler. Run: python benchmarks/timelines.py
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from comparing import report
from torch.profiler import ProfilerActivity
from training_step import training_step

import workbench as wb

ROUNDS, PLAIN_STEPS = 25, 3
# Each makes a recording, and turns that into its table of kernels: their number and their seconds.
Tool = tuple[Callable[[], AbstractContextManager[Any]], Callable[[Any], tuple[int, float]]]


def our_table(timeline: wb.Timeline) -> tuple[int, float]:
    kernels = timeline.kernels
    return int(kernels.calls.sum()), float(kernels.total.sum())


def their_table(profile: Any) -> tuple[int, float]:
    on_gpu = (each for each in profile.key_averages() if each.device_type.name == "CUDA")
    kernels = [e for e in on_gpu if not (e.is_user_annotation or e.key.startswith("Mem"))]
    return sum(e.count for e in kernels), 1e-6 * sum(e.device_time_total for e in kernels)


def theirs(ops: bool) -> Tool:
    activities = [ProfilerActivity.CUDA, *[ProfilerActivity.CPU] * ops]
    return lambda: torch.profiler.profile(activities=activities, record_shapes=ops), their_table


TOOLS: dict[str, Tool] = {
    "ours": (lambda: wb.timeline(lines=False, ops=False), our_table),
    "ours, ops": (lambda: wb.timeline(lines=False), our_table),
    "ours, lines": (lambda: wb.timeline(ops=False), our_table),
    "ours, both": (wb.timeline, our_table),
    "theirs": theirs(ops=False),
    "theirs, ops": theirs(ops=True),
}


def measure(name: str) -> dict[str, float]:
    """Recorded steps take turns with plain ones, so that drift cancels."""
    step, (recording, table), rows = training_step(), TOOLS[name], []

    def timed(context: AbstractContextManager[Any]) -> tuple[Any, float, float]:
        with context as recorded:
            began = time.perf_counter()
            step()
            ended = time.perf_counter()
        return recorded, ended - began, ended

    untouched = statistics.median(timed(nullcontext())[1] for _ in range(ROUNDS))
    for _ in range(ROUNDS + 1):
        plain = [timed(nullcontext())[1] for _ in range(PLAIN_STEPS)][-1]
        recorded, seconds, ended = timed(recording())
        rows.append((plain, seconds - plain, *table(recorded), time.perf_counter() - ended))
    medians = map(statistics.median, zip(*rows[1:], strict=True))
    names = "plain", "added", "kernels", "total", "table"
    return dict(zip(names, medians, strict=True)) | {"untouched": untouched}


def main() -> bool:
    """Each tool has a process of its own, since either leaves CUPTI changed."""
    found = {}
    for name in TOOLS:
        output = subprocess.check_output([sys.executable, __file__, name], text=True)
        found[name] = figures = json.loads(output.splitlines()[-1])
        steps = (f"{key} {1e3 * figures[key]:.2f}" for key in ("untouched", "plain", "added"))
        print(f"{name:<14}{figures['kernels']:.0f} kernels. Step in ms: {', '.join(steps)}")
    ours, peer = found["ours, both"], found["theirs, ops"]
    met = [ours["kernels"] == peer["kernels"], abs(ours["total"] / peer["total"] - 1) <= 0.01]
    report("The kernels' total", ours["total"], "torch.profiler", peer["total"], None, "ms")
    for name, other, target in (
        ("ours", "theirs", 2 / 3),
        ("ours, ops", "theirs, ops", 2 / 3),
        ("ours, lines", "theirs", None),
        ("ours, both", "theirs, ops", None),
    ):
        pair = found[name]["added"], other, found[other]["added"]
        met.append(report(f"Added by {name}", *pair, target, "ms"))
    for name, other in (("ours", "theirs"), ("ours, both", "theirs, ops")):
        pair = found[name]["table"], other, found[other]["table"]
        met.append(report(f"To the table, {name}", *pair, 0.1, "ms"))
    return all(met)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        sys.exit(not main())
