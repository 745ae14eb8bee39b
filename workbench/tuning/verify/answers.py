"""The right outputs for one set of inputs, and whether a run gave them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison, Lane
from workbench.errors import KernelFaultError
from workbench.model.launch.buffer import Buffer
from workbench.tuning.verify import inputs, reasons, sensitivity, tolerance
from workbench.tuning.verify.guarded_buffers import GuardedBuffers
from workbench.tuning.verify.plan import Plan

Images = dict[str, Buffer]
# An update is skipped if this share of its elements stay as they were, of at least this many.
_SKIPPED_SHARE, _FEWEST_UPDATES = 0.25, 16


class Runner(Protocol):
    """A loaded config."""

    @property
    def hooked(self) -> bool: ...

    @property
    def has_own_variables(self) -> bool: ...

    @property
    def zero_scalars(self) -> list[str]:
        """The names of its float arguments that are 0."""

    def without_zero_scalars(self) -> AbstractContextManager[None]: ...

    def run(self, fresh: bool = True) -> float:
        """Launch on what the arena holds, and return the seconds that it took.

        Unless `fresh`, variables that the arena lacks go on from the last launch.
        """

    def reset(self) -> None:
        """Put its variables back as they were when it was loaded."""


@dataclass
class Output:
    """`origin` names the array that it is an update of: itself, or an input that it is close to.

    `updates` counts, for each float lane, the right values that differ from the origin's. Once a
    run has missed the strict tolerance, `allowed` has each float lane's own errors, and
    `must_change` marks the updates that are more than rounding.
    """

    live: Buffer
    before: Buffer
    right: Buffer
    lanes: list[Lane]
    origin: str | None
    updates: dict[Lane, int] = field(default_factory=dict)
    allowed: dict[Lane, Buffer] = field(default_factory=dict)
    must_change: dict[Lane, Array] = field(default_factory=dict)
    loose: list[Lane] | None = None

    def comparison(self, lane: Lane, other: Buffer | None = None) -> ArrayComparison:
        """With `other`, count the values that are not equal to those."""
        stride = self.live.dtype.itemsize
        if other:
            return ArrayComparison(self.live, other, stride, lane._replace(rtol=0.0, atol=0.0))
        return ArrayComparison(self.live, self.right, stride, lane)

    def own_comparison(self, lane: Lane) -> ArrayComparison:
        return self.comparison(lane)._replace(allowed=self.allowed.get(lane))


class WrongOutput(NamedTuple):
    """`stray` describes a write outside the arrays, and `wrong` each wrong output's first mistake.

    `changed` names the arrays that changed. An `exact` run met the strict tolerance everywhere.
    """

    stray: str | None
    wrong: dict[str, str]
    changed: frozenset[str]
    exact: bool

    @property
    def right(self) -> bool:
        return not (self.stray or self.wrong)

    def without(self, names: Collection[str]) -> WrongOutput:
        return self._replace(wrong={k: v for k, v in self.wrong.items() if k not in names})


class Answers:
    """`given` has right outputs, and `varied` the regions that do not hold the launch's own data.

    `baseline` is the config that is run to find the outputs' sensitivity.
    """

    def __init__(
        self,
        arena: GuardedBuffers,
        plan: Plan,
        baseline: Runner,
        given: Mapping[str, Array] | None,
        varied: Mapping[int, Array],
    ) -> None:
        self.arena, self.plan, self.baseline = arena, plan, baseline
        self.data = [varied.get(n, each.data) for n, each in enumerate(arena.contents)]
        self.varied_settings = {region: arena.keep(data) for region, data in varied.items()}
        saved = [self.varied_settings.get(n, each) for n, each in enumerate(arena.saved)]
        places = {name: each.place for name, each in plan.operands.items()}
        self.live = {name: place.within(arena.regions) for name, place in places.items()}
        self.before = {name: place.within(saved) for name, place in places.items()}
        self.outputs: dict[str, Output] = {}
        self._follows_data = plan.tolerances.atol is None
        self._expect({n: arena.keep(v) for n, v in (given or {}).items() if n in plan.outputs})

    def adopt_the_rest(self) -> None:
        """Take what the last run left in the outputs that have no answer yet to be right."""
        changed, keep = self.changed(), self.arena.keep_copy
        names = [name for name in self.plan.outputs if name not in self.outputs]
        self._expect({n: keep(self.live[n]) if n in changed else self.before[n] for n in names})

    def _expect(self, right: Mapping[str, Buffer]) -> None:
        """Tolerances are for the floats, if there are any. Integers beside them may be indices."""
        dtypes = (self.live[name].dtype for name in (*self.outputs, *right))
        no_floats = not any(any(inputs.float_lanes(dtype)) for dtype in dtypes)
        for name, values in right.items():
            lanes = self.plan.tolerances.lanes(self.live[name].dtype, integers_too=no_floats)
            floats = [lane for lane in lanes if lane.is_float and self._follows_data]
            origin = self._origin_of(name, values, floats[0]) if floats else None
            output = Output(self.live[name], self.before[name], values, lanes, origin)
            if origin:
                pairs = (output.comparison(lane, self.before[origin]) for lane in floats)
                found = self.arena.device.memory.compare(
                    [each._replace(got=values) for each in pairs]
                )
                output.updates = {lane: e.wrong for lane, e in zip(floats, found, strict=True)}
            self.outputs[name] = output

    def _origin_of(self, name: str, right: Buffer, lane: Lane) -> str | None:
        operands, live = self.plan.operands, self.live[name]
        alike = [
            other
            for other, each in self.live.items()
            if other != name and (each.dtype, each.nbytes) == (live.dtype, live.nbytes)
        ]
        if alike and right is not self.before[name]:
            values = lane.numbers(self.arena.read(right), live.dtype.itemsize)
            for other in alike:
                theirs = lane.numbers(operands[other].within(self.data), live.dtype.itemsize)
                if tolerance.is_near(lane, values, theirs):
                    return other
        return name if operands[name].within(self.data).any() else None

    def note_overwritten(self, name: str) -> None:
        if (output := self.outputs[name]).origin == name:
            output.origin, output.updates = None, {}

    def run(self, runner: Runner, poison: Images) -> float:
        self.load(poison)
        return runner.run()

    def load(self, poison: Images, but: Collection[str] = ()) -> None:
        """Put the inputs in place, with `poison` in some outputs. Those in `but` are left alone."""
        device = self.arena.device
        if but:
            for name in self.live.keys() - but:
                device.memory.copy(self.live[name], self.before[name])
        else:
            self.arena.restore()
            for region, data in self.varied_settings.items():
                device.memory.copy(self.arena.regions[region], data)
        for name, image in poison.items():
            if name not in but:
                device.memory.copy(self.live[name], image)

    def judge(
        self, poison: Images, but: Collection[str] = (), roughly: bool = False
    ) -> WrongOutput:
        """Look at what a run left. `poison` is what outputs held before it, if not their data.

        Judging `roughly` never runs the baseline, and lets small mistakes pass.
        """
        guards = self.arena.guards
        outputs = {name: each for name, each in self.outputs.items() if name not in but}
        looks = [(n, *pair) for n in outputs for pair in self._first_looks(n, roughly).items()]
        updates = [
            (name, lane, each.comparison(lane, self.before[each.origin]))
            for name, each in outputs.items()
            for lane, count in each.updates.items()
            if each.origin and count >= _FEWEST_UPDATES and not roughly
        ]
        comparisons = [guard.comparison for guard in guards] + self._with_before()
        comparisons += [each for _, _, each in (*looks, *updates)]
        found = iter(self.arena.device.memory.compare(comparisons))
        breached = [(guard, m) for guard, m in zip(guards, found, strict=False) if m.wrong]
        changed = frozenset(name for name, m in zip(self.live, found, strict=False) if m.wrong)
        if breached:
            return WrongOutput(
                reasons.stray(self.plan, self.live, *breached[0]), {}, changed, False
            )
        missed = [(*look, m) for look, m in zip(looks, found, strict=False) if m.wrong]
        wrong: dict[str, str] = {}
        for name, lane, comparison, mismatch in missed:
            if lane.is_float and self._follows_data and not roughly:
                comparison = self._with_own_errors(name).own_comparison(lane)
                (mismatch,) = self.arena.device.memory.compare([comparison])
            if mismatch.wrong and name not in wrong:
                starts = self.before[name], poison.get(name)
                wrong[name] = reasons.mistake(self.arena, name, comparison, mismatch, *starts)
        for (name, lane, _), made in zip(updates, found, strict=True):
            too_few = made.wrong < (1 - _SKIPPED_SHARE) * outputs[name].updates[lane]
            if too_few and name not in wrong and (reason := self._skipped_updates(name, lane)):
                wrong[name] = reason
        return WrongOutput(None, wrong, changed, not missed)

    def changed(self) -> set[str]:
        found = self.arena.device.memory.compare(self._with_before())
        return {name for name, each in zip(self.live, found, strict=True) if each.wrong}

    def loose(self, name: str) -> list[Lane]:
        output = self.outputs[name]
        if not self._follows_data:
            return output.lanes
        if output.loose is None:
            right, stride = self.arena.read(output.right), output.live.dtype.itemsize
            output.loose = [tolerance.loose(e, e.numbers(right, stride)) for e in output.lanes]
        return output.loose

    def _with_before(self) -> list[ArrayComparison]:
        return [ArrayComparison.exact(self.live[name], self.before[name]) for name in self.live]

    def _first_looks(self, name: str, roughly: bool) -> dict[Lane, ArrayComparison]:
        output = self.outputs[name]
        if roughly and output.allowed:
            return {lane: output.own_comparison(lane) for lane in output.lanes}
        strict = [tolerance.strict(lane, output.origin is not None) for lane in output.lanes]
        tolerances = zip(output.lanes, self.loose(name) if roughly else strict, strict=True)
        return {lane: output.comparison(each) for lane, each in tolerances}

    def _skipped_updates(self, name: str, lane: Lane) -> str | None:
        """An update of a narrow float may be within rounding for each element, but not for all."""
        output = self._with_own_errors(name)
        assert output.origin
        both = self.arena.read(output.live), self.plan.operands[output.origin].within(self.data)
        got, origin = (lane.numbers(each, output.live.dtype.itemsize) for each in both)
        due = output.must_change[lane]
        skipped, total = int((due & (got == origin)).sum()), int(due.sum())
        if total < _FEWEST_UPDATES or skipped <= _SKIPPED_SHARE * total:
            return None
        return f"{skipped:,} of {total:,} elements of '{name}' that should change slightly did not."

    def _with_own_errors(self, name: str) -> Output:
        output = self.outputs[name]
        if output.allowed:
            return output
        stride, is_update = output.live.dtype.itemsize, output.origin is not None
        step = inputs.step_for([each.place.dtype for each in self.plan.operands.values()])
        lanes = [lane for lane in output.lanes if lane.is_float]
        run = partial(self._run_on_smaller, name, np.random.default_rng(0))
        try:
            with self.arena.set_aside():
                seen = sensitivity.measure(run, step, lanes, stride, is_update)
        finally:
            self.baseline.reset()
        data = self.arena.read(output.right)
        for lane, each in seen.items():
            right = sensitivity.numbers(lane, data, stride)
            allowed = tolerance.allowed_errors(lane, right, each, is_update)
            output.allowed[lane] = self.arena.keep(allowed.reshape(-1).view(np.uint8))
            if is_update:
                output.must_change[lane] = tolerance.must_change(right, each)
        return output

    def _run_on_smaller(
        self, name: str, rng: np.random.Generator, step: float | None
    ) -> tuple[Array, Array] | None:
        arena, operands, data = self.arena, self.plan.operands, dict(enumerate(self.data))
        floats = [each for each in operands.values() if any(inputs.float_lanes(each.place.dtype))]
        self.load({})
        for region in {each.place.region for each in floats} if step != 0 else ():
            data[region] = data[region].copy()
            for each in floats:
                if each.place.region == region:
                    inputs.shrink(each.within(data), each.place.dtype, step, rng)
            arena.device.memory.upload(arena.regions[region], data[region])
        try:
            self.baseline.run()
        except KernelFaultError:
            if step == 0:
                raise
            # The kernel checks its inputs. This raises if the fault has ruined the device.
            arena.device.synchronize()
            return None
        origin = operands[self.outputs[name].origin or name]
        return origin.within(data), arena.read(self.live[name])
