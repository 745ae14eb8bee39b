"""Mirrors memory that cannot be moved into the guarded buffers, to check it like the rest."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.devices.interfaces.timer import Restore
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory.snapshot import Snapshot
from workbench.tuning.verify.guarded_buffers import GuardedBuffers, differ
from workbench.tuning.verify.plan import Plan


class Mirrors:
    """Copies between one config's own memory and its mirror in the guarded buffers, around a run.

    That memory is its `variables`, and the `unmoved` regions that stored pointers lead to.

    A macro can change a variable's length, and then the part that both have is mirrored. If it
    changes the initial value, the config keeps its own, which is copied out only once the kernel
    has changed it. `restores` puts back the variables that a launch can write.
    """

    def __init__(
        self,
        buffers: GuardedBuffers,
        plan: Plan,
        variables: Mapping[str, Buffer],
        unmoved: Mapping[int, Buffer],
    ) -> None:
        self._device = buffers.device
        self._initial = Snapshot(
            self._device, (b._replace(readonly=False) for b in variables.values())
        )
        saved = {each.live.address: each.saved for each in self._initial.restores}
        written = {each.address for each in variables.values() if not each.readonly}
        self.restores = [each for each in self._initial.restores if each.live.address in written]
        self._unmoved = [Restore(own, buffers.saved[n]) for n, own in unmoved.items()]
        # Each is a pair: the memory that the kernel uses, and its mirror.
        self._inputs = [(own, buffers.regions[n]) for n, own in unmoved.items()]
        self._outputs = self._inputs.copy()
        self._outputs_if_changed: list[tuple[tuple[Buffer, Buffer], Restore]] = []
        for operand in plan.operands.values():
            if not (operand.variable and (own := variables.get(operand.variable))):
                continue
            copy, original = (
                operand.place.within(each) for each in (buffers.regions, buffers.saved)
            )
            size = min(own.nbytes, copy.nbytes)
            pair, initial = (own.part(0, size), copy.part(0, size)), saved[own.address]
            if differ(self._device, initial.part(0, size), original.part(0, size)):
                self._outputs_if_changed.append((pair, Restore(own, initial)))
                continue
            self._inputs.append(pair)
            if operand.writable:
                self._outputs.append(pair)
        mirrored = {(own.address, own.nbytes) for own, _ in self._outputs}
        self.has_own_variables = any(
            (b.address, b.nbytes) not in mirrored for b, _ in self.restores
        )

    def reset(self) -> None:
        """Put the config's own memory back as it was when the config was loaded."""
        self._initial.restore()
        for own, saved in self._unmoved:
            self._device.memory.copy(own, saved)

    def from_buffers(self) -> None:
        """Copy the inputs from the mirrors, before a run."""
        for own, copy in self._inputs:
            self._device.memory.copy(own, copy)

    def to_buffers(self) -> None:
        """Copy the outputs to the mirrors, after a run."""
        changed = [pair for pair, both in self._outputs_if_changed if differ(self._device, *both)]
        for own, copy in (*self._outputs, *changed):
            self._device.memory.copy(copy, own)
