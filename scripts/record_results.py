"""Records the course's results that are not made by a notebook's own cell. Needs an idle GPU.

    python scripts/record_results.py [PART ...]

The parts are this file's `PARTS`. `profiles` needs hardware counters, and `training` PyTorch.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import workbench as wb
from workbench.teaching.measurements import RECORD

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "notebooks"))

from course import launch_costs, matmul, on_a_gpu, training
from course.recordings import FOLDER


def _keep(result: object, name: str) -> None:
    wb.save(result, FOLDER / name)
    print(f"{name}: {result}"[:300])


def times() -> None:
    for function in matmul.time_by_step, matmul.time_on_tensor_cores, launch_costs.time_per_launch:
        print(on_a_gpu(function))


def profiles() -> None:
    # The recordings `coalesced`, `registers`, `prefetch` and `warp_tiles` have no stall samples by
    # line, so the lessons use only their counters.
    launches = {step: matmul.record(step, 2048) for step in matmul.STEPS}
    for name, cmd in {**launches, "warp_tiles": matmul.record_warp_tiles(4096)}.items():
        profile = wb.profile(cmd, experiments=False)
        if not profile.measured:
            raise SystemExit(profile.why_not_measured)
        _keep(profile, f"{name}.wbp.gz")


def dispatch() -> None:
    sizes = {"n": [512, 1024, 2048, 4096]}
    found = wb.tune_over(
        lambda n: matmul.record("prefetch", n), matmul.SPACE, over=sizes, progress=False
    )
    _keep(found, "dispatch.wbd.gz")


def training_step() -> None:
    print(on_a_gpu(training.time_by_remedy))
    step = training.training_step(16, as_graph=True)
    wb.timeline(step, lines=False, ops=False)
    _keep(wb.timeline(step, lines=False, ops=False), "step_as_graph.wbt.gz")


def sweep() -> None:
    example = wb.library["hgemm_mma"]
    _keep(wb.tune(example.record(), example.space, progress=False), "hgemm_mma_sweep.jsonl.gz")


PARTS = {
    "times": times,
    "profiles": profiles,
    "dispatch": dispatch,
    "training": training_step,
    "sweep": sweep,
}

if __name__ == "__main__":
    if wb.get_device().emulated:
        raise SystemExit("This needs a GPU.")
    if unknown := set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(f"There is no part {unknown.pop()!r}. There are: {', '.join(PARTS)}.")
    os.environ[RECORD] = "1"
    for part in sys.argv[1:] or PARTS:
        began = time.perf_counter()
        PARTS[part]()
        print(f"{part}: {time.perf_counter() - began:.0f} s")
