"""Three kernels whose best config depends on the size, each with its space and its sizes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cupy as cp
import triton
import triton.language as tl

import workbench as wb

ROWS = 1024
# A row is held in registers, so a config is wrong for one that does not fit.
SOFTMAX = """
__device__ float across_block(float value, bool largest) {
    __shared__ float parts[32];
    for (int by = 16; by; by /= 2) {
        const float other = __shfl_xor_sync(~0u, value, by);
        value = largest ? fmaxf(value, other) : value + other;
    }
    __syncthreads();
    parts[threadIdx.x / 32] = value;
    __syncthreads();
    value = parts[0];
    for (int w = 1; w < blockDim.x / 32; ++w)
        value = largest ? fmaxf(value, parts[w]) : value + parts[w];
    return value;
}

__global__ void softmax(const float* __restrict__ x, float* __restrict__ out, int n) {
    const long long row = (long long)blockIdx.x * n;
    float own[ITEMS], top = -3e38f, total = 0;
    for (int k = 0, i = threadIdx.x; k < ITEMS; ++k, i += blockDim.x)
        top = fmaxf(top, own[k] = i < n ? x[row + i] : -3e38f);
    top = across_block(top, true);
    for (int k = 0; k < ITEMS; ++k) total += own[k] = __expf(own[k] - top);
    total = 1 / across_block(total, false);
    for (int k = 0, i = threadIdx.x; k < ITEMS; ++k, i += blockDim.x)
        if (i < n) out[row + i] = own[k] * total;
}
"""
SUM = """
__global__ void sum(const int* __restrict__ x, int* total, int n) {
    int own = 0;
    for (int k = 0, i = blockIdx.x * blockDim.x * ITEMS + threadIdx.x; k < ITEMS; ++k)
        own += i + k * blockDim.x < n ? x[i + k * blockDim.x] : 0;
    own = __reduce_add_sync(~0u, own);
    if (threadIdx.x % 32 == 0) atomicAdd(total, own);
}
"""


@triton.jit
def matmul(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, n, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + rows * n + k[None, :], (rows < n) & (k[None, :] < n), 0.0)
        right = tl.load(b + k[:, None] * n + columns, (k[:, None] < n) & (columns < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16), (rows < n) & (columns < n))


@cache
def registered(source: Any) -> wb.Kernel:
    return wb.kernel(source, defines={"ITEMS": 8}) if type(source) is str else wb.kernel(source)


def record_softmax(n: int) -> wb.Launch:
    x = cp.random.standard_normal((ROWS, n), cp.float32)
    return registered(SOFTMAX)[ROWS](x, cp.zeros_like(x), n, num_warps=32, record_cmd=True)


def record_sum(n: int) -> wb.Launch:
    def grid(meta: dict[str, Any]) -> int:
        return -(-n // (32 * meta["num_warps"] * meta["ITEMS"]))

    x, total = cp.random.randint(1, 100, n, cp.int32), cp.zeros(1, cp.int32)
    return registered(SUM)[grid](x, total, n, ITEMS=8, num_warps=4, record_cmd=True)


def record_matmul(n: int) -> wb.Launch:
    def grid(meta: dict[str, Any]) -> tuple[int, int]:
        return triton.cdiv(n, meta["BM"]), triton.cdiv(n, meta["BN"])

    a, b, c = cp.random.standard_normal((3, n, n), cp.float32)
    given = (each.astype(cp.float16) for each in (a, b, c))
    return registered(matmul)[grid](*given, n, BM=64, BN=64, BK=32, record_cmd=True)


class Problem(NamedTuple):
    """`others` are sizes that `wb.tune_over` is not told of."""

    record: Callable[[int], wb.Launch]
    space: wb.Space
    sizes: list[int]
    others: list[int]


PROBLEMS = {
    "softmax": Problem(
        record_softmax,
        wb.Space(ITEMS=[1, 2, 4, 8, 16, 32], num_warps=[1, 2, 4, 8, 16, 32]),
        [64 << power for power in range(8)],
        [96, 320, 768, 1280, 3072, 5120],
    ),
    "sum": Problem(
        record_sum,
        wb.Space(ITEMS=[1, 4, 16, 32, 64, 128], num_warps=[1, 2, 4, 8, 16, 32]),
        [1 << power for power in (12, 14, 16, 18, 20, 21, 22, 23)],
        [10_000, 50_000, 200_000, 700_000, 3_000_000, 6_000_000],
    ),
    "matmul": Problem(
        record_matmul,
        wb.Space(BM=[64, 128], BN=[64, 128, 256], BK=[32, 64], num_warps=[4, 8], num_stages=[3, 4]),
        [256, 384, 512, 768, 1024, 1536, 2048, 3072],
        [320, 640, 896, 1280, 1792, 2560],
    ),
}
