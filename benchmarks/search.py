"""How near the budgeted search gets to the optimum, beside random search and Kernel Tuner's.

Needs no GPU. Run: python benchmarks/search.py FOLDER, where FOLDER has the kt_*.json.gz caches.
It defaults to $WORKBENCH_SHARED/sweeps. Kernel Tuner's rows appear if it is installed.
"""

from __future__ import annotations

import argparse
import contextlib
import gzip
import importlib.util
import io
import json
import math
import os
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from workbench.formats.loading import load
from workbench.model.results.sweep import Sweep
from workbench.tuning.search.budgeted_search import BudgetedSearch
from workbench.tuning.search.simulate import simulate
from workbench.tuning.search.space import Space

TARGETS = {50: 0.87, 100: 0.96, 200: 0.99}
STRATEGIES = "genetic_algorithm,pso,simulated_annealing,greedy_ils,diff_evo,bayes_opt"
# Ten times the trials may cost this many times as much, which leaves room for noise.
LINEAR = 13

Cost = Callable[[Mapping[str, Any]], float]
# Takes a budget and a seed, and gives the times of the trials, with NaN for a failure.
Strategy = Callable[[int, int], list[float]]


def speed_fractions(strategy: Strategy, optimum: float, seeds: range) -> list[float]:
    """Return the mean fraction of the optimum's speed at each budget. Each is a run of its own."""

    def fraction(budget: int, seed: int) -> float:
        times = strategy(budget, seed)[:budget]
        return optimum / min((each for each in times if each > 0), default=math.inf)

    return [statistics.fmean(fraction(budget, seed) for seed in seeds) for budget in TARGETS]


def show(name: str, values: Any, note: str = "") -> None:
    print(
        f"  {name:<36}{''.join(f'{value:8.1%}' for value in values)}  {note}".rstrip(), flush=True
    )


def heading(title: str) -> None:
    print(f"\n{title:<38}{''.join(f'{budget:8}' for budget in TARGETS)}")


def simulated(sweep: Sweep, budget: int, seed: int) -> list[float]:
    return [trial.time for trial in simulate(sweep, budget, seed).trials]


def random_in_sweep(sweep: Sweep, budget: int, seed: int) -> list[float]:
    return [trial.time for trial in random.Random(seed).sample(sweep.trials, budget)]


class KernelTuner:
    """Runs its strategies, with their default options, in its simulation mode."""

    def __init__(self, path: Path, folder: Path) -> None:
        self._cache = json.loads(gzip.decompress(path.read_bytes()))
        self._names = self._cache["tune_params_keys"]
        # It reads the file again for each run, so the copy has only what a strategy looks at.
        kept = (*self._names, "time")
        rows = self._cache["cache"] = {
            key: {name: row[name] for name in kept} for key, row in self._cache["cache"].items()
        }
        self._valid = {tuple(row[name] for name in self._names) for row in rows.values()}
        self._copy = folder / path.stem
        self._copy.write_text(json.dumps(self._cache))

    def run(self, strategy: str, budget: int, seed: int) -> list[float]:
        import kernel_tuner

        names, valid, cache = self._names, self._valid, self._cache

        def recorded(*values: Any) -> bool:
            return (tuple(map(values[0].get, names)) if len(values) == 1 else values) in valid

        random.seed(seed)
        np.random.seed(seed)
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            results, _ = kernel_tuner.tune_kernel(
                cache["kernel_name"],
                f"__global__ void {cache['kernel_name']}() {{}}",
                cache["problem_size"],
                [],
                cache["tune_params"],
                restrictions=recorded,
                strategy=strategy,
                strategy_options={"max_fevals": budget},
                cache=str(self._copy),
                simulation_mode=True,
                quiet=True,
            )
        # As with its own budget, a repeat or a config outside the space is not a trial.
        times = {tuple(row[name] for name in names): row.get("time") for row in results}
        tried = (each for row, each in times.items() if row in valid)
        return [each / 1000 if isinstance(each, float) else math.nan for each in tried]


