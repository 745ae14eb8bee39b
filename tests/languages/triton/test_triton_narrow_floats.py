"""Triton's narrow floats, beyond the casts and products that `tests/parity` has."""

import numpy as np
import pytest
from sources import needs_clusters

import workbench as wb

pytestmark = pytest.mark.triton
triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def scaled(a, scales, b, c):
    rows = tl.arange(0, 32)[:, None]
    at = rows * 32 + tl.arange(0, 32)[None, :]
    right = tl.load(b + at).to(tl.bfloat16)
    total = tl.dot_scaled(tl.load(a + at), tl.load(scales + rows), "e5m2", right, None, "bf16")
    tl.store(c + at, total)


def test_a_subnormal_float8_times_a_bfloat16_beyond_float16(device, xp):
    from triton.runtime.interpreter import InterpreterBuilder

    if device.emulated and not hasattr(InterpreterBuilder, "create_dot_scaled"):
        pytest.skip("this version's interpreter has no dot_scaled")
    # The float8 with the bits 1 is 2**-16, and the scale with the bits 128 is 2.
    a, scales = xp.ones((32, 32), "u1"), xp.full(32, 128, "u1")
    b, c = xp.full((32, 32), 2.0**20, "f4"), xp.zeros((32, 32), "f4")
    wb.kernel(scaled)[1,](a, scales, b, c)
    assert np.all(wb.to_numpy(c) == 32 * 2.0**5)


@triton.jit
def padded(x, out):
    typed = x.to(tl.pointer_type(tl.bfloat16))
    rows = tl.make_tensor_descriptor(typed, [1, 8], [8, 1], [2, 8], padding_option="nan")
    at = tl.arange(0, 2)[:, None] * 8 + tl.arange(0, 8)[None, :]
    tl.store(out + at, rows.load([0, 0]).to(tl.float32))


def test_a_descriptor_pads_bfloat16_with_nan(device, xp):
    needs_clusters(device)
    out = xp.zeros((2, 8), "f4")
    wb.kernel(padded)[1,](xp.full(8, 0x3F80, "u2"), out)
    np.testing.assert_array_equal(wb.to_numpy(out), [[1] * 8, [np.nan] * 8])
