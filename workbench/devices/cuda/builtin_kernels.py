"""Our own small kernels, which run beside the user's and never show up as launches."""

from __future__ import annotations

import ctypes
from typing import Any

import cupy
from cuda.bindings import driver

from workbench.devices.cuda import function
from workbench.devices.cuda.compiling.compiler import compile_builtin
from workbench.devices.cuda.context import Context
from workbench.support.numbers import ceil_div

BLOCK = 256


class BuiltinKernels:
    """The kernels of one .cu file of this package. CuPy's would each take far longer to compile."""

    def __init__(self, context: Context, arch: str, filename: str) -> None:
        self._context, self.handles = context, dict[str, Any]()
        cubin, names = compile_builtin(filename, arch)
        with context.relaxed():
            self._module = function.load_module(context, cubin, filename, None)
            # Loading a kernel later, on its first launch, would wait for the GPU.
            for name in names:
                found = driver.cuModuleGetFunction(self._module, name.encode())
                self.handles[name] = context.check(found, f"load {filename}")
        self.full_grid = 8 * context.attribute("MULTIPROCESSOR_COUNT")

    def launch(self, name: str, grid: int, block: int, *values: int | float) -> None:
        """Queue a kernel on the current stream. The GPU must be current."""
        types = tuple(ctypes.c_double if type(v) is float else ctypes.c_uint64 for v in values)
        shape, stream = (grid, 1, 1, block, 1, 1, 0), cupy.cuda.get_current_stream().ptr
        result = driver.cuLaunchKernel(self.handles[name], *shape, stream, (values, types), 0)
        self._context.check(result, "time or check a launch")

    def stride_over(self, name: str, items: int, *values: int | float) -> None:
        """Queue a kernel that has a grid-stride loop."""
        self.launch(name, min(ceil_div(items, BLOCK) or 1, self.full_grid), BLOCK, *values)
