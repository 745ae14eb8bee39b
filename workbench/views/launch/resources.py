"""A launch's occupancy and waves, on this GPU or on any architecture."""

from __future__ import annotations

from math import prod

from workbench.errors import ArgumentValueError, CompileError, DeviceError
from workbench.model.launch.occupancy import (
    ARCHITECTURES,
    MODELLED_MULTIPROCESSORS,
    Occupancy,
    occupancy,
)
from workbench.runtime.launch.launch import Launch
from workbench.support.text import shortened
from workbench.views.charts.bounds import waves
from workbench.views.charts.chart import Chart

NOT_COMPILED = "This launch is from a file, and has not been compiled."


def fixed_code_text(launch: Launch) -> str:
    """Say what a kernel is and where it runs, if it cannot be compiled again."""
    kernel = launch.state.definition
    if kernel.runs_on is None:
        return ""
    which = "" if kernel.declaration == kernel.name else f": {shortened(kernel.declaration, 600)}"
    return f"Machine code for {kernel.runs_on} GPUs{which}"


def default_arch(launch: Launch) -> str:
    arch = launch.state.definition.runs_on or launch.device.arch
    return arch if arch in ARCHITECTURES else list(ARCHITECTURES)[-1]


def occupancy_on(launch: Launch, arch: str | None = None) -> tuple[Occupancy, str]:
    """Return the launch's occupancy on an architecture, and where its register count is from."""
    state, device, arch = launch.state, launch.device, arch or default_arch(launch)
    function = state.build.function
    registers, static, origin = function.registers, function.static_shared_mem, ""
    dynamic = launch.shared_mem
    if arch == state.definition.runs_on:
        origin = ""
    elif state.build.pending:
        origin = NOT_COMPILED
    elif device.emulated or arch != device.arch:
        try:
            built = state.definition.assembly(device, arch, state.settled, launch.adjoint)
        except (CompileError, DeviceError) as error:
            kept = "unknown" if registers is None else f"those of {device.arch}"
            origin = f"Registers are {kept}. {error}"
        else:
            registers, static = built.registers, built.static_shared_mem
            dynamic = dynamic if built.shared_mem is None else built.shared_mem
            origin = f"Registers are from compiling for {arch}."
    return occupancy(arch, prod(launch.bounds.block), registers, static + dynamic), origin


def multiprocessors_of(launch: Launch) -> int:
    return launch.device.limits.multiprocessors or MODELLED_MULTIPROCESSORS


def waves_of(
    launch: Launch, multiprocessors: int | None = None, now: Occupancy | None = None
) -> Chart:
    now = now or occupancy_on(launch)[0]
    if not (now.blocks_per_sm and launch.bounds.blocks):
        raise ArgumentValueError(f"There are no waves: no block runs on an SM of {now.arch}.")
    multiprocessors = multiprocessors or multiprocessors_of(launch)
    chart = waves(launch.bounds.blocks, multiprocessors, now.blocks_per_sm)
    if now.registers is None:
        chart.title += ", at best"
        chart.caption += " The registers are unknown, so it may hold fewer."
    if prod(launch.bounds.cluster) > 1:
        chart.caption += " Clusters can leave more slots empty."
    return chart
