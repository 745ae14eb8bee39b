"""A Triton kernel for the tests of spread sweeps."""

import triton
import triton.language as tl


@triton.jit
def double(x, y, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(y + at, 2 * tl.load(x + at))
