"""The sweeps of one file or folder, and the choice among them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import NamedTuple

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.results.sweep import Sweep
from workbench.support.text import brief, count, listed


@dataclass(frozen=True)
class SweepSet:
    """The sweeps that the options leave, by label.

    `selectors` describes the options that choose among them. `subjects` says what each label's
    sweep timed, whatever the device: a benchmark, or a kernel and key. `damaged` counts the files
    of a folder that could not be read.
    """

    sweeps: dict[str, Sweep]
    selectors: str = ""
    subjects: Mapping[str, str] = field(default_factory=dict)
    damaged: int = 0

    def first(self) -> Sweep:
        """Return the first that has times, with a warning that lists the others."""
        if len(self.sweeps) == 1:
            return next(iter(self.sweeps.values()))
        timed = (label for label, sweep in self.sweeps.items() if sweep.best)
        label = next(timed, next(iter(self.sweeps)))
        others = listed(repr(other) for other in self.sweeps if other != label)
        return with_warning(
            self.sweeps[label],
            f"This is {label!r}, one of {count(len(self.sweeps), 'sweep')}. "
            f"Choose another with {self.selectors}: {others}.",
        )


def with_warning(sweep: Sweep, warning: str) -> Sweep:
    return replace(sweep, warnings=(*sweep.warnings, warning))


class Candidate(NamedTuple):
    """A benchmark or a device to choose from. Its label may say more than its name."""

    number: int | None
    name: str
    label: str


def select(option: str, wanted: object, candidates: list[Candidate], name: str) -> list[Candidate]:
    """Return those that have this name or label, else this number, else this within the label."""
    if wanted is None:
        return candidates
    if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
        raise ArgumentTypeError(f"{option} must be a name or a number, but got {brief(wanted)}.")
    text = str(wanted)
    found = [each for each in candidates if str(each.number) == text]
    if isinstance(wanted, str):
        named = [each for each in candidates if text in (each.name, each.label)]
        found = named or found or [c for c in candidates if text.casefold() in c.label.casefold()]
    if not found:
        there = listed(dict.fromkeys(f"{each.number} is {each.label!r}" for each in candidates))
        raise ArgumentValueError(f"'{name}' has no {option} {wanted!r}. In it, {there}.")
    return found
