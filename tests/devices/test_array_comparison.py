"""A GPU's comparison of outputs agrees with NumPy's. The CPU device runs the GPU's kernel too."""

import numpy as np
import pytest
from sources import ROOT, listed

import workbench as wb
from workbench.devices.array_comparison import ArrayComparison, wrong_values
from workbench.devices.arrays import describe
from workbench.model.launch.types import bfloat16_dtype
from workbench.tuning.verify.tolerance_rules import Tolerances

RECORD = np.dtype([("tag", "u1"), ("pair", "f4", 2), ("id", "i8")])
COUNT = 500


def pair(dtype, rng):
    """Return the bytes of right values, and of others with low, high and special bits changed."""
    right = rng.integers(0, 256, (COUNT, dtype.itemsize), np.uint8)
    right[:20] = rng.choice([0, 0xFF], (20, 1))
    if dtype.kind in "fc":
        right.view(dtype)[20:26, 0] = [np.inf, -np.inf, np.nan] * 2
    got = right.copy()
    for row in rng.choice(COUNT, COUNT // 2, replace=False):
        got[row, rng.integers(dtype.itemsize)] ^= 1 << rng.integers(8)
    got[20:23] = right[21:24]
    return got.reshape(-1), right.reshape(-1)


@pytest.mark.parametrize("tolerances", [(None, None), (0.01, 2.0), (0.0, 0.0), "own"])
def test_the_kernel_finds_what_numpy_finds(device, xp, tolerances):
    kernel = wb.kernel(ROOT / "workbench/devices/cuda/array_comparison.cu", "compare")
    rng = np.random.default_rng(0)
    for dtype in map(
        np.dtype, ["?", "i1", "u2", "i8", "f2", bfloat16_dtype(), "f4", "f8", "c8", "c16", RECORD]
    ):
        got, right = pair(dtype, rng)
        stride, arrays = dtype.itemsize, [xp.asarray(got), xp.asarray(right)]
        own = tolerances == "own"
        for lane in Tolerances(*() if own else tolerances).lanes(dtype, integers_too=True):
            allowed = None
            if own and lane.is_float:
                allowed = 10 ** rng.uniform(-30, 30, COUNT * lane.length).astype(lane.error_dtype)
                allowed = allowed.view(np.uint8)
            marks = wrong_values(got, right, stride, lane, allowed)
            assert 0 < marks.sum() < marks.size
            expected = (marks.sum(), marks.argmax())
            errors = None if allowed is None else xp.asarray(allowed)
            buffers = [describe(array, "An array") for array in (*arrays, errors)]
            comparison = ArrayComparison(*buffers[:2], stride, lane, buffers[2])
            assert device.memory.compare([comparison]) == [expected]

            result = xp.zeros(2, np.uint64)
            sizes = (COUNT, stride, lane.length, int(lane.kind), lane.size, lane.rtol, lane.atol)
            starts = (array[lane.offset :] for array in arrays)
            kernel[2](*starts, *sizes, errors, result, block_dim=64)
            wrong, first = listed(result)
            assert (wrong, 2**64 - 1 - first) == expected, (dtype, lane)
