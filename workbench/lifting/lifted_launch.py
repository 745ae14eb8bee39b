"""What `wb.lift` returns."""

from __future__ import annotations

from functools import partial

from workbench.lifting import verification
from workbench.lifting.memory_copies import Region
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.work import as_work


class LiftedLaunch(Launch):
    """A launch on memory of its own, whose replay gave the original's output.

    If it is `deterministic`, three replays did so bit for bit. Otherwise they differ from each
    other, as sums by atomic additions do, and from the original by no more than that.
    """

    __slots__ = ("deterministic",)

    deterministic: bool

    @classmethod
    def verified(cls, state: LaunchState, regions: list[Region]) -> LiftedLaunch:
        """Its arrays lie in the regions' copies. Raises `LiftError` if it gives other output."""
        lifted, device = cls(state), state.device
        if uses := state.uses:
            uses.before_run()
        copies, variables = [each.copy for each in regions], state.call.function.state
        replay = partial(verification.replay, device, as_work(lifted).runner())
        start = [device.memory.download(each) for each in variables]
        before, after = [each.before for each in regions], [each.after for each in regions]
        try:
            lifted.deterministic = verification.is_deterministic(
                lambda given: replay([*copies, *variables], [*given, *start])[: len(copies)],
                before,
                after,
            )
        finally:
            verification.put(device, [*copies, *variables], [*before, *start])
        return lifted
