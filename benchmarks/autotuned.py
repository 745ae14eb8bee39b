"""Host cost of an autotuned launch whose key is known, beside Triton's.

Both get the same tensors, three configs, one key and a function for the grid.
Needs a GPU, PyTorch and Triton. Run: python benchmarks/autotuned.py
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import cupy as cp
import torch
import triton
import triton_saxpy
from comparing import Work, interleaved, report

import workbench as wb

ITEMS, BATCH, WARPS = 1024, 400, (2, 4, 8)


CONFIGS = [triton.Config({"BLOCK": 32 * n}, num_warps=n) for n in WARPS]
theirs = triton.autotune(CONFIGS, key=["n"])(triton_saxpy.saxpy)


def grid(meta: dict[str, Any]) -> tuple[int]:
    return (-(-meta["n"] // (32 * meta["num_warps"])),)


def their_grid(meta: dict[str, Any]) -> tuple[int]:
    return (-(-meta["n"] // meta["BLOCK"]),)


def batch(kernel: Any, blocks: Any, x: Any, y: Any) -> Work:
    def run() -> None:
        for _ in range(BATCH):
            kernel[blocks](2.0, x, y, ITEMS)

    return run


def main() -> int:
    print(wb.set_device("cuda").description)
    saxpy = wb.kernel(Path(__file__).with_name("saxpy.cu"))
    ours = wb.autotune(wb.Space(num_warps=WARPS), key=["n"])(saxpy)
    tensors = [torch.ones(ITEMS, device="cuda") for _ in range(2)]
    totals = interleaved(
        100,
        triton=batch(theirs, their_grid, *tensors),
        tensors=batch(ours, grid, *tensors),
        arrays=batch(ours, grid, *(cp.ones(ITEMS, cp.float32) for _ in range(2))),
    )
    each = {name: total / BATCH for name, total in totals.items()}
    met = [
        report(f"wb.autotune, {what}", each[name], "triton.autotune", each["triton"], 1 / 2)
        for name, what in (("tensors", "PyTorch tensors"), ("arrays", "CuPy arrays"))
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
