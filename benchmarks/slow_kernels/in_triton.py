"""The Triton kernels among the cases. A line that is at fault is marked, as in the .cu files."""

import triton
import triton.language as tl


@triton.jit
def gather_column(source, out, n, BLOCK: tl.constexpr, FIXED: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    place = 3 * n + at if FIXED else 16 * at + 3
    values = tl.load(source + place)  # slow
    tl.store(out + at, 2 * values)


@triton.jit
def softplus(source, out, BLOCK: tl.constexpr, FIXED: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at)
    if not FIXED:
        x = x.to(tl.float64)
    y = tl.log(1 + tl.exp(x))  # slow
    tl.store(out + at, y.to(tl.float32))


@triton.jit
def vector_add(a, b, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(a + at) + tl.load(b + at))


@triton.jit
def row_softmax(source, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(source + at)
    powers = tl.exp(x - tl.max(x, 0))
    tl.store(out + at, powers / tl.sum(powers, 0))


@triton.jit
def half_product(a, b, c, N: tl.constexpr):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    columns = tl.program_id(1) * 256 + tl.arange(0, 256)
    total = tl.zeros((128, 256), tl.float32)
    for start in range(0, N, 64):
        inner = start + tl.arange(0, 64)
        left = tl.load(a + rows[:, None] * N + inner[None, :])
        right = tl.load(b + inner[:, None] * N + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(tl.float16))


@triton.jit
def persistent_scale(source, out, n, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, 2 * tl.load(source + at))
