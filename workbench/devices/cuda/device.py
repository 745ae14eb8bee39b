"""Opens an NVIDIA GPU."""

from __future__ import annotations

import cupy
from cuda.bindings import driver

from workbench.devices.cuda.compiling.compiler import CudaCompiler
from workbench.devices.cuda.context import Context
from workbench.devices.cuda.executor import CudaExecutor
from workbench.devices.cuda.lifting.lifter import CudaLifter
from workbench.devices.cuda.memory import CudaMemory
from workbench.devices.cuda.notebook_output import watch_cells
from workbench.devices.cuda.profiling.profiler import CudaProfiler
from workbench.devices.cuda.timing.timer import CudaTimer
from workbench.devices.cuda.tracing.tracer import CudaTracer
from workbench.devices.interfaces.device import Device
from workbench.model.launch.limits import Limits


def open_gpu(index: int) -> Device:
    context = Context(index)
    name = context.check(driver.cuDeviceGetName(256, context.device), "query the GPU")
    major, minor = (context.attribute("COMPUTE_CAPABILITY_" + n) for n in ("MAJOR", "MINOR"))
    arch = f"sm_{major}{minor}"
    limits = Limits(
        max_shared_mem=context.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        max_cluster_size=16 if context.attribute("CLUSTER_LAUNCH") else 1,
        multiprocessors=context.attribute("MULTIPROCESSOR_COUNT"),
    )
    watch_cells(context)
    return Device(
        name=f"cuda:{index}",
        description=name.partition(b"\0")[0].decode(),
        arch=arch,
        xp=cupy,
        limits=limits,
        emulated=False,
        compiler=CudaCompiler(arch),
        memory=CudaMemory(context, arch),
        executor=CudaExecutor(context),
        timer=CudaTimer(context, arch),
        profiler=CudaProfiler(context),
        tracer=CudaTracer(context),
        lifter=CudaLifter(context),
    )
