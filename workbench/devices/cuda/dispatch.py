"""Turns a call into a function that launches it with as little Python as possible."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, cast

import cupy
from cuda.bindings import driver

from workbench.devices.base import Call
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.function import CudaFunction, function_attribute
from workbench.errors import InvalidLaunchError
from workbench.model.bounds import NO_CLUSTER, Dim3

_PORTABLE_CLUSTER_SIZE = 8
_DriverError = cupy.cuda.driver.CUDADriverError


class Dispatch:
    """A call in the driver's form. The driver reads the packet afresh at each launch."""

    def __init__(self, context: Context, call: Call) -> None:
        self.context, self.call = context, call
        self.function = cast(CudaFunction, call.function)
        self._packet = (ctypes.c_char * len(call.packet)).from_buffer(call.packet)
        base, layout = ctypes.addressof(self._packet), call.function.signature.layout
        self._pointers = (ctypes.c_size_t * len(layout))(*[base + p.offset for p in layout])
        self.parameters = ctypes.addressof(self._pointers)
        # A graph needs a node even for an empty grid. It gets one cluster, and is disabled.
        self.grid = call.bounds.grid if call.bounds.blocks else call.bounds.cluster
        fixed = call.function.cluster is not None or call.bounds.cluster == NO_CLUSTER
        self.cluster: Dim3 | None = None if fixed else call.bounds.cluster
        self._opt_in()

    def launcher(self, stream: Any) -> Callable[[], None]:
        """Return the hot path. It holds this object, and so the packet, arrays and module."""
        context, label, index = self.context, str(self.call), self.context.index
        current_stream = cupy.cuda.get_current_stream
        last: tuple[Any, Callable[[], None]] = (None, self._on(0))

        def run() -> None:
            nonlocal last
            target = stream or current_stream(index)
            prepared_for, launch = last
            if target is not prepared_for:
                launch = self._on(target.ptr)
                last = target, launch
            try:
                launch()
            except _DriverError:
                # The thread may have another GPU current, or none. A real error comes again.
                self.issue(target)
            context.last_launch = label

        return run

    def issue(self, stream: Any) -> None:
        try:
            with self.context.current():
                self._on(stream.ptr)()
        except _DriverError as error:
            raise self.context.error(error.status, f"launch {self.call}") from None

    def node_parameters(self) -> Any:
        params = driver.CUDA_KERNEL_NODE_PARAMS()
        params.func, params.kernelParams = self.function.handle, self.parameters
        return self._with_shape(params)

    def _on(self, stream: int) -> Callable[[], None]:
        # CuPy's thin wrapper of cuLaunchKernel costs half of what ctypes or cuda-bindings add.
        if self.cluster is None:
            shape = (*self.grid, *self.call.bounds.block, self.call.shared_mem)
            handle = int(self.function.handle)
            return partial(
                cupy.cuda.driver.launchKernel, handle, *shape, stream, self.parameters, 0
            )
        config, function, parameters = self._config(stream), self.function.handle, self.parameters

        def launch_clusters() -> None:
            if status := driver.cuLaunchKernelEx(config, function, parameters, 0)[0]:
                raise _DriverError(int(status))

        return launch_clusters

    def _with_shape(self, struct: Any) -> Any:
        struct.gridDimX, struct.gridDimY, struct.gridDimZ = self.grid
        struct.blockDimX, struct.blockDimY, struct.blockDimZ = self.call.bounds.block
        struct.sharedMemBytes = self.call.shared_mem
        return struct

    def _config(self, stream: int) -> Any:
        attribute = driver.CUlaunchAttribute()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        size = attribute.value.clusterDim
        size.x, size.y, size.z = self.call.bounds.cluster
        config = self._with_shape(driver.CUlaunchConfig())
        config.hStream, config.attrs, config.numAttrs = driver.CUstream(stream), [attribute], 1
        return config

    def _opt_in(self) -> None:
        """Ask for the large shared memory or cluster that the driver allows only on request."""
        if self.call.shared_mem > self.function.dynamic_shared_allowed:
            self._set("MAX_DYNAMIC_SHARED_SIZE_BYTES", self.call.shared_mem)
            self.function.dynamic_shared_allowed = self.call.shared_mem
        size = prod(self.call.bounds.cluster)
        if size > _PORTABLE_CLUSTER_SIZE:
            self._set("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
            with self.context.relaxed():
                fit = driver.cuOccupancyMaxActiveClusters(self.function.handle, self._config(0))
            if fit[0] or not fit[1]:
                raise InvalidLaunchError(
                    f"This GPU has no room for a cluster of {size} blocks of {self.call}. "
                    f"Use {_PORTABLE_CLUSTER_SIZE} or fewer."
                )

    def _set(self, name: str, value: int) -> None:
        with self.context.relaxed():
            result = driver.cuFuncSetAttribute(
                self.function.handle, function_attribute(name), value
            )
        self.context.check(result, f"prepare {self.call}")
