"""Runs configs on one set of inputs, and compares their outputs with the expected ones.

Arrays are compared one `Lane` at a time. A lane is a field of their elements, so an array of plain
numbers has one.
"""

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
from workbench.tuning.verify import messages, sensitivity, tolerance_rules
from workbench.tuning.verify.float_tolerances import has_floats
from workbench.tuning.verify.guarded_buffers import GuardedBuffers
from workbench.tuning.verify.plan import Plan

# By name, what some outputs hold at the start of a run in place of their own data.
Poison = dict[str, Buffer]

# An update is wrong if more than this fraction of the elements that should change do not. That is
# checked only if at least this many should change.
_MAX_SKIPPED, _MIN_UPDATES = 0.25, 16


class Runner(Protocol):
    """A config that is loaded and ready to launch."""

    @property
    def hooked(self) -> bool:
        """Whether it has a `pre_hook`."""

    @property
    def has_own_variables(self) -> bool:
        """Whether it can write variables that have no copy in the guarded buffers."""

    @property
    def zero_scalars(self) -> list[str]:
        """The names of its float arguments that are 0."""

    def without_zero_scalars(self) -> AbstractContextManager[None]:
        """Give those arguments another value for a while."""

    def run(self, fresh: bool = True) -> float:
        """Launch on what the guarded buffers hold, and return the seconds that it took.

        Unless `fresh`, variables that have no copy there keep their values from the last launch.
        """

    def reset(self) -> None:
        """Put its variables back as they were when it was loaded."""


@dataclass
class ExpectedOutput:
    """One output: the buffer that kernels write, what it holds before a run, and after a right one.

    If it is an update, as in `w -= rate * g`, `origin` names the array that has the old values.
    That is the output itself, or an input that it is close to.
    """

    live: Buffer
    before: Buffer
    right: Buffer
    lanes: list[Lane]
    origin: str | None
    # For each float lane of an update, how many right values differ from the origin's.
    updates: dict[Lane, int] = field(default_factory=dict)
    # For each float lane, the error that each element may have, and which elements of an update
    # change by more than rounding. These are costly, and so empty until a run needs them.
    allowed: dict[Lane, Buffer] = field(default_factory=dict)
    must_change: dict[Lane, Array] = field(default_factory=dict)
    loose: list[Lane] | None = None

    @property
    def stride(self) -> int:
        return self.live.dtype.itemsize

    def comparison(self, lane: Lane) -> ArrayComparison:
        """Compare with the right values, within the lane's tolerances."""
        return ArrayComparison(self.live, self.right, self.stride, lane)

    def per_element_comparison(self, lane: Lane) -> ArrayComparison:
        return self.comparison(lane)._replace(allowed=self.allowed.get(lane))

    def inequality(self, lane: Lane, first: Buffer, second: Buffer) -> ArrayComparison:
        """Count the values that are not equal in two buffers of this output's type."""
        return ArrayComparison(first, second, self.stride, lane._replace(rtol=0.0, atol=0.0))


class RunResult(NamedTuple):
    """What one run left in memory."""

    # A description of a write outside the arrays.
    out_of_bounds: str | None
    # For each wrong output, a description of its first mistake.
    wrong: dict[str, str]
    # The names of the operands that the run changed.
    changed: frozenset[str]
    # Whether every output met the strict tolerance.
    exact: bool

    @property
    def right(self) -> bool:
        return not (self.out_of_bounds or self.wrong)

    def ignoring(self, names: Collection[str]) -> RunResult:
        return self._replace(wrong={k: v for k, v in self.wrong.items() if k not in names})