def recorded_sweeps(
    paths: list[Path], seeds: range, strategies: list[str], peer_seeds: range
) -> bool:
    table: dict[str, list[list[float]]] = {}
    for path in paths:
        sweep = load(path)
        heading(path.name)
        compared = {
            "Workbench": (partial(simulated, sweep), seeds),
            "Random": (partial(random_in_sweep, sweep), seeds),
        }
        with tempfile.TemporaryDirectory() as folder:
            peer = KernelTuner(path, Path(folder))
            for strategy in strategies:
                compared[f"Kernel Tuner {strategy}"] = partial(peer.run, strategy), peer_seeds
            for name, (search, its_seeds) in compared.items():
                table.setdefault(name, []).append(
                    speed_fractions(search, sweep.best.time, its_seeds)
                )
                show(name, table[name][-1])
    heading(f"Mean of {len(paths)} sweeps")
    means = {name: np.mean(rows, axis=0) for name, rows in table.items()}
    for name, mean in means.items():
        show(name, mean, f"{len(compared[name][1])} seeds")
    met = bool((means["Workbench"] >= list(TARGETS.values())).all())
    show("Target", TARGETS.values(), "met" if met else "MISSED")
    return met


def searched(space: Space, cost: Cost, budget: int, seed: int) -> list[float]:
    tried = BudgetedSearch(space, budget, seed).run(lambda config: cost(config.kwargs))
    return [cost(config.kwargs) for config in tried]


def random_in_space(space: Space, cost: Cost, budget: int, seed: int) -> list[float]:
    rng, times = random.Random(seed), {}
    while len(times) < budget:
        row = {name: rng.choice(values) for name, values in space.choices.items()}
        if space.accepts(row):
            times[tuple(row.values())] = cost(row)
    return list(times.values())


