"""Whether a sweep's winner and its ties can be trusted.

The true times come not from our timer, but from CUDA events around direct launches, in many
shuffled rounds.
Needs a GPU. Run: python benchmarks/verdicts.py [REPEATS RUNS]
"""

from __future__ import annotations

import copy
import random
import statistics
import sys
import time

import cupy as cp
from reference_sweep import VALUES, empty_caches, matrices, recorded

import workbench as wb

CHAIN = """
__global__ void chain(const float* x, float* y) {
    static_assert(COPY >= 0, "each copy is compiled and loaded on its own");
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
#pragma unroll 10
    for (int step = 0; step < STEPS; ++step) value = value * 0.5f + 1.0f;
    y[i] = value;
}
"""
ITEMS, STEPS = 1 << 20, 3000


def true_times(cmd: wb.Launch, configs: list[wb.Config], rounds: int) -> dict[wb.Config, float]:
    launches = {config: copy.copy(cmd) for config in configs}
    for config, launch in launches.items():
        launch.set_config(config)
    times: dict[wb.Config, list[float]] = {config: [] for config in configs}
    shuffler, began, ended = random.Random(1), cp.cuda.Event(), cp.cuda.Event()
    for _ in range(rounds):
        for config in shuffler.sample(configs, len(configs)):
            # The first launch keeps the GPU busy while the rest is queued.
            launches[config].launch()
            began.record()
            launches[config].launch()
            ended.record()
            ended.synchronize()
            times[config].append(1e-3 * cp.cuda.get_elapsed_time(began, ended))
    return {config: statistics.median(samples) for config, samples in times.items()}


def winners(repeats: int) -> bool:
    *arrays, right = matrices()
    space, found = wb.Space(**VALUES), []
    for repeat in range(repeats):
        with empty_caches():
            cmd = recorded(*arrays)
            found.append(wb.tune(cmd, space, expected={"C": right}, progress=False).best.config)
            if repeat == repeats - 1:
                rough = true_times(cmd, list(space), rounds=3)
                fastest = {*sorted(rough, key=rough.__getitem__)[:20], *found}
                truth = true_times(cmd, list(fastest), rounds=200)
    best, second = sorted(truth.values())[:2]
    excess = [truth[config] / best - 1 for config in found]
    print(
        f"The long measurement's best takes {1e3 * best:.4f} ms, and the next {1e3 * second:.4f}."
    )
    print(f"Each winner is slower than that by: {', '.join(f'{each:.2%}' for each in excess)}")
    return max(excess) <= 0.01


def ties(runs: int) -> bool:
    identical = [wb.Config({"COPY": n, "STEPS": STEPS}) for n in range(8)]
    slower = wb.Config({"COPY": 8, "STEPS": STEPS * 103 // 100})
    arrays = [cp.ones(ITEMS, cp.float32), cp.zeros(ITEMS, cp.float32)]
    kernel = wb.kernel(CHAIN, defines=identical[0].kwargs)
    cmd = wb.launch(kernel, ITEMS, arrays, config=identical[0], record_cmd=True)
    truth = true_times(cmd, [*identical, slower], rounds=200)
    usual = statistics.median(truth[config] for config in identical)
    print(f"Eight take {1e6 * usual:.1f} µs, and the ninth {truth[slower] / usual - 1:.2%} more.")
    good = 0
    for run in range(runs):
        # Every other run starts on a GPU that has been idle.
        time.sleep(run % 2)
        sweep = wb.tune(cmd, random.Random(run).sample([*identical, slower], 9), progress=False)
        good += {trial.config for trial in sweep.ties} == set(identical)
    print(f"The ties were exactly the eight identical configs in {good} runs of {runs}.")
    return good >= 0.95 * runs


def main() -> int:
    print(wb.set_device("cuda").description)
    repeats, runs = map(int, sys.argv[1:] or (10, 20))
    return 0 if all([winners(repeats), ties(runs)]) else 1


if __name__ == "__main__":
    sys.exit(main())
