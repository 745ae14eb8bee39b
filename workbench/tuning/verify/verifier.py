"""The checks that a config must pass, in order.

1. On the launch's own data, every output is right, and nothing else was written.
2. A second launch is right too, from the state that the first one left.
3. It is right with poison in the elements that it should overwrite.
4. It is right on random values, if the launch's own floats could hide a mistake.

The baseline is the first config with right answers. It gives those that the user did not, and
shows which of the last three checks apply. A config that does better takes its place.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

from workbench.devices.array_comparison import Array, ArrayComparison
from workbench.errors import KernelFaultError
from workbench.tuning.verify import blind_spots, reasons
from workbench.tuning.verify.answers import Answers, Images, Runner, WrongOutput
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.guarded_buffers import GuardedBuffers
from workbench.tuning.verify.plan import Plan
from workbench.tuning.verify.poison import Poison
from workbench.tuning.verify.varied import VariedData


class WrongAnswerError(Exception):
    """If `disputed`, the config only differs from the baseline, and either may be the right one."""

    def __init__(self, reason: str, disputed: bool = False) -> None:
        self.reason, self.disputed = reason, disputed


class Role(Enum):
    FIRST_CANDIDATE = auto()
    LATER_CANDIDATE = auto()
    REPLACEMENT = auto()


class Checked(NamedTuple):
    """The `times` of its runs on the launch's own data, and the arrays that those `changed`.

    If `better`, it shows that the baseline may be wrong, and should take its place.
    """

    times: list[float]
    changed: frozenset[str]
    better: bool


class Verifier:
    """Making one runs the baseline. The `learn_` methods follow, in order, and add the checks.

    Raises `WrongAnswerError` if the baseline does not give the answers that the user gave.
    Its `role` says how it came to be the baseline.
    """

    def __init__(self, arena: GuardedBuffers, plan: Plan, baseline: Runner, role: Role) -> None:
        self._arena, self._plan, self._baseline = arena, plan, baseline
        self._answers = answers = Answers(arena, plan, baseline, plan.given, {})
        self.seconds = answers.run(baseline, {})
        # Finding sensitivities for each of many wrong configs would take long.
        if role is Role.LATER_CANDIDATE:
            self._require(answers.judge({}, roughly=True))
        self._require(finding := answers.judge({}))
        self._changes = finding.changed
        self._require_const(baseline, finding)
        self._inexact = not finding.exact and role is not Role.REPLACEMENT
        answers.adopt_the_rest()
        self._poison = Poison(answers)
        # Whether the baseline's second launch is right, and the state that makes it do nothing.
        self._repeats: bool | None = None
        self._counters: frozenset[str] = frozenset()
        self._may_consult = plan.has_reference
        self._zero_scalars: BlindSpot | None = None

    # What is learnt from the baseline.

    @property
    def to_poison(self) -> list[str]:
        plan = self._plan
        return [
            name
            for name, each in plan.operands.items()
            if each.writable
            and not (each.unused or each.holds_addresses or name in plan.zeroed)
            and (plan.isolated or not self._may_be_locks(name))
        ]

    def _may_be_locks(self, name: str) -> bool:
        """Tell whether integers that are no known result are all equal and stay so, like locks."""
        operand, given = self._plan.operands[name], self._plan.given
        if given is None or name in given or name in self._changes:
            return False
        rows = operand.within(self._answers.data).reshape(-1, operand.place.dtype.itemsize)
        return operand.place.dtype.kind in "iub" and bool((rows == rows[0]).all())

    def learn_poison(self, name: str) -> None:
        attempt = partial(self._attempt, self._baseline)
        if name in self._plan.scratch:
            self._poison.learn_scratch(name, attempt)
        else:
            is_result = name in self._changes or name in (self._plan.given or ())
            self._poison.learn(name, attempt, is_result)

    def learn_second_launch(self) -> None:
        """A kernel need not repeat its answer: it may count, or draw random numbers."""
        state = self._plan.state
        self._repeats = not self._leaves_state(self._baseline, self._changes)
        self._repeats = self._repeats or self._twice(state).right
        if not self._repeats:
            self._counters = frozenset(filter(self._stalls_on, sorted(state & self._changes)))

    def learn_varied(self) -> float:
        """Return the baseline's time on the varied data, or 0 if there is no need for any."""
        return self._learn_varied(None) if self.varied.inputs else 0.0

    def learn_zero_scalars(self) -> None:
        self._zero_scalars = blind_spots.of_scalars(self._strongest, self._poison.images)

    def learn_reference(self, given: Mapping[str, Array] | None) -> None:
        """`given` is what the reference makes of the varied data, if anything."""
        self._may_consult = False
        if given:
            self._learn_varied(given)

    @cached_property
    def varied(self) -> VariedData:
        return VariedData(self._answers, self._poison.images)

    @property
    def has_weak_input(self) -> bool:
        """Whether more is varied than the zeros that results are added to."""
        return any(name not in (self._plan.given or ()) for name in self.varied.inputs)

    def blind_spot(self) -> BlindSpot | None:
        images = self._poison.images
        found = blind_spots.of_arrays(self._strongest, images, self._poison.read)
        # Random values may leave a kernel with nothing to do, where the launch's own do not.
        if found and not found.arrays and self.varied.answers:
            found = None if blind_spots.shows_work(self._answers, images) else found
        return self._zero_scalars or found

    def notes(self) -> list[str]:
        return self._poison.notes(list(self._plan.given or ()))

    @property
    def _strongest(self) -> Answers:
        return self.varied.answers or self._answers

    def _learn_varied(self, given: Mapping[str, Array] | None) -> float:
        seconds, changed = self.varied.learn(given)
        self._poison.note_updated(changed)
        return seconds

    def _twice(self, kept: Collection[str]) -> WrongOutput:
        self._answers.run(self._baseline, {})
        return self._second_launch(self._baseline, kept)

    def _stalls_on(self, name: str) -> bool:
        """Tell whether a second launch writes nothing to some outputs, if only this is kept."""
        wrong, images, outputs = (
            self._twice([name]).wrong,
            self._poison.images,
            self._answers.outputs,
        )
        pairs = [
            ArrayComparison.exact(outputs[n].live, images.get(n, outputs[n].before)) for n in wrong
        ]
        return bool(wrong) and not any(
            each.wrong for each in self._arena.device.memory.compare(pairs)
        )

    # What is asked of each config.

    def check(self, runner: Runner, may_replace: bool) -> Checked:
        """Raises `WrongAnswerError`. Only with `may_replace` can a config turn out `better`."""
        answers, images = self._answers, self._poison.images
        times = [answers.run(runner, {})]
        first = answers.judge({})
        # A baseline that works only once is no guide to what its counters should hold afterwards.
        reset = self._counters - first.changed if may_replace else frozenset[str]()
        self._require(first.without(reset))
        self._require_const(runner, first)
        repeats = self._check_second_launch(runner, first)
        if may_replace and self._matches_reference(runner):
            return Checked(times, first.changed, True)
        if images:
            times.append(answers.run(runner, images))
            # Where an output starts as zeros, only a reference can say if it should be added to.
            unsure = self._plan.outputs if self._may_consult and self.varied.names else None
            self._require(answers.judge(images, but=reset), disputed=unsure)
        writes_more = may_replace and self._poison.writes_more(partial(self._attempt, runner))
        self._check_varied(runner, reset, writes_more)
        better = (
            writes_more or (repeats and self._repeats is False) or (self._inexact and first.exact)
        )
        return Checked(times, first.changed, better and may_replace)

    def _check_second_launch(self, runner: Runner, first: WrongOutput) -> bool:
        """Tell whether it repeats its answer. If not, it must at least do as the baseline does."""
        if self._repeats is not None and self._leaves_state(runner, first.changed):
            second = self._second_launch(runner, self._plan.state)
            if self._repeats:
                self._require(second, "At a second launch, from what the first one left: ", ())
            if not second.right:
                self._require(first)
                return False
        return True

    def _matches_reference(self, runner: Runner) -> bool:
        """Tell whether it agrees with the reference on varied data, where the baseline does not."""
        if answers := self.varied.unconfirmed:
            answers.run(runner, {})
        return bool(answers and answers.judge({}).right)

    def _check_varied(self, runner: Runner, reset: Collection[str], writes_more: bool) -> None:
        if not (answers := self.varied.answers):
            return
        answers.run(runner, {})
        finding, plan = answers.judge({}, but=reset), self._plan
        if writes_more:
            finding = finding.without(self._poison.differing_only_where_skipped(answers))
        unsure = set(plan.given or ()) if plan.trusted else set(plan.outputs)
        try:
            self._require(finding, disputed=unsure.difference(self.varied.confirmed))
        except WrongAnswerError as error:
            reason = reasons.on_varied(error.reason, self.varied.names)
            raise WrongAnswerError(reason, error.disputed) from None

    def _attempt(self, runner: Runner, poison: Images) -> bool:
        try:
            self._answers.run(runner, poison)
        except KernelFaultError:
            # The kernel reads what was poisoned. This raises if the fault has ruined the device.
            self._arena.device.synchronize()
            return False
        return True

    def _leaves_state(self, runner: Runner, changed: frozenset[str]) -> bool:
        return bool(changed & self._plan.state or runner.has_own_variables)

    def _second_launch(self, runner: Runner, kept: Collection[str]) -> WrongOutput:
        images = self._poison.images
        self._answers.load(images, but=kept)
        runner.run(fresh=False)
        return self._answers.judge(images, but=self._plan.state)

    def _require(
        self, finding: WrongOutput, preface: str = "", disputed: Collection[str] | None = None
    ) -> None:
        """Raise for the mistake that is surest. Those in the `disputed` outputs are not sure."""
        plan, given = self._plan, self._plan.given or ()
        if finding.stray:
            raise WrongAnswerError(preface + finding.stray)
        if disputed is None:
            disputed = () if plan.trusted else [name for name in plan.outputs if name not in given]
        for name in sorted(finding.wrong, key=lambda name: (name in disputed, name not in given)):
            reason = preface + finding.wrong[name]
            if name in plan.state:
                reason += f" If configs may leave different values there, pass scratch=['{name}']."
            raise WrongAnswerError(reason, name in disputed)

    def _require_const(self, runner: Runner, finding: WrongOutput) -> None:
        """A hook may write to anything, and with no answers given, so may the baseline."""
        strict = self._plan.given is not None and not runner.hooked
        changed = finding.changed if strict else finding.changed - self._changes
        if spoilt := changed & self._plan.read_only:
            name = min(spoilt)
            place = name if self._plan.operands[name].gap else f"'{name}', which is const"
            raise WrongAnswerError(f"It wrote to {place}.")