def tiled(p: Mapping[str, Any]) -> float:
    """A rough model of a matrix product: reuse, waves, spills and a limit on shared memory."""
    tile, threads = p["BM"] * p["BN"], 32 * p["WARPS"]
    shared = 2 * (p["BM"] + p["BN"]) * p["BK"] * p["STAGES"]
    if shared > 100_000 or tile / threads > 256:
        return math.nan
    blocks = math.ceil(3000 / p["BM"]) * math.ceil(3000 / p["BN"])
    traffic = (
        {"rows": 1.2, "columns": 1.5, "swizzled": 1}[p["ORDER"]] * 60 * (1 / p["BM"] + 1 / p["BN"])
    )
    stalls = 1 + 8 / (p["WARPS"] * p["STAGES"] * min(100_000 // shared, 4)) + 6 / p["BK"]
    spills = 1 + max(0, tile / threads - (96 if p["UNROLL"] else 128)) / 100
    work = max(traffic, stalls - 0.1 * p["UNROLL"]) + threads / tile
    return math.ceil(blocks / 108) * tile * work * spills


def rugged(p: Mapping[str, Any]) -> float:
    """Each value, and each pair of neighbouring ones, has an effect of its own. No order helps."""
    pairs = zip(p.items(), list(p.items())[1:], strict=False)
    effect = sum(random.Random(repr(item)).gauss(0, 0.2) for item in p.items())
    effect += sum(random.Random(repr(pair)).gauss(0, 0.1) for pair in pairs)
    return math.nan if random.Random(repr(sorted(p.items()))).random() < 0.2 else math.exp(effect)


def bowl(p: Mapping[str, Any]) -> float:
    """Its minimum is 1. Settings are coupled, matter less and less, and fail in one corner."""
    gaps = [value - (7 * place + 2) % 10 for place, value in enumerate(p.values())]
    if gaps[0] + gaps[2] > 4:
        return math.nan
    terms = (abs(gap + gaps[place - 1] / 2) * 0.7**place for place, gap in enumerate(gaps))
    return 1 + sum(terms) / 5


HUGE = Space(
    **dict.fromkeys("ABCDEFGHIJKL", range(10)),
    where=lambda p: p["A"] < p["B"] and (p["C"] + p["D"]) % 3 == 0,
)


def synthetic_spaces() -> Iterator[tuple[str, Space, Cost, float]]:
    tiles = [16, 32, 48, 64, 96, 128, 192, 256]
    product = Space(
        BM=tiles,
        BN=tiles,
        BK=[16, 32, 64, 128],
        WARPS=[1, 2, 4, 8, 16],
        STAGES=range(1, 6),
        ORDER=["rows", "columns", "swizzled"],
        UNROLL=[False, True],
    )
    letters = Space(**{name: list("uvwxyz") for name in "ABC"}, D=range(6), E=range(8))
    for title, space, cost in (("Tiled product", product, tiled), ("Rugged", letters, rugged)):
        times = [cost(row) for row in space.rows()]
        yield f"{title}, {len(times):,} configs", space, cost, float(np.nanmin(times))
    yield "Bowl, 10^12 combinations and a where", HUGE, bowl, 1.0


def other_spaces(folder: Path, seeds: range) -> None:
    for path in sorted(folder.glob("kt_*.json")):
        sweep = load(path)
        heading(path.name)
        show("Workbench", speed_fractions(partial(simulated, sweep), sweep.best.time, seeds))
        show("Random", speed_fractions(partial(random_in_sweep, sweep), sweep.best.time, seeds))
    for title, space, cost, optimum in synthetic_spaces():
        heading(title)
        show("Workbench", speed_fractions(partial(searched, space, cost), optimum, seeds))
        show("Random", speed_fractions(partial(random_in_space, space, cost), optimum, seeds))


def from_another_gpu(paths: list[Path], seeds: range) -> bool:
    """Search each convolution sweep for 20 trials, from each other GPU's sweep, and from none."""
    sweeps = {
        path.name.split("_")[-1].split(".")[0]: load(path) for path in paths if "conv" in path.name
    }

    def found(sweep: Sweep, prior: list[Sweep]) -> float:
        bests = (simulate(sweep, 20, seed, prior=prior).best for seed in seeds)
        return statistics.fmean(sweep.best.time / each.time if each else 0 for each in bests)

    print(
        f"\nAfter 20 trials, from each other of {', '.join(sweeps)}, then from all three and none"
    )
    every = []
    for name, sweep in sweeps.items():
        others = [each for each in sweeps.values() if each is not sweep]
        every += (own := [found(sweep, [each]) for each in others])
        show(name, [*own, found(sweep, others), found(sweep, [])])
    show("Mean, from one", [mean := statistics.fmean(every)], "met" if mean >= 0.95 else "MISSED")
    return mean >= 0.95


def scaling() -> bool:
    met = True
    listed = Space(**dict.fromkeys("ABCDE", range(8)))
    for title, space in (("32,768 configs", listed), ("10^12 combinations and a where", HUGE)):
        print(f"\nThe search's own cost, on {title}")
        costs = []
        for budget in (1_000, 10_000):
            began = time.process_time()
            searched(space, bowl, budget, 0)
            seconds = time.process_time() - began
            tracemalloc.start()
            searched(space, bowl, budget, 0)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append((seconds, peak))
            each = f"{seconds / budget * 1000:.2f} ms each"
            print(f"  {budget:6,} trials: {seconds:6.2f} s, {each}, peak {peak / 2**20:.1f} MiB")
        growth = np.divide(costs[1], costs[0])
        linear = bool(growth.max() <= LINEAR)
        print(
            f"  Time × {growth[0]:.1f}, memory × {growth[1]:.1f}: {'met' if linear else 'MISSED'}"
        )
        met &= linear
    return met


def main() -> int:
    parts = ["sweeps", "prior", "others", "scaling"]
    shared = os.environ.get("WORKBENCH_SHARED")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=shared and Path(shared, "sweeps"))
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--strategies", default=STRATEGIES, help="Kernel Tuner's, or '' for none")
    parser.add_argument(
        "--peer-seeds", type=int, help="fewer seeds for Kernel Tuner, which is slow"
    )
    options = parser.parse_args()
    paths = sorted(options.folder.glob("kt_*.json.gz")) if options.folder else []
    if not paths:
        parser.error("give a folder that has kt_*.json.gz files, or set WORKBENCH_SHARED")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    strategies = list(filter(None, options.strategies.split(",")))
    if strategies and not importlib.util.find_spec("kernel_tuner"):
        print("Kernel Tuner is not installed, so its strategies are left out.")
        strategies = []
    print("The best speed found, as a fraction of the optimum's, by the number of trials.")
    met = True
    if "sweeps" in options.parts:
        met &= recorded_sweeps(paths, seeds, strategies, seeds[: options.peer_seeds])
    if "prior" in options.parts:
        met &= from_another_gpu(paths, seeds)
    if "others" in options.parts:
        other_spaces(options.folder, seeds)
    if "scaling" in options.parts:
        met &= scaling()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
