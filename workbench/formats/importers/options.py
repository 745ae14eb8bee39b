"""The options of `wb.load`, and the choice among the sweeps of a file that has several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.formats.importers.values import unit_named
from workbench.model.results.sweep import Sweep
from workbench.support.text import brief, count, shortened

UNITS = '"s", "ms", "us" or "ns"'
TABLE_OPTIONS = ("time", "unit", "parameters", "decimal", "status", "ok")

_MOST_LISTED = 20
_USES = {
    "device": "chooses within an NVBench file, or places a launch or a graph",
    "benchmark": "chooses within an NVBench file or a Triton cache folder",
    "time": "names a column of a table, or a measurement of T4 results that have no 'time'",
    "unit": "is for a table, or for T4 results that give no unit",
    "parameters": "names columns of a table",
    "decimal": "is for a table",
    # Before "status": the command line drops unused options in turn, and this one needs that.
    "ok": "is for a table",
    "status": "names a column of a table",
}


class UnusedOptionError(ArgumentValueError):
    """The file has no use for `option`."""

    option = ""


@dataclass
class LoadOptions:
    device: Any = None
    benchmark: str | int | None = None
    time: str | None = None
    unit: str | None = None
    parameters: Sequence[str] | None = None
    decimal: str | None = None
    status: str | None = None
    ok: Any = None

    def __post_init__(self) -> None:
        for option, name in (("time", self.time), ("status", self.status)):
            if name is not None and not (name and isinstance(name, str)):
                raise ArgumentTypeError(f"{option} must be a column's name, but got {brief(name)}.")
        if self.ok is not None:
            if self.status is None:
                raise ArgumentValueError("ok= needs status= with the name of its column.")
            self.ok = list(self.ok) if isinstance(self.ok, list | tuple | set) else [self.ok]
        if self.unit is not None and unit_named(self.unit) is None:
            raise ArgumentValueError(f"unit must be {UNITS}, but got {brief(self.unit)}.")
        if self.decimal not in (None, ".", ","):
            raise ArgumentValueError(f'decimal must be "." or ",", but got {brief(self.decimal)}.')
        if (given := self.parameters) is not None:
            several = isinstance(given, Iterable) and not isinstance(given, str)
            self.parameters = list(given) if several else [given]  # type: ignore[list-item]
            if not all(isinstance(name, str) for name in self.parameters):
                raise ArgumentTypeError(
                    f"parameters must be a list of columns' names, but got {brief(given)}."
                )

    def allow(self, name: str, kind: str, *usable: str) -> None:
        """Refuse any option that was given but is not `usable` for this `kind` of file."""
        for option, use in _USES.items():
            if option not in usable and getattr(self, option) is not None:
                error = UnusedOptionError(
                    f"'{name}' is {kind}, which has no use for {option}=. That option {use}."
                )
                error.option = option
                raise error


class Found(NamedTuple):
    """The sweeps that the options leave, by label, and the options that choose among them.

    `subjects` says what a label's sweep timed, apart from where: a benchmark, or a kernel and key.
    `damaged` counts the files of a folder that could not be read.
    """

    sweeps: dict[str, Sweep]
    choosers: str = ""
    subjects: Mapping[str, str] = {}
    damaged: int = 0

    def warned(self, *lines: str) -> Found:
        return self._replace(sweeps={k: _warned(each, *lines) for k, each in self.sweeps.items()})

    def first(self) -> Sweep:
        """Return the first that has times, with a warning that lists the others."""
        if len(self.sweeps) == 1:
            return next(iter(self.sweeps.values()))
        timed = (label for label, sweep in self.sweeps.items() if sweep.best)
        label = next(timed, next(iter(self.sweeps)))
        others = listed(repr(other) for other in self.sweeps if other != label)
        line = (
            f"This is {label!r}, one of {count(len(self.sweeps), 'sweep')}. "
            f"Choose another with {self.choosers}: {others}."
        )
        return _warned(self.sweeps[label], line)


def _warned(sweep: Sweep, *lines: str) -> Sweep:
    return replace(sweep, warnings=(*sweep.warnings, *lines)) if lines else sweep


def alone(sweep: Sweep) -> Found:
    return Found({sweep.kernel_name: sweep})


class Choice(NamedTuple):
    """A benchmark or a device. Its label says more than its name, and may be the same."""

    number: int | None
    name: str
    label: str


def chosen(option: str, wanted: object, choices: list[Choice], name: str) -> list[Choice]:
    """Return those that have this name or label, else this number, else this within the label."""
    if wanted is None:
        return choices
    if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
        raise ArgumentTypeError(f"{option} must be a name or a number, but got {brief(wanted)}.")
    text = str(wanted)
    found = [each for each in choices if str(each.number) == text]
    if isinstance(wanted, str):
        named = [each for each in choices if text in (each.name, each.label)]
        found = named or found or [c for c in choices if text.casefold() in c.label.casefold()]
    if not found:
        there = listed(dict.fromkeys(f"{each.number} is {each.label!r}" for each in choices))
        raise ArgumentValueError(f"'{name}' has no {option} {wanted!r}. In it, {there}.")
    return found


def listed(items: Iterable[str]) -> str:
    items = list(items)
    shown = ", ".join(shortened(item, 300) for item in items[:_MOST_LISTED])
    return shown + (f" and {len(items) - _MOST_LISTED:,} more" if items[_MOST_LISTED:] else "")
