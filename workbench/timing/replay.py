"""What a Replay button does: real runs from a captured graph, timed, and what they changed."""

from __future__ import annotations

from collections import Counter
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
from workbench.languages.variables.values import dtype_of
from workbench.model.launch.buffer import Buffer
from workbench.model.results.diagnostics import remark
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import Snapshot, memory_of
from workbench.runtime.work import Work, as_work
from workbench.support import interrupts
from workbench.support.printed_text import PrintedText
from workbench.timing import sampling
from workbench.timing.array_change import ArrayChange, array_change, strided_values

MAX_RUNS = 100_000
_MOST_DIRECT_RUNS, _DIRECT_SECONDS = 15, 0.02
# The timer holds the stream while it is filled, and a stream queues only about 1,000 launches.
_STEPS_AT_ONCE = 256
_SHOWN_VALUES, _MAX_PICTURES = 4, 8

Key = tuple[int, int]


class Run(NamedTuple):
    """Seconds on the device, and on the host to queue the work."""

    device: float
    host: float


class Change(NamedTuple):
    """`before` and `after` are a few elements from `first`, the first that changed.

    Only the first few arrays of numbers have a `picture`.
    """

    name: str
    buffer: Buffer
    changed: int
    total: int
    first: int
    before: np.ndarray[Any, Any]
    after: np.ndarray[Any, Any]
    picture: ArrayChange | None = None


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
    def replay(
        self, work: Work, runs: int, direct: bool, result: Replay, printed: PrintedText
    ) -> None:
        """Launch the work's graph `runs` times, or until interrupted, and fill `result` in."""
        work.require_steps()
        work.compile()
        device, restore = work.device, result.restored
        with ExitStack() as stack:
            hook, launch = sampling.steps(as_work(stack.enter_context(work.as_graph())))
            stack.enter_context(device.executor.use_stream(None))
            device.synchronize()
            before = self._snapshot(work, result)
            stack.enter_context(printed.collecting(from_c=_may_print(work)))
            reset = before.restore if before else lambda: None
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
                result.notes.append(
                    remark(f"Stopped after {len(result.graph):,} of {runs:,} runs.")
                )
                if begun > len(result.graph):
                    result.notes.append("A run was cut short, and has done part of its writes.")
            except KernelFaultError:
                # A GPU that has faulted can do nothing more.
                if before and device.emulated:
                    before.restore()
                    result.notes.append(remark("The arrays are as they were before this Replay."))
                raise
            finally:
                # A GPU prints when it is waited for.
                device.synchronize()
                if before:
                    result.changes = self._note_changes(work, before)

    def _snapshot(self, work: Work, result: Replay) -> Snapshot | None:
        """Save what the runs start from, having put back the first inputs if that is asked for."""
        device, keys = work.device, list(self._left)
        found = device.memory.compare([ArrayComparison.exact(*self._left[key]) for key in keys])
        for key, mismatch in zip(keys, found, strict=True):
            if mismatch.wrong:
                del self._origins[key], self._left[key]
        try:
            buffers = memory_of(work, "Replay").buffers
            for key in {(b.address, b.nbytes) for b in buffers if result.restored} & {
                *self._origins
            }:
                device.memory.copy(*self._origins[key])
            return Snapshot(device, buffers)
        except KernelFaultError:
            raise
        except (ArgumentValueError, DeviceError) as error:
            if result.restored:
                raise
            result.notes.append(f"Outputs and direct launches are not compared. {error}")
            return None

    def _note_changes(self, work: Work, before: Snapshot) -> list[Change]:
        device, names, changes = work.device, _names(work), list[Change]()
        for key, pair in zip(_keys(before), before.restores, strict=True):
            name, live = names.get(key, ("other memory", pair.live))
            if change := _change(device, name, live, pair.saved):
                if len(changes) < _MAX_PICTURES:
                    picture = array_change(device, live, pair.saved, change.first)
                    change = change._replace(picture=picture)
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


def _names(work: Work) -> dict[Key, tuple[str, Buffer]]:
    """Return each array's name and type. A parameter that may write it names it, if any does."""
    uses: list[tuple[bool, Buffer, str, str]] = []
    for number, step in enumerate(work.steps()):
        if not isinstance(step, LaunchState):
            target = f"the target of #{number:,} {step.kind}"
            uses += [(False, each, target, "") for each in step.buffers[:1]]
            continue
        node, function = f" of #{number:,} {step.call.name}", step.build.function
        for name, each in function.variables.items():
            dtype = dtype_of(function.declarations[name].type)
            if dtype.itemsize == each.nbytes:
                each = each._replace(dtype=dtype.base, shape=dtype.shape or (1,))
            uses.append((False, each, name.partition("@")[0], node))
        uses += [(r.writable, r.buffer, r.label, node) for r in step.call.references if r.buffer]
    named: dict[Key, tuple[str, str, Buffer]] = {}
    for _, buffer, name, node in sorted(uses, key=lambda use: (not use[0], not use[3])):
        named.setdefault((buffer.address, buffer.nbytes), (name, node, buffer))
    repeats = Counter(name for name, _, _ in named.values())
    return {
        key: (name + node if repeats[name] > 1 else name, buffer)
        for key, (name, node, buffer) in named.items()
    }


def _change(device: Device, name: str, live: Buffer, saved: Buffer) -> Change | None:
    size = live.dtype.itemsize
    word = gcd(8, size)
    lane = Lane(0, size // word, Kind.BITS, word)
    changed, first = device.memory.compare([ArrayComparison(live, saved, size, lane)])[0]
    if not changed:
        return None
    described = live._replace(owner=None, storages=())
    if views := strided_values(device, live, saved):
        before, after = (np.ascontiguousarray(each).reshape(-1) for each in views)
        differs = before.view(f"V{size}") != after.view(f"V{size}")
        shown = slice(first := int(differs.argmax()), first + _SHOWN_VALUES)
        values = before[shown].copy(), after[shown].copy()
        return Change(name, described, int(differs.sum()), len(differs), first, *values)
    first, length = first // lane.length, live.nbytes // size
    before, after = (
        device.memory.peek(
            each._replace(dtype=live.dtype), first, 1, min(_SHOWN_VALUES, length - first)
        )
        for each in (saved, live)
    )
    return Change(name, described, changed, length * lane.length, first, before, after)


def _time_direct_runs(
    work: Work, launch: Callable[[], None], reset: Callable[[], None], result: Replay
) -> None:
    """Time direct launches and warm the graph up, and leave the arrays as they were."""
    if reason := _why_no_direct_runs(work):
        result.notes.append(remark(f"Direct launches are not timed: {reason}."))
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
    return "they would print too" if _may_print(work) else None


def _may_print(work: Work) -> bool:
    return any(launch.definition.may_print for launch in work.launches())
