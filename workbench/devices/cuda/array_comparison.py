"""Compares and sums memory on a GPU, so that no output has to travel to the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from workbench.devices.array_comparison import ArrayComparison, Mismatch
from workbench.devices.cuda.builtin_kernels import BuiltinKernels
from workbench.devices.cuda.context import Context
from workbench.model.launch.buffer import Buffer


class Checker:
    def __init__(self, context: Context, arch: str) -> None:
        self._context, self._tools = context, BuiltinKernels(context, arch, "array_comparison.cu")

    def compare(self, comparisons: Sequence[ArrayComparison]) -> list[Mismatch]:
        with self._context.current():
            results: Any = cupy.zeros((len(comparisons), 2), np.uint64)
            for row, (got, right, stride, lane, allowed) in enumerate(comparisons):
                count = got.nbytes // stride
                self._tools.stride_over(
                    "compare",
                    count * lane.length,
                    *(got.address + lane.offset, right.address + lane.offset, count, stride),
                    *(lane.length, int(lane.kind), lane.size, float(lane.rtol), float(lane.atol)),
                    allowed.address if allowed else 0,
                    results.data.ptr + 16 * row,
                )
            rows = results.get().tolist()
        return [Mismatch(wrong, 2**64 - 1 - first if wrong else 0) for wrong, first in rows]

    def checksum(self, buffers: Sequence[Buffer]) -> int:
        with self._context.current():
            total: Any = cupy.zeros(1, np.uint64)
            for buffer in buffers:
                words = buffer.nbytes // 8
                self._tools.stride_over("checksum", words, buffer.address, words, total.data.ptr)
            return int(total.get()[0])
