"""Lets memory outside the arena be checked as arrays are, through copies of it in the arena."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.devices.array_comparison import ArrayComparison
from workbench.devices.interfaces.timer import Restore
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory.snapshot import Snapshot
from workbench.tuning.verify.guarded_buffers import GuardedBuffers
from workbench.tuning.verify.plan import Plan


class Mirrors:
    """For one loaded config: its `variables`, and the regions that are used where they lie.

    A macro can change a variable's length, and then its start is compared. If it changes the
    initial value, the config keeps its own, and that is compared only once the kernel changes it.
    `restores` puts back the variables that a launch can write.
    """

    def __init__(
        self,
        arena: GuardedBuffers,
        plan: Plan,
        variables: Mapping[str, Buffer],
        unmoved: Mapping[int, Buffer],
    ) -> None:
        self._device = arena.device
        self._initial = Snapshot(
            self._device, (b._replace(readonly=False) for b in variables.values())
        )
        saved = {each.live.address: each.saved for each in self._initial.restores}
        written = {each.address for each in variables.values() if not each.readonly}
        self.restores = [each for each in self._initial.restores if each.live.address in written]
        self._unmoved = [Restore(own, arena.saved[n]) for n, own in unmoved.items()]
        # Each is the memory that the kernel uses, and its copy in the arena.
        self._inputs = [(own, arena.regions[n]) for n, own in unmoved.items()]
        self._outputs = self._inputs.copy()
        self._outputs_if_changed: list[tuple[tuple[Buffer, Buffer], ArrayComparison]] = []
        for operand in plan.operands.values():
            if not (operand.variable and (own := variables.get(operand.variable))):
                continue
            copy, original = (operand.place.within(each) for each in (arena.regions, arena.saved))
            size = min(own.nbytes, copy.nbytes)
            pair, initial = (own.part(0, size), copy.part(0, size)), saved[own.address]
            if self._differ(ArrayComparison.exact(initial.part(0, size), original.part(0, size))):
                self._outputs_if_changed.append((pair, ArrayComparison.exact(own, initial)))
                continue
            self._inputs.append(pair)
            if operand.writable:
                self._outputs.append(pair)
        mirrored = {(own.address, own.nbytes) for own, _ in self._outputs}
        self.has_own_variables = any(
            (b.address, b.nbytes) not in mirrored for b, _ in self.restores
        )

    def _differ(self, comparison: ArrayComparison) -> bool:
        return bool(self._device.memory.compare([comparison])[0].wrong)

    def reset(self) -> None:
        self._initial.restore()
        for own, saved in self._unmoved:
            self._device.memory.copy(own, saved)

    def from_arena(self) -> None:
        for own, copy in self._inputs:
            self._device.memory.copy(own, copy)

    def to_arena(self) -> None:
        changed = [pair for pair, since in self._outputs_if_changed if self._differ(since)]
        for own, copy in (*self._outputs, *changed):
            self._device.memory.copy(copy, own)
