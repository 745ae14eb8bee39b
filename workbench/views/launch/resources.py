"""A launch's occupancy and waves, on this GPU or on any architecture."""

from __future__ import annotations

from math import prod

from workbench.errors import ArgumentValueError
from workbench.model.launch.occupancy import ARCHITECTURES, MODELLED_MULTIPROCESSORS, Occupancy
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.occupancy import modelled_arch, occupancy_on
from workbench.support.text import shortened
from workbench.views.charts.bounds import waves
from workbench.views.charts.chart import Chart


def fixed_code_text(launch: Launch) -> str:
    """Say what a kernel is and where it runs, if it cannot be compiled again."""
    kernel = launch.state.definition
    if kernel.runs_on is None:
        return ""
    which = "" if kernel.declaration == kernel.name else f": {shortened(kernel.declaration, 600)}"
    return f"Machine code for {kernel.runs_on} GPUs{which}"


def shown_occupancy(launch: Launch, arch: str | None = None) -> tuple[Occupancy, str]:
    """As `occupancy_on`, for its own GPU by default, or else for the newest that is modelled."""
    state = launch.state
    return occupancy_on(state, arch or modelled_arch(state) or list(ARCHITECTURES)[-1])


def multiprocessors_of(launch: Launch) -> int:
    return launch.device.limits.multiprocessors or MODELLED_MULTIPROCESSORS


def waves_of(
    launch: Launch, multiprocessors: int | None = None, now: Occupancy | None = None
) -> Chart:
    now = now or shown_occupancy(launch)[0]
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
