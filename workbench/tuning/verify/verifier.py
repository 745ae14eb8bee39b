"""The checks that a config must pass, in order.

1. On the launch's own data, every output is right, and nothing else was written.
2. A second launch is right too, from the state that the first one left.
3. It is right with poison in the elements that it should overwrite.
4. It is right on varied data, which has random values where the launch's could hide a mistake.

The baseline is the first config that gives the outputs that the user expects. Its other outputs
are taken as right, and its runs show which of the last three checks apply to this kernel. A config
that passes them all, and does something that the baseline fails to, becomes the new baseline.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from workbench.devices.array_comparison import Array
from workbench.tuning.verify import blind_spots, messages
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.guarded_buffers import GuardedBuffers, differ
from workbench.tuning.verify.output_checker import OutputChecker, Runner, RunResult
from workbench.tuning.verify.plan import Plan
from workbench.tuning.verify.poison import PoisonCheck
from workbench.tuning.verify.random_inputs import VariedData, is_constant


class WrongAnswerError(Exception):
    """A config failed a check. If `disputed`, it only differs from a baseline that may be wrong."""

    def __init__(self, reason: str, disputed: bool = False) -> None:
        self.reason, self.disputed = reason, disputed


class Role(Enum):
    """How a config came to be tried as the baseline."""

    FIRST_CANDIDATE = auto()
    # The candidates before it were wrong.
    LATER_CANDIDATE = auto()
    # It did better than the baseline before it.
    REPLACEMENT = auto()


class Checked(NamedTuple):
    """A config that passed: the `times` of its runs on the launch's data, and what those `changed`.

    If `better`, it shows that the baseline may be wrong, and should replace it.
    """

    times: list[float]
    changed: frozenset[str]
    better: bool


class Verifier:
    """Checks configs against one baseline.

    Making one runs the baseline, and raises `WrongAnswerError` if that misses the given outputs.
    The `learn_` methods are then called in order, and each enables a check. They are separate so
    that a caller can leave out one in which the baseline crashed or hung.
    """

    def __init__(self, buffers: GuardedBuffers, plan: Plan, baseline: Runner, role: Role) -> None:
        self._device, self._plan, self._baseline = buffers.device, plan, baseline
        self._given: Collection[str] = plan.given or ()
        self._checker = checker = OutputChecker(buffers, plan, baseline, plan.given, {})
        self.seconds = checker.run(baseline, {})
        # Measuring sensitivities for each of many wrong candidates would take long.
        if role is Role.LATER_CANDIDATE:
            self._require_right(checker.compare({}, loose=True))
        self._require_right(result := checker.compare({}))
        self._baseline_changes = result.changed
        self._require_const_unchanged(baseline, result)
        self._baseline_inexact = not result.exact and role is not Role.REPLACEMENT
        checker.expect_last_run(result.changed)
        self._poisoning = PoisonCheck(checker)
        # Whether the baseline's second launch is right, or None if that is not known.
        self._baseline_repeats: bool | None = None
        # State that the baseline fails to reset, so that its second launch writes nothing.
        self._stale_counters: frozenset[str] = frozenset()
        # Whether the kernel has a reference that has not yet been called on the varied data.
        self._reference_pending = plan.has_reference
        self._scalar_blind_spot: BlindSpot | None = None

    # Learning from the baseline.

    @property
    def to_poison(self) -> list[str]:
        """The operands to call `learn_poison` for."""
        plan = self._plan
        return [
            name
            for name, each in plan.operands.items()
            if each.writable
            and not (each.unused or each.holds_addresses or name in plan.zeroed)
            # A poisoned lock is never released, and only a worker process can be stopped.
            and (plan.isolated or not self._may_be_locks(name))
        ]

    def _may_be_locks(self, name: str) -> bool:
        """Tell whether it holds integers that are no known result, are all equal, and stay so."""
        if self._plan.given is None or self._is_result(name):
            return False
        operand = self._plan.operands[name]
        elements = operand.elements(operand.within(self._checker.data))
        return operand.place.dtype.kind in "iub" and (len(elements) == 1 or is_constant(elements))

    def _is_result(self, name: str) -> bool:
        return name in self._given or name in self._baseline_changes

    def learn_poison(self, name: str) -> None:
        if name in self._plan.scratch:
            self._poisoning.learn_scratch(name)
        else:
            self._poisoning.learn(name, self._is_result(name))

    def learn_second_launch(self) -> None:
        """A kernel need not repeat its answer: it may count, or draw random numbers."""
        state, changes = self._plan.state, self._baseline_changes
        # Set in two steps: if the launches raise, the baseline is known not to repeat.
        self._baseline_repeats = not self._leaves_state(self._baseline, changes)
        self._baseline_repeats = self._baseline_repeats or self._run_baseline_twice(state).right
        if not self._baseline_repeats:
            self._stale_counters = frozenset(
                filter(self._is_stale_counter, sorted(state & changes))
            )

    def _run_baseline_twice(self, keep: Collection[str]) -> RunResult:
        self._checker.run(self._baseline, {})
        return self._second_launch(self._baseline, keep)

    def _is_stale_counter(self, name: str) -> bool:
        """Tell whether keeping just this state makes a second launch leave outputs unwritten."""
        wrong = self._run_baseline_twice([name]).wrong
        poison, outputs = self._poisoning.poison, self._checker.outputs
        return bool(wrong) and not any(
            differ(self._device, outputs[n].live, poison.get(n, outputs[n].before)) for n in wrong
        )

    def learn_varied(self) -> float:
        """Return the baseline's time on the varied data, or 0 if there is no need for any."""
        return self._learn_varied(None) if self.varied.inputs else 0.0

    def learn_reference(self, given: Mapping[str, Array] | None) -> None:
        """`given` has the reference's outputs for the varied data, if it could compute them."""
        self._reference_pending = False
        if given:
            self._learn_varied(given)

    def _learn_varied(self, given: Mapping[str, Array] | None) -> float:
        seconds, changed = self.varied.learn(given)
        self._poisoning.mark_updated(changed)
        return seconds

    def learn_zero_scalars(self) -> None:
        checker = self.varied.checker or self._checker
        self._scalar_blind_spot = blind_spots.in_scalars(checker, self._poisoning.poison)

    @cached_property
    def varied(self) -> VariedData:
        return VariedData(self._checker, self._poisoning.poison)

    @property
    def has_weak_input(self) -> bool:
        """Whether a true input is varied, and not only the zeros that results are added to."""
        return any(name not in self._given for name in self.varied.inputs)

    def blind_spot(self) -> BlindSpot | None:
        """Return why a wrong config could pass every check on this data, if it could."""
        poisoned, varied = self._poisoning.poison, self.varied.checker
        found = blind_spots.in_arrays(varied or self._checker, poisoned, self._poisoning.read)
        # Random values may leave a kernel with nothing to do, where the launch's own do not.
        if found and not found.arrays and varied:
            found = None if blind_spots.has_real_results(self._checker, poisoned) else found
        return self._scalar_blind_spot or found

    def notes(self) -> list[str]:
        return self._poisoning.warnings(self._given)

    # Checking a config.

    def check(self, runner: Runner, may_replace: bool) -> Checked:
        """Raises `WrongAnswerError`. Only with `may_replace` can a config turn out `better`."""
        checker, poison = self._checker, self._poisoning.poison
        times = [checker.run(runner, {})]
        first = checker.compare({})
        # A config that resets a counter rightly differs there from a baseline that fails to.
        reset = self._stale_counters - first.changed if may_replace else frozenset[str]()
        self._require_right(first.ignoring(reset))
        self._require_const_unchanged(runner, first)
        repeats = self._check_second_launch(runner, first)
        if may_replace and self._matches_reference(runner):
            return Checked(times, first.changed, better=True)
        if poison:
            times.append(checker.run(runner, poison))
            # Where an output starts as zeros, only a reference can say if it should be added to.
            disputed = self._plan.outputs if self._reference_pending and self.varied.names else None
            self._require_right(checker.compare(poison, skip=reset), disputed=disputed)
        writes_more = may_replace and self._poisoning.writes_skipped(runner)
        self._check_varied(runner, reset, writes_more)
        repeats_better = repeats and self._baseline_repeats is False
        more_exact = first.exact and self._baseline_inexact
        better = may_replace and (writes_more or repeats_better or more_exact)
        return Checked(times, first.changed, better)

    def _check_second_launch(self, runner: Runner, first: RunResult) -> bool:
        """Tell whether it repeats its answer. It must if the baseline does."""
        if self._baseline_repeats is None or not self._leaves_state(runner, first.changed):
            return True
        second = self._second_launch(runner, self._plan.state)
        if self._baseline_repeats:
            self._require_right(second, "At a second launch, from what the first one left: ", ())
        if not second.right:
            # It is no better than the baseline, so its counters must match too.
            self._require_right(first)
        return second.right

    def _leaves_state(self, runner: Runner, changed: frozenset[str]) -> bool:
        return bool(changed & self._plan.state or runner.has_own_variables)

    def _second_launch(self, runner: Runner, keep: Collection[str]) -> RunResult:
        """Launch again, with the operands in `keep` as the last launch left them."""
        poison = self._poisoning.poison
        self._checker.load(poison, keep)
        runner.run(fresh=False)
        return self._checker.compare(poison, skip=self._plan.state)

    def _matches_reference(self, runner: Runner) -> bool:
        """Tell whether it agrees with the reference on varied data, where the baseline does not."""
        if not (checker := self.varied.unconfirmed):
            return False
        checker.run(runner, {})
        return checker.compare({}).right

    def _check_varied(self, runner: Runner, skip: Collection[str], writes_more: bool) -> None:
        if not (checker := self.varied.checker):
            return
        checker.run(runner, {})
        result = checker.compare({}, skip)
        if writes_more:
            result = result.ignoring(self._poisoning.right_except_where_skipped(checker))
        # The user's answers are for the launch's own data, so here they vouch for nothing.
        unsure = set(self._given if self._plan.trusted else self._plan.outputs)
        try:
            self._require_right(result, disputed=unsure.difference(self.varied.confirmed))
        except WrongAnswerError as error:
            reason = messages.on_varied_data(error.reason, self.varied.names)
            raise WrongAnswerError(reason, error.disputed) from None

    def _require_right(
        self, result: RunResult, prefix: str = "", disputed: Collection[str] | None = None
    ) -> None:
        """Raise for the most certain mistake. In `disputed` outputs, the baseline may be wrong."""
        plan, given = self._plan, self._given
        if result.out_of_bounds:
            raise WrongAnswerError(prefix + result.out_of_bounds)
        if not result.wrong:
            return
        if disputed is None:
            disputed = () if plan.trusted else [name for name in plan.outputs if name not in given]
        name = min(result.wrong, key=lambda name: (name in disputed, name not in given))
        reason = prefix + result.wrong[name]
        if name in plan.state:
            reason += f" If configs may leave different values there, pass scratch=['{name}']."
        raise WrongAnswerError(reason, name in disputed)

    def _require_const_unchanged(self, runner: Runner, result: RunResult) -> None:
        """With a hook, or with no answers given, what the baseline changes is exempt."""
        strict = self._plan.given is not None and not runner.hooked
        changed = result.changed if strict else result.changed - self._baseline_changes
        if written := changed & self._plan.read_only:
            name = min(written)
            place = name if self._plan.operands[name].gap else f"'{name}', which is const"
            raise WrongAnswerError(f"It wrote to {place}.")
