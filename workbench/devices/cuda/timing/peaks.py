"""The most that this GPU was seen to do: memory traffic, and arithmetic without tensor cores."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from cuda.bindings import driver

from workbench.devices.cuda import allocations
from workbench.devices.cuda.builtin_kernels import BLOCK, BuiltinKernels
from workbench.devices.cuda.context import Context

_COPY_BYTES = 1 << 30
_FLOPS_A_ROUND = 512
# Long enough that starting and draining the grid hardly count.
_SPAN = 1e-3

Timer = Callable[[Callable[[], None]], tuple[float, float]]


class Peaks:
    def __init__(self, context: Context, arch: str, timer: Timer) -> None:
        self._context, self._timer = context, timer
        self._tools = BuiltinKernels(context, arch, "timing/peaks.cu")

    def _fastest(self, name: str, grid: int, *values: int) -> float:
        run = partial(self._tools.launch, name, grid, BLOCK, *values)
        return min(self._timer(run)[0] for _ in range(4))

    def bandwidth(self) -> float | None:
        """Return None if too little memory is free for a copy that the cache cannot hold."""
        with self._context.current():
            free, _ = self._context.check(driver.cuMemGetInfo(), "query the GPU")
            blocks = min(_COPY_BYTES, free // 4) // (16 * BLOCK)
            size = blocks * 16 * BLOCK
            if size < 2 * self._context.attribute("L2_CACHE_SIZE"):
                return None
            both = allocations.allocate(self._context, 2 * size)
            return 2 * size / self._fastest("copy", blocks, both.ptr, both.ptr + size)

    def flops(self, precision: str) -> float:
        grid, rounds = 2 * self._tools.full_grid, 1
        out = allocations.allocate(self._context, 8)
        while (seconds := self._fastest(precision, grid, out.ptr, rounds)) < _SPAN:
            rounds *= 4
        return _FLOPS_A_ROUND * rounds * grid * BLOCK / seconds
