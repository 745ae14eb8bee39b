"""A launch's occupancy, with the registers that a GPU's compiler gives its kernel."""

from __future__ import annotations

from math import prod

from workbench.errors import CompileError, DeviceError
from workbench.model.launch.occupancy import ARCHITECTURES, Occupancy, occupancy
from workbench.runtime.launch.state import LaunchState

NOT_COMPILED = "This launch is from a file, and has not been compiled."


def modelled_arch(state: LaunchState) -> str | None:
    """Return the architecture that it runs on, unless `wb.occupancy` lacks that."""
    arch = state.definition.runs_on or state.device.arch
    return arch if arch in ARCHITECTURES else None


def occupancy_as_built(state: LaunchState, arch: str) -> Occupancy:
    """Compile nothing. Where the device's code has no registers, this is an upper bound."""
    function, geometry = state.build.function, state.geometry
    shared = function.static_shared_mem + geometry.shared_mem
    return occupancy(arch, prod(geometry.bounds.block), function.registers, shared)


def occupancy_on(state: LaunchState, arch: str) -> tuple[Occupancy, str]:
    """Return the occupancy on an architecture, and where its register count is from."""
    device, definition = state.device, state.definition
    if arch == definition.runs_on:
        return occupancy_as_built(state, arch), ""
    if state.build.pending:
        return occupancy_as_built(state, arch), NOT_COMPILED
    if arch == device.arch and not device.emulated:
        return occupancy_as_built(state, arch), ""
    try:
        built = definition.assembly(device, arch, state.settled, state.adjoint)
    except (CompileError, DeviceError) as error:
        kept = "unknown" if state.build.function.registers is None else f"those of {device.arch}"
        return occupancy_as_built(state, arch), f"Registers are {kept}. {error}"
    dynamic = state.geometry.shared_mem if built.shared_mem is None else built.shared_mem
    threads, shared = prod(state.geometry.bounds.block), built.static_shared_mem + dynamic
    origin = f"Registers are from compiling for {arch}."
    return occupancy(arch, threads, built.registers, shared), origin
