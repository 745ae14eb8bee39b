"""Lifts a launch that one of our languages knows, so that it keeps its source and its names."""

from __future__ import annotations

from dataclasses import replace

from workbench.errors import LiftError
from workbench.lifting.lifted_launch import LiftedLaunch
from workbench.lifting.memory_copies import region_of
from workbench.lifting.recording import Recorded
from workbench.lifting.verification import put
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.relocation import PortableLaunch
from workbench.runtime.memory.snapshot import arrays_of, handles_of, memory_of
from workbench.runtime.work import as_work


def from_source(recorded: Recorded, original: LaunchState) -> LiftedLaunch:
    """Its pointers are known, so it is safe to verify in this process."""
    arrays_of(original, "wb.lift cannot copy")
    if handles_of(original):
        raise LiftError("One of its arguments is the id of an object, which cannot be copied.")
    portable, spans = PortableLaunch.of(Launch(original), original.definition)
    regions = recorded.memory.regions(spans.buffers)
    put(recorded.device, [each.copy for each in regions], [each.before for each in regions])
    copies = [
        region_of(regions, each).moved(each) if each.nbytes else each for each in spans.buffers
    ]
    # The copies are from after any hook had run.
    config = original.config.replace(pre_hook=None)
    moved = portable.launch_on(
        recorded.device,
        copies,
        original.build,
        config,
        original.request,
        original.derived,
        as_given=True,
    )
    for label, _ in memory_of(as_work(moved), "wb.lift").reached:
        raise LiftError(f"Argument '{label}' holds addresses, which lead to the program's memory.")
    return LiftedLaunch.verified(replace(moved.state, lasting=original.lasting), regions)
