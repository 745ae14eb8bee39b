"""Kernels and helpers that several test files use."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).parent / "samples"

SAXPY = """
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""

ADJOINT = (
    SAXPY
    + """
__global__ void saxpy_back(float a, const float* x, float* y, int n,
                           float adj_a, float* adj_x, const float* adj_y, int adj_n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) adj_x[i] += a * adj_y[i] + adj_a;
}
"""
)

SHAPE = """
#include <cooperative_groups.h>
__global__ void shape(int* out) {
    if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z) return;
    out[0] = gridDim.x;
    out[1] = blockDim.x;
#if __CUDA_ARCH__ >= 900
    out[2] = cooperative_groups::this_cluster().num_blocks();
#else
    out[2] = 1;
#endif
}
"""

cpu_only = [pytest.mark.cpu, pytest.mark.parametrize("device", ["cpu"], indirect=True)]
gpu_only = [pytest.mark.gpu, pytest.mark.parametrize("device", ["cuda"], indirect=True)]


def marked(marks):
    """Put `cpu_only` or `gpu_only` on one test."""
    return lambda test: functools.reduce(lambda done, mark: mark(done), marks, test)


def listed(array):
    return wb.to_numpy(array).tolist()


def factor(cmd):
    """How many times x has been added to y, which must be the same for every item."""
    x, y = wb.to_numpy(cmd.args["x"]), wb.to_numpy(cmd.args["y"])
    np.testing.assert_array_equal(y, y[1] * x)
    return y[1]


def needs_clusters(device):
    if device.limits.max_cluster_size == 1:
        pytest.skip("this GPU has no clusters")


def _python(code, arguments, environment):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {
        "args": [sys.executable, "-c", code, *map(str, arguments)],
        "env": {**os.environ, "PYTHONPATH": path, "PYTHONUTF8": "1", **environment},
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "encoding": "utf-8",
    }


def run_python(code, *arguments, **environment):
    """Run code in a new process, and return it once it has ended."""
    return subprocess.run(**_python(code, arguments, environment), timeout=120)


def start_python(code, *arguments):
    """Start code in a new process, and return it while it runs."""
    return subprocess.Popen(**_python(code, arguments, {}))


def recorded_profile(name):
    """Return one that benchmarks/profiles.py saved on an H200."""
    import workbench as wb

    return wb.load(SAMPLES / "profiles" / f"{name}.wbp.gz")
