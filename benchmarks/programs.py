"""From an edit of a vector addition to its output on the CPU device, beside nvcc's build of it.

Needs nvcc, but no GPU. Run: python benchmarks/programs.py
"""

from __future__ import annotations

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from comparing import report

import workbench as wb
from workbench.programs.cuda.nvcc import require_nvcc

ROUNDS = 7
PROGRAM = r"""
#include <HEADER>
__global__ void add(const float* a, const float* b, float* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i] + EDIT;
}
int main() {
    int n = 1 << 20, bytes = n * sizeof(float);
    float *host = (float*)malloc(bytes), *a, *b, *c;
    for (int i = 0; i < n; ++i) host[i] = 1;
    cudaMalloc(&a, bytes), cudaMalloc(&b, bytes), cudaMalloc(&c, bytes);
    cudaMemcpy(a, host, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(b, host, bytes, cudaMemcpyHostToDevice);
    add<<<n / 256, 256>>>(a, b, c, n);
    cudaMemcpy(host, c, bytes, cudaMemcpyDeviceToHost);
    PRINT;
}
"""
PRINTS = {"stdio.h": 'printf("%g", host[n - 1])', "iostream": "std::cout << host[n - 1]"}

edits = itertools.count()


def in_this_process(path: Path) -> str:
    return wb.run(path, device="cpu").stdout


def from_a_terminal(path: Path) -> str:
    command = [sys.executable, "-m", "workbench", "run", "--device", "cpu", str(path)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def nvcc(path: Path) -> None:
    subprocess.run([require_nvcc(), "-arch=sm_90", path, "-o", path.with_suffix("")], check=True)


def seconds(contender: Callable[[Path], str | None], header: str, path: Path) -> float:
    """Each call changes the kernel, so that no cache has it."""
    edit = next(edits)
    source = PROGRAM.replace("HEADER", header).replace("PRINT", PRINTS[header])
    path.write_text(source.replace("EDIT", str(edit)))
    began = time.perf_counter()
    printed = contender(path)
    elapsed = time.perf_counter() - began
    assert printed in (None, str(2 + edit)), printed
    return elapsed


def main() -> int:
    met = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WORKBENCH_CACHE_DIR"], path = folder, Path(folder, "add.cu")
        for header in PRINTS:
            print(f"The first run with <{header}>: {seconds(in_this_process, header, path):.1f} s")
            contenders = in_this_process, from_a_terminal, nvcc
            rounds = [[seconds(each, header, path) for each in contenders] for _ in range(ROUNDS)]
            *ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            for name, taken in zip(("wb.run", "workbench run"), ours, strict=True):
                met.append(report(f"{name}, <{header}>", taken, "nvcc's build", theirs, 1, "s"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
