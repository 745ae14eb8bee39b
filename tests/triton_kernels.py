"""Triton kernels that several test files use. Import it only where Triton is there."""

import triton
import triton.language as tl


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n_elements, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n_elements
    total = tl.load(x_ptr + offsets, mask=mask) + tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, total, mask=mask)


def autotuned_add(**options):
    configs = [triton.Config({"BLOCK_SIZE": 64}), triton.Config({"BLOCK_SIZE": 128}, num_warps=2)]
    return triton.autotune(configs, key=["n_elements"], **options)(add)


def by_blocks(meta):
    return (triton.cdiv(meta["n_elements"], meta["BLOCK_SIZE"]),)


@triton.jit
def softmax(out, rows, stride, n_rows, n_cols, BLOCK: tl.constexpr, num_stages: tl.constexpr):
    for row in tl.range(tl.program_id(0), n_rows, tl.num_programs(0), num_stages=num_stages):
        columns = tl.arange(0, BLOCK)
        values = tl.load(rows + row * stride + columns, columns < n_cols, other=-float("inf"))
        top = tl.exp(values - tl.max(values, axis=0))
        tl.store(out + row * stride + columns, top / tl.sum(top, axis=0), columns < n_cols)


@triton.jit
def leaky(x):
    return tl.where(x >= 0, x, 0.01 * x)


@triton.heuristics({"EVEN": lambda meta: meta["K"] % meta["BK"] == 0})
@triton.jit
def matmul(
    a, b, c, M, N, K, am, ak, bk, bn, cm, cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, EVEN: tl.constexpr,
    ACTIVATION: tl.constexpr = None,
):  # fmt: skip
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        inner = step * BK + tl.arange(0, BK)
        left = a + (rows % M)[:, None] * am + inner[None, :] * ak
        right = b + inner[:, None] * bk + (columns % N)[None, :] * bn
        if EVEN:
            total += tl.dot(tl.load(left), tl.load(right))
        else:
            total += tl.dot(
                tl.load(left, inner[None, :] < K, 0.0), tl.load(right, inner[:, None] < K, 0.0)
            )
    if ACTIVATION is not None:
        total = ACTIVATION(total)
    inside = (rows < M)[:, None] & (columns < N)[None, :]
    tl.store(c + rows[:, None] * cm + columns[None, :] * cn, total, inside)


def by_tiles(meta):
    return triton.cdiv(meta["M"], meta["BM"]), triton.cdiv(meta["N"], meta["BN"])


@triton.jit
def total(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + offsets, offsets < n, 0.0)))


@triton.jit
def square_product(a, b, c, N: tl.constexpr):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, N, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * N + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * N + columns[None, :]), total)
    tl.store(c + rows[:, None] * N + columns[None, :], total - tl.max(total))
