"""A second set of inputs, with random values in place of floats that could hide a mistake."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from workbench.devices.array_comparison import Array
from workbench.tuning.verify import inputs
from workbench.tuning.verify.answers import Answers


class Variation(NamedTuple):
    """The bytes of each region that was changed, and the names of the changed arrays that count."""

    regions: dict[int, Array]
    inputs: list[str]


class VariedData:
    """`names` are the operands that are varied. `answers` is None until it has been learnt.

    Those come from the baseline, but for the outputs that a reference has `confirmed`. If that
    gives something else than the baseline, it is kept as `unconfirmed`.
    """

    def __init__(self, own: Answers, overwritten: Collection[str]) -> None:
        self._own, plan = own, own.plan
        self.names = [
            name
            for name, each in plan.operands.items()
            if not (each.unused or name in plan.zeroed or name in plan.scratch)
            and inputs.needs_varying(each.within(own.data), each.place.dtype)
        ]
        self.inputs = [name for name in self.names if name not in overwritten]
        self.answers: Answers | None = None
        self.unconfirmed: Answers | None = None
        self.confirmed: Collection[str] = ()

    @cached_property
    def variation(self) -> Variation:
        own, regions = self._own, dict[int, Array]()
        for seed, name in enumerate(self.names):
            operand, output = own.plan.operands[name], own.outputs.get(name)
            if (region := operand.place.region) not in regions:
                regions[region] = own.data[region].copy()
            data = operand.within(regions)
            result = own.arena.read(output.right) if output else data
            inputs.vary(data, result, operand.place.dtype, seed)
        return Variation(regions, self.inputs)

    def learn(self, given: Mapping[str, Array] | None) -> tuple[float, frozenset[str]]:
        """`given` is what the reference gives. Return the baseline's time, and what it changed."""
        answers = self._answers(given)
        seconds = answers.run(answers.baseline, {})
        finding = answers.judge({})
        if not finding.stray:
            if finding.wrong:
                self.unconfirmed, answers = answers, self._answers(None)
            self.confirmed = set(answers.outputs)
            answers.adopt_the_rest()
            self.answers = answers
        return seconds, finding.changed

    def _answers(self, given: Mapping[str, Array] | None) -> Answers:
        own = self._own
        return Answers(own.arena, own.plan, own.baseline, given, self.variation.regions)
