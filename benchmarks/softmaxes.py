"""The wall time of `wb.bench` beside Triton's `perf_report`, for three softmaxes at 20 sizes.

Each has run once at every size before, and `wb.bench` once at one, so that nothing is compiled
while either is timed. `perf_report` draws no plot here, and checks no answer.

Needs a GPU, PyTorch and Triton. Run: python benchmarks/softmaxes.py [FILE to save the result in]
"""

from __future__ import annotations

import sys
import time
from itertools import pairwise
from typing import Any

import torch
import triton
import triton.language as tl
from comparing import report

import workbench as wb

ROWS, SIZES = 4096, [640 * step for step in range(1, 21)]


@triton.jit
def row_softmax(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * n + columns
    values = tl.load(x + places, columns < n, -float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + places, powers / tl.sum(powers, 0), columns < n)


def fused(x: Any) -> Any:
    out, block = torch.empty_like(x), triton.next_power_of_2(x.shape[1])
    row_softmax[(len(x),)](x, out, x.shape[1], BLOCK=block, num_warps=8)
    return out


def in_steps(x: Any) -> Any:
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


SOFTMAXES = {"triton": fused, "torch": lambda x: torch.softmax(x, -1), "in steps": in_steps}


def inputs(n: int) -> tuple[Any]:
    return (torch.randn(ROWS, n, device="cuda"),)


def ours(sizes: list[int]) -> wb.Benchmark:
    return wb.bench(
        SOFTMAXES,
        inputs,
        {"n": sizes},
        reference="torch",
        bytes=lambda n: 8 * ROWS * n,
        progress=False,
    )


def theirs() -> Any:
    def one(n: int, name: str) -> float:
        (x,) = inputs(n)
        return float(triton.testing.do_bench(lambda: SOFTMAXES[name](x)))

    names = list(SOFTMAXES)
    described = triton.testing.Benchmark(["n"], SIZES, "name", names, names, "", {}, ylabel="ms")
    return triton.testing.perf_report(described)(one).run(return_df=True)


def main() -> int:
    for n in SIZES:
        for softmax in SOFTMAXES.values():
            softmax(*inputs(n))
    times = [time.perf_counter()]
    for step in (lambda: ours(SIZES[:1]), lambda: ours(SIZES), theirs):
        result = step()
        times.append(time.perf_counter())
        if isinstance(result, wb.Benchmark):
            benchmark = result
    first, mine, peer = (b - a for a, b in pairwise(times))
    assert not benchmark.failures, benchmark
    ratios = 1e3 * benchmark.to_frame().time.to_numpy() / result.iloc[:, 1:].to_numpy().ravel()
    print(f"{benchmark.verdict}\nThe first call of a process, at one size, took {first:.2f} s.")
    print(f"Our times are {ratios.min():.2f} to {ratios.max():.2f} of do_bench's.")
    for path in sys.argv[1:]:
        wb.save(benchmark, path)
    return 0 if report("wb.bench", mine, "perf_report", peer, 1 / 3, "s") else 1


if __name__ == "__main__":
    sys.exit(main())
