"""What a profile can say of a kernel before anything has run."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.profiler import LaunchedKernel
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.occupancy import ARCHITECTURES, MODELLED_MULTIPROCESSORS, occupancy
from workbench.model.results import metrics
from workbench.model.results.profile import Profile
from workbench.model.results.sweep import config_label
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.state import LaunchState
from workbench.support.text import extents


def blank_profile(device: Device, kernel_name: str) -> Profile:
    multiprocessors = device.limits.multiprocessors or MODELLED_MULTIPROCESSORS
    return Profile(
        kernel_name=kernel_name,
        device_name=device.description,
        arch=device.arch,
        measured=False,
        metrics={metrics.MULTIPROCESSORS: multiprocessors},
    )


def described(device: Device, step: LaunchState | ForeignKernel | LaunchedKernel) -> Profile:
    """Return a profile that has only the source and the launch's shape."""
    if isinstance(step, LaunchedKernel):
        profile = blank_profile(device, readable_names(step.symbol)[0])
        bounds = Bounds(step.grid, step.grid, step.block)
        return with_shape(profile, bounds, step.registers, step.static_shared_mem, step.shared_mem)
    if isinstance(step, ForeignKernel):
        raw, profile = step.launch, blank_profile(device, step.name)
        used = raw.function.registers, raw.function.static_shared_mem, raw.shared_mem
        return with_shape(profile, raw.bounds, *used)
    call, function = step.call, step.call.function
    profile = replace(
        blank_profile(device, call.name),
        source=step.definition.source,
        lexer=step.definition.lexer,
        settings=config_label(step.config, []) if step.config.settings() else "",
    )
    return with_shape(
        profile, call.bounds, function.registers, function.static_shared_mem, call.shared_mem
    )


def with_shape(
    profile: Profile, bounds: Bounds, registers: int | None, static: int, dynamic: int
) -> Profile:
    threads = prod(bounds.block)
    facts: dict[str, float] = {
        **profile.metrics,
        metrics.GRID: bounds.blocks,
        metrics.BLOCK: threads,
        metrics.STATIC_SHARED: static,
        metrics.DYNAMIC_SHARED: dynamic,
    }
    if registers is not None:
        facts[metrics.REGISTERS] = registers
        if profile.arch in ARCHITECTURES:
            resident = occupancy(profile.arch, threads, registers, static + dynamic).blocks_per_sm
            facts[metrics.WAVES] = bounds.blocks / max(resident, 1) / facts[metrics.MULTIPROCESSORS]
    shape = f"grid {extents(bounds.grid)}, block {extents(bounds.block)}"
    return replace(
        profile, metrics=facts, settings=", ".join(filter(None, [shape, profile.settings]))
    )
