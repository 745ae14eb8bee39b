"""The result of `wb.tune_over`."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.display import Tabular
from workbench.model.launch.config import Config, varied
from workbench.model.results.points import (
    Point,
    plain_value,
    point_label,
    spelt,
    stored,
    varied_axes,
)
from workbench.model.results.size_formula import SizeFormula
from workbench.model.results.sweep import Sweep, config_label
from workbench.model.results.timing import EMULATION_NOTE
from workbench.support.text import count


class Span(NamedTuple):
    """The multiples of `step` from `low` to `high`, but for those of any `skipped`."""

    low: int
    high: int
    step: int = 1
    skipped: int = 0

    def has(self, value: object) -> bool:
        if type(value) is not int or not self.low <= value <= self.high or value % self.step:
            return False
        return not self.skipped or value % self.skipped != 0

    def words(self, axis: str) -> str:
        if self.low == self.high:
            return f"{axis} = {self.low:,}"
        kinds = [f"a multiple of {self.step:,}"] if self.step > 1 else []
        kinds += [f"not a multiple of {self.skipped:,}"] if self.skipped else []
        return f"{self.low:,} ≤ {axis} ≤ {self.high:,}" + (
            f" ({', '.join(kinds)})" if kinds else ""
        )


class Case(NamedTuple):
    """One line of a rule. At these sizes, the dispatch's config at `position` is used.

    `fixed` are the axes that take one value here. `base` has the settings that the launches had
    themselves, and `sized` those that followed the size. `integers` are the integer arguments with
    which the config was checked. Each has its formula, or None if none was found.
    """

    spans: Mapping[str, Span]
    fixed: Point
    position: int
    base: Config = Config()
    sized: Mapping[str, SizeFormula | None] = {}
    integers: Mapping[str, SizeFormula | None] = {}

    def has(self, point: Point) -> bool:
        in_range = all(span.has(point[axis]) for axis, span in self.spans.items())
        return in_range and self.fixed.items() <= point.items()


class CheckedSize(NamedTuple):
    """A size at which configs ran. `role` is "tuned", "between", "held out" or "edge".

    `times` has that of each of the dispatch's configs, with NaN where it was not right. `best` is
    the fastest of all that ran there.
    """

    point: Point
    role: str
    times: tuple[float, ...]
    best: float


class Export(NamedTuple):
    """A file's text or, if it has none, the reason."""

    text: str
    refusal: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Dispatch(Tabular):
    """A few `configs`, and the `rule` that picks one for each problem size.

    `sweeps` has one for each of `points`, the sizes that were tuned. `sizes` has every size at
    which the configs were checked. `gains` is the typical slowdown with the best one config, two,
    and so on. `sources` has, for an axis, the argument that is a multiple of it, and that multiple.
    """

    points: tuple[Point, ...]
    sweeps: tuple[Sweep, ...]
    configs: tuple[Config, ...] = ()
    rule: tuple[Case, ...] = ()
    sizes: tuple[CheckedSize, ...] = ()
    gains: tuple[float, ...] = ()
    sources: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    exports: Mapping[str, Export] = field(default_factory=dict)
    # That of the kernel, or empty if there were several.
    fingerprint: str = ""
    warnings: tuple[str, ...] = ()
    ended_early: bool = False
    # Checks the configs at a size that the rule does not cover. One from a file has none.
    check_at: Callable[[Point], Config] | None = None

    @property
    def kernel_name(self) -> str:
        return self.sweeps[0].kernel_name if self.sweeps else "a kernel"

    @property
    def device_name(self) -> str:
        return self.sweeps[0].device_name if self.sweeps else ""

    @property
    def emulated(self) -> bool:
        return any(each.emulated for each in self.sweeps)

    def config(self, **sizes: Any) -> Config:
        """Return the config for a size, as in `d.config(n=3000)`.

        Where the rule has none, as beyond the tuned sizes, the `configs` are first checked at
        that size. With no reference, or from a file, this raises `ArgumentValueError` instead.
        """
        point = self.point_of(sizes)
        if case := self.case_at(stored(point)):
            return self.config_of(case, stored(point))
        if self.check_at and self.configs and self.has_reference:
            return self.check_at(point)
        covered = "; ".join(map(self.words, self.rule)) or "no size"
        raise ArgumentValueError(
            f"No config was checked for {point_label(point)}. The rule covers {covered}."
        )

    def point_of(self, sizes: Mapping[str, Any]) -> Point:
        """An axis that had one value can be left out."""
        first = self.points[0] if self.points else sizes
        usual = {name: value for name, value in first.items() if name not in self.varied_axes}
        if (point := usual | dict(sizes)).keys() != first.keys():
            raise ArgumentTypeError(f"The axes are {list(first)}, but got {list(sizes)}.")
        return {name: plain_value(point[name]) for name in first}

    def case_at(self, point: Point) -> Case | None:
        return next((each for each in self.rule if each.has(point)), None)

    def config_of(self, case: Case, point: Point) -> Config:
        sized: dict[str, Any] = {}
        for name, formula in case.sized.items():
            if formula is None:
                raise ArgumentValueError(
                    f"The launch's own {name} follows the size in a way that has no simple "
                    "formula. Put it in the space, or work it out in the kernel."
                )
            sized[name] = bool(formula.at(point)) if formula.is_truth else formula.at(point)
        return case.base.replace(**sized | self.configs[case.position].settings())

    @cached_property
    def varied_axes(self) -> list[str]:
        return varied_axes(self.points)

    def words(self, case: Case) -> str:
        fixed = (
            f"{x} = {spelt(value)}" for x, value in case.fixed.items() if x in self.varied_axes
        )
        return ", ".join([*fixed, *(span.words(x) for x, span in case.spans.items())]) or "any"

    def label(self, position: int) -> str:
        return config_label(self.configs[position], self._varied_settings)

    @cached_property
    def _varied_settings(self) -> list[str]:
        return varied([trial.config for sweep in self.sweeps[:1] for trial in sweep.trials])

    def slowdown(self, size: CheckedSize) -> float:
        """Return the rule's time at a size over the best time there, or NaN if it has no config."""
        case = self.case_at(size.point)
        return size.times[case.position] / size.best if case and size.best else math.nan

    def _slowdowns(self, *roles: str) -> list[float]:
        every = (self.slowdown(each) for each in self.sizes if each.role in roles)
        return [each for each in every if each > 0]

    @property
    def worst_slowdown(self) -> float:
        """The rule's time over the best config's, at the worst of the tuned and held-out sizes."""
        return max(self._slowdowns("tuned", "held out"), default=math.nan)

    @property
    def typical_slowdown(self) -> float:
        """The geometric mean of that over the held-out sizes or, with none, the tuned ones."""
        found = self._slowdowns("held out") or self._slowdowns("tuned")
        return statistics.geometric_mean(found) if found else math.nan

    @property
    def verdict(self) -> str:
        if not self.rule:
            return (
                "It ended early, so there is no rule."
                if self.ended_early
                else "No config was right."
            )
        held_out = len(self._slowdowns("held out"))
        where = count(held_out, "untuned size") if held_out else "the tuned sizes"
        worst = self.worst_slowdown
        points = (each.point for each in self.sizes if self.slowdown(each) == worst)
        place = f", at {point_label(next(points))}" if round(worst, 3) > 1 else ""
        opening = "With the tuned sizes, the" if held_out else "The"
        return (
            f"{count(len(self.configs), 'config comes', 'configs come')} within "
            f"{self.typical_slowdown - 1:.1%} of the best on average at {where}. "
            f"{opening} largest loss is {worst - 1:.1%}{place}."
        )

    @property
    def has_reference(self) -> bool:
        return all(each.checked_against != "starting config" for each in self.sweeps)

    @property
    def how_checked(self) -> str:
        if not self.has_reference:
            return "With no reference, answers were checked only to agree, and may all be wrong."
        return "Answers were checked against a reference."

    def __repr__(self) -> str:
        heading = f"Dispatch of {self.kernel_name} on {self.device_name}"
        lines = [f"  {self.words(each)}: {self.label(each.position)}" for each in self.rule]
        label = [f"Times are {EMULATION_NOTE}."] if self.emulated else []
        return "\n".join([heading, self.verdict, *lines, self.how_checked, *label, *self.warnings])