class OutputChecker:
    """One set of inputs, and the expected `outputs` for them.

    The inputs are the launch's own data, except in the `varied` regions. `given` has the right
    outputs that are known in advance. `baseline` is run when tolerances need to be measured.
    """

    def __init__(
        self,
        buffers: GuardedBuffers,
        plan: Plan,
        baseline: Runner,
        given: Mapping[str, Array] | None,
        varied: Mapping[int, Array],
    ) -> None:
        self.buffers, self.plan, self.baseline = buffers, plan, baseline
        self._memory = buffers.device.memory
        # Each region's input bytes, on the host.
        self.data = [varied.get(n, each.data) for n, each in enumerate(buffers.contents)]
        self._varied = {region: buffers.store(data) for region, data in varied.items()}
        saved = [self._varied.get(n, each) for n, each in enumerate(buffers.saved)]
        places = {name: each.place for name, each in plan.operands.items()}
        self._live = {name: place.within(buffers.regions) for name, place in places.items()}
        self._before = {name: place.within(saved) for name, place in places.items()}
        self.outputs: dict[str, ExpectedOutput] = {}
        self._adaptive_tolerance = plan.tolerances.atol is None
        self._expect({n: buffers.store(v) for n, v in (given or {}).items() if n in plan.outputs})

    # The expected outputs.

    def expect_last_run(self, changed: Collection[str]) -> None:
        """Take the last run, which `changed` these operands, as right where nothing was given."""
        store, live, before = self.buffers.store_copy, self._live, self._before
        names = [name for name in self.plan.outputs if name not in self.outputs]
        self._expect({n: store(live[n]) if n in changed else before[n] for n in names})

    def mark_overwritten(self, name: str) -> None:
        """Record that an output does not depend on its old values, and so is no update of them."""
        if (output := self.outputs[name]).origin == name:
            output.origin, output.updates = None, {}

    def _expect(self, right: Mapping[str, Buffer]) -> None:
        # Integers get the user's tolerances only if no output has floats: they may be indices.
        any_floats = any(has_floats(self._live[name].dtype) for name in (*self.outputs, *right))
        for name, values in right.items():
            live = self._live[name]
            lanes = self.plan.tolerances.lanes(live.dtype, integers_too=not any_floats)
            floats = [lane for lane in lanes if lane.is_float and self._adaptive_tolerance]
            origin = self._origin_of(name, values, floats[0]) if floats else None
            output = ExpectedOutput(live, self._before[name], values, lanes, origin)
            if origin:
                old = self._before[origin]
                found = self._memory.compare([output.inequality(e, values, old) for e in floats])
                output.updates = {lane: e.wrong for lane, e in zip(floats, found, strict=True)}
            self.outputs[name] = output

    def _origin_of(self, name: str, right: Buffer, lane: Lane) -> str | None:
        """Return the operand that an output is an update of, if any."""
        operands, live = self.plan.operands, self._live[name]
        alike = [
            other
            for other, each in self._live.items()
            if other != name and (each.dtype, each.nbytes) == (live.dtype, live.nbytes)
        ]
        if alike and right is not self._before[name]:
            values = lane.numbers(self.buffers.read(right), live.dtype.itemsize)
            for other in alike:
                theirs = lane.numbers(operands[other].within(self.data), live.dtype.itemsize)
                if tolerance_rules.is_small_update(lane, values, theirs):
                    return other
        return name if operands[name].within(self.data).any() else None

    # Running.

    def load(self, poison: Poison, keep: Collection[str] = ()) -> None:
        """Put the inputs and the poison in place. The operands in `keep` stay as they are."""
        if keep:
            for name in self._live.keys() - keep:
                self._memory.copy(self._live[name], self._before[name])
        else:
            self.buffers.restore()
            for region, data in self._varied.items():
                self._memory.copy(self.buffers.regions[region], data)
        for name, contents in poison.items():
            if name not in keep:
                self._memory.copy(self._live[name], contents)

    def run(self, runner: Runner, poison: Poison) -> float:
        self.load(poison)
        return runner.run()

    def try_run(self, runner: Runner, poison: Poison) -> bool:
        """As `run`, for poison that the kernel may read. Returns False if it faults."""
        try:
            self.run(runner, poison)
        except KernelFaultError:
            # This raises if the fault has left the device unusable.
            self.buffers.device.synchronize()
            return False
        return True

    # Comparing.

    def compare(self, poison: Poison, skip: Collection[str] = (), loose: bool = False) -> RunResult:
        """Compare what the last run left, which started with `poison`, with the expected outputs.

        A `loose` comparison never runs the baseline, and lets small mistakes pass.
        """
        guards = self.buffers.guards
        outputs = {name: each for name, each in self.outputs.items() if name not in skip}
        values = [
            (name, lane, comparison)
            for name in outputs
            for lane, comparison in self._quick_comparisons(name, loose).items()
        ]
        updates = [
            (name, lane, each.inequality(lane, each.live, self._before[each.origin]))
            for name, each in outputs.items()
            for lane, count in each.updates.items()
            if each.origin and count >= _MIN_UPDATES and not loose
        ]
        # All go in one batch, since each batch waits for the device. Each zip takes its own part.
        batch = [guard.comparison for guard in guards] + self._comparisons_with_before()
        batch += [comparison for _, _, comparison in (*values, *updates)]
        found = iter(self._memory.compare(batch))
        overruns = [(guard, m) for guard, m in zip(guards, found, strict=False) if m.wrong]
        changed = frozenset(name for name, m in zip(self._live, found, strict=False) if m.wrong)
        if overruns:
            message = messages.out_of_bounds(self.plan, self._live, *overruns[0])
            return RunResult(message, {}, changed, exact=False)
        misses = [(*each, m) for each, m in zip(values, found, strict=False) if m.wrong]
        wrong: dict[str, str] = {}
        for name, lane, comparison, mismatch in misses:
            if lane.is_float and self._adaptive_tolerance and not loose:
                comparison = self._with_allowed_errors(name).per_element_comparison(lane)
                (mismatch,) = self._memory.compare([comparison])
            if mismatch.wrong and name not in wrong:
                wrong[name] = messages.wrong_output(
                    self.buffers, name, comparison, mismatch, self._before[name], poison.get(name)
                )
        for (name, lane, _), updated in zip(updates, found, strict=True):
            too_few = updated.wrong < (1 - _MAX_SKIPPED) * outputs[name].updates[lane]
            if too_few and name not in wrong and (reason := self._skipped_updates(name, lane)):
                wrong[name] = reason
        return RunResult(None, wrong, changed, exact=not misses)

    def changed(self) -> set[str]:
        """Return the names of the operands that the last run changed."""
        found = self._memory.compare(self._comparisons_with_before())
        return {name for name, each in zip(self._live, found, strict=True) if each.wrong}

    def loose_lanes(self, name: str) -> list[Lane]:
        """Return an output's lanes, with tolerances that follow the typical size of its values."""
        output = self.outputs[name]
        if not self._adaptive_tolerance:
            return output.lanes
        if output.loose is None:
            right, stride = self.buffers.read(output.right), output.stride
            output.loose = [
                tolerance_rules.loose(e, e.numbers(right, stride)) for e in output.lanes
            ]
        return output.loose

    def _comparisons_with_before(self) -> list[ArrayComparison]:
        return [ArrayComparison.exact(live, self._before[n]) for n, live in self._live.items()]

    def _quick_comparisons(self, name: str, loose: bool) -> dict[Lane, ArrayComparison]:
        """Return a comparison for each lane of an output, without measuring its sensitivity."""
        output = self.outputs[name]
        if loose and output.allowed:
            return {lane: output.per_element_comparison(lane) for lane in output.lanes}
        strict = [tolerance_rules.strict(lane, output.origin is not None) for lane in output.lanes]
        tolerances = zip(output.lanes, self.loose_lanes(name) if loose else strict, strict=True)
        return {lane: output.comparison(each) for lane, each in tolerances}

    def _skipped_updates(self, name: str, lane: Lane) -> str | None:
        """An update may be within rounding in each element, yet skipping most of them is wrong."""
        output = self._with_allowed_errors(name)
        assert output.origin
        got = lane.numbers(self.buffers.read(output.live), output.stride)
        old = lane.numbers(self.plan.operands[output.origin].within(self.data), output.stride)
        must_change = output.must_change[lane]
        skipped, total = int((must_change & (got == old)).sum()), int(must_change.sum())
        if total < _MIN_UPDATES or skipped <= _MAX_SKIPPED * total:
            return None
        return f"{skipped:,} of {total:,} elements of '{name}' that should change slightly did not."

    # Per-element tolerances.

    def _with_allowed_errors(self, name: str) -> ExpectedOutput:
        """Return an output, after measuring its sensitivity if that has not been done."""
        output = self.outputs[name]
        if output.allowed:
            return output
        is_update = output.origin is not None
        step = sensitivity.step_for([each.place.dtype for each in self.plan.operands.values()])
        lanes = [lane for lane in output.lanes if lane.is_float]
        run = partial(self._run_perturbed, name, np.random.default_rng(0))
        try:
            with self.buffers.preserved():
                measured = sensitivity.measure(run, step, lanes, output.stride, is_update)
        finally:
            self.baseline.reset()
        data = self.buffers.read(output.right)
        for lane, each in measured.items():
            right = sensitivity.numbers(lane, data, output.stride)
            allowed = tolerance_rules.allowed_errors(lane, right, each, is_update)
            output.allowed[lane] = self.buffers.store(allowed.reshape(-1).view(np.uint8))
            if is_update:
                output.must_change[lane] = tolerance_rules.must_change(right, each)
        return output

    def _run_perturbed(
        self, name: str, rng: np.random.Generator, step: float | None
    ) -> tuple[Array, Array] | None:
        """With its first two arguments bound, this is a `sensitivity.PerturbedRun`."""
        buffers, operands, data = self.buffers, self.plan.operands, dict(enumerate(self.data))
        floats = [each for each in operands.values() if step != 0 and has_floats(each.place.dtype)]
        self.load({})
        # In the arguments' order, so that tolerances do not depend on where the arrays lie.
        for region in dict.fromkeys(each.place.region for each in floats):
            data[region] = data[region].copy()
            for each in floats:
                if each.place.region == region:
                    sensitivity.perturb(each.within(data), each.place.dtype, step, rng)
            self._memory.upload(buffers.regions[region], data[region])
        try:
            self.baseline.run()
        except KernelFaultError:
            if step == 0:
                raise
            # The kernel asserts something of its inputs. This raises if the device is unusable.
            buffers.device.synchronize()
            return None
        origin = operands[self.outputs[name].origin or name]
        return origin.within(data), buffers.read(self._live[name])
