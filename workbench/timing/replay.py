"""What a Replay button does: real runs from a captured graph, timed, and what they changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from workbench.devices import capture_rules
from workbench.devices.array_comparison import ArrayComparison, Kind, Lane
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.timer import Restore
from workbench.errors import ArgumentValueError, DeviceError, KernelFaultError
from workbench.model.launch.buffer import Buffer
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import Snapshot, memory_of
from workbench.runtime.work import Work, as_work
from workbench.support import interrupts
from workbench.timing import sampling

MAX_RUNS = 100_000
_MOST_DIRECT_RUNS, _DIRECT_SECONDS = 15, 0.02
# The timer holds the stream while it is filled, and a stream queues only about 1,000 launches.
_STEPS_AT_ONCE = 256
_SHOWN_VALUES = 4

Key = tuple[int, int]


class Run(NamedTuple):
    """Seconds on the device, and on the host to queue the work."""

    device: float
    host: float


class Change(NamedTuple):
    """`before` and `after` are a few elements from `first`, the first that changed."""

    name: str
    buffer: Buffer
    changed: int
    total: int
    first: int
    before: np.ndarray[Any, Any]
    after: np.ndarray[Any, Any]


@dataclass
class Replay:
    """`changes` is None where the arrays could not be compared. `notes` say what was left out."""

    restored: bool
    graph: list[Run] = field(default_factory=list)
    direct: list[Run] = field(default_factory=list)
    changes: list[Change] | None = None
    notes: list[str] = field(default_factory=list)


class Replayer:
    """Remembers, for each array that its replays changed, what it held before the first.

    An array that something else has changed since then starts afresh, so that restoring never
    undoes the user's own writes.
    """

    def __init__(self) -> None:
        self._origins: dict[Key, Restore] = {}
        self._left: dict[Key, Restore] = {}

    @capture_rules.outside_captures("Replay")
    def replay(self, work: Work, runs: int, restore: bool, direct: bool) -> Replay:
        """Launch the work's graph `runs` times, or until interrupted."""
        work.require_steps()
        work.compile()
        device, result = work.device, Replay(restore)
        with ExitStack() as stack:
            hook, launch = sampling.steps(as_work(stack.enter_context(work.as_graph())))
            stack.enter_context(device.executor.use_stream(None))
            device.synchronize()
            before = self._snapshot(work, result)
            origins = [self._origins[k] for k in _keys(before) if restore and k in self._origins]

            def reset() -> None:
                for live, saved in (*(before.restores if before else ()), *origins):
                    device.memory.copy(live, saved)

            begun = 0
            try:
                if direct and before:
                    _time_direct_runs(work, launch, reset, result)
                for _ in range(runs):
                    interrupts.check()
                    if restore:
                        reset()
                    begun += 1
                    hook()
                    result.graph.append(Run(*device.timer.once(launch)))
            except KeyboardInterrupt:
                result.notes.append(f"Stopped after {len(result.graph):,} of {runs:,} runs.")
                if begun > len(result.graph):
                    result.notes.append("The next was cut short, and has done part of its writes.")
            finally:
                if before:
                    device.synchronize()
                    result.changes = self._note_changes(work, before)
        return result

    def _snapshot(self, work: Work, result: Replay) -> Snapshot | None:
        device = work.device
        try:
            before = Snapshot(device, memory_of(work, "Replay").buffers)
        except KernelFaultError:
            raise
        except (ArgumentValueError, DeviceError) as error:
            if result.restored:
                raise
            result.notes.append(f"Outputs and direct launches are not compared. {error}")
            return None
        keys = list(self._left)
        found = device.memory.compare([ArrayComparison.exact(*self._left[key]) for key in keys])
        for key, mismatch in zip(keys, found, strict=True):
            if mismatch.wrong:
                del self._origins[key], self._left[key]
        return before

    def _note_changes(self, work: Work, before: Snapshot) -> list[Change]:
        device, names, changes = work.device, _names(work), []
        for key, pair in zip(_keys(before), before.restores, strict=True):
            if change := _change(device, names.get(key, "other memory"), *pair):
                changes.append(change)
                if key not in self._origins:
                    self._left[key] = Snapshot(device, [pair.live]).restores[0]
                    self._origins[key] = pair
        for live, saved in self._left.values():
            device.memory.copy(saved, live)
        device.synchronize()
        return changes


def _keys(snapshot: Snapshot | None) -> list[Key]:
    return [(live.address, live.nbytes) for live, _ in snapshot.restores] if snapshot else []


def _names(work: Work) -> dict[Key, str]:
    """Name each array after a parameter that may write it, if there is one."""
    names = {}
    for launch in work.launches():
        for buffer in launch.build.function.state:
            names[buffer.address, buffer.nbytes] = "a __device__ variable"
    references = [each for launch in work.launches() for each in launch.call.references]
    for label, _, _, array, _ in sorted(references, key=lambda reference: reference.writable):
        if array:
            names[array.address, array.nbytes] = label
    return names


def _change(device: Device, name: str, live: Buffer, saved: Buffer) -> Change | None:
    size = live.dtype.itemsize
    word = gcd(8, size)
    lane = Lane(0, size // word, Kind.BITS, word)
    changed, first = device.memory.compare([ArrayComparison(live, saved, size, lane)])[0]
    if not changed:
        return None
    first, length = first // lane.length, live.nbytes // size
    shown = min(_SHOWN_VALUES, length - first)
    before, after = (
        device.memory.peek(each._replace(dtype=live.dtype), first, 1, shown)
        for each in (saved, live)
    )
    return Change(
        name, live._replace(owner=None), changed, length * lane.length, first, before, after
    )


def _time_direct_runs(
    work: Work, launch: Callable[[], None], reset: Callable[[], None], result: Replay
) -> None:
    """Time direct launches and warm the graph up, and leave the arrays as they were."""
    if reason := _why_no_direct_runs(work):
        result.notes.append(f"Direct launches are not timed: {reason}.")
        return
    device, once = work.device, work.device.timer.once
    steps: list[Any] = [
        as_work(Launch(step)).runner() if isinstance(step, LaunchState) else step.run
        for step in work.steps()
    ]
    parts = [steps[at : at + _STEPS_AT_ONCE] for at in range(0, len(steps), _STEPS_AT_ONCE)]
    runs: list[Run] = []
    try:
        while len(runs) <= _MOST_DIRECT_RUNS and sum(map(max, runs)) < _DIRECT_SECONDS:
            reset()
            times = [once(partial(_in_turn, part)) for part in parts]
            runs.append(Run(sum(each[0] for each in times), sum(each[1] for each in times)))
        if len(runs) > 1 and not device.emulated:
            # A graph's first launch also uploads it.
            reset()
            once(launch)
    finally:
        device.synchronize()
        reset()
    # The first run pays for touching memory.
    result.direct = runs[1:] or runs


def _in_turn(steps: Sequence[Callable[[], None]]) -> None:
    for step in steps:
        step()


def _why_no_direct_runs(work: Work) -> str | None:
    """Say why extra runs could not be made, or could not be undone."""
    if work.hook():
        return "the pre_hook would be called for them too"
    if any(not (isinstance(node, LaunchState) or node.run) for node in work.steps()):
        return "another library's nodes exist only in the graph"
    if any("printf" in launch.definition.source for launch in work.launches()):
        return "they would print too"
    return None
