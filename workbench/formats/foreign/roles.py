"""Which of a table's columns hold the time, the outcome, the settings and the metrics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.foreign import cells, headings, outcomes
from workbench.formats.foreign.grids import Grid
from workbench.formats.foreign.options import Options, listed
from workbench.formats.foreign.values import unit_named
from workbench.model.text import suggestion

# The columns of `sweep.to_frame()`, between its settings and its metrics.
FRAME_OUTCOME = ("status", "time", "time_low", "time_high", "tie", "finalist", "emulated", "reason")
FRAME_FACTS = ("grid", "block", "registers", "spills", "shared_mem", "occupancy", "compile_time")
_RESERVED = frozenset((*FRAME_OUTCOME, *FRAME_FACTS))
# Those that other tables do not have.
_FRAME_ONLY = _RESERVED - {"status", "time", "reason", "emulated"}

_REASONS = ("reason", "skip reason", "failure reason")


@dataclass
class Roles:
    """`layout` is "frame" or "csv" for a table that we wrote. `special` has columns by role.

    `marks` are the columns that tell of failures, with any status first. `unit` is a column that
    gives each time's unit.
    """

    layout: str | None
    time: str
    unit: str | None
    special: dict[str, str]
    marks: list[outcomes.Marks]
    parameters: list[str] | None

    def others(self, grid: Grid) -> list[str]:
        taken = {self.time, *self.special.values()}
        taken |= {each.name for each in self.marks if not each.has_values}
        return [name for name in grid.columns if name not in taken]


def roles_in(grid: Grid, options: Options) -> Roles:
    """`parameters` is left as None if it takes a guess from the values."""
    names = list(grid.columns)
    layout, start = _layout(names)
    parameters = names[:start] if layout else None
    if options.parameters is not None:
        parameters = list(dict.fromkeys(_column(grid, n, "parameters") for n in options.parameters))
    free = [name for name in names[start:] if name not in (parameters or ())]
    if options.time is not None:
        time = _column(grid, options.time, "time")
    else:
        time = names[start + 1] if layout else _time_column(grid, free)
    if parameters is not None and time in parameters:
        if options.parameters is not None:
            raise ArgumentValueError(f"{time!r} is the time column, so it cannot be in parameters.")
        parameters.remove(time)
    free = [name for name in free if name != time]
    special = _special(grid, free, layout)
    # In our own tables, any other such name is a metric's.
    judged = [name for name in free if not layout or name == names[start]]
    found = (outcomes.marks_in(n, grid.columns[n]) for n in judged if n not in special.values())
    marks = sorted(filter(None, found), key=lambda each: each.role != "status")
    return Roles(
        layout, time, None if layout else _unit_column(grid, time), special, marks, parameters
    )


def _layout(names: list[str]) -> tuple[str | None, int]:
    """Recognise our own tables, and say where their parameters end."""
    folded = [name.casefold() for name in names]
    for at in range(len(names)):
        if folded[at : at + 4] == ["status", "time", "time_low", "time_high"]:
            return "frame", at
        if folded[at : at + 3] == ["status", "time (ms)", "reason"]:
            return "csv", at
    return None, 0


def _column(grid: Grid, wanted: str, option: str) -> str:
    if wanted in grid.columns:
        return wanted
    close = [name for name in grid.columns if headings.words(name) == headings.words(wanted)]
    if len(close) == 1:
        return close[0]
    raise ArgumentValueError(
        f"{option}= names {wanted!r}, but the columns of '{grid.name}' are "
        f"{listed(map(repr, grid.columns))}.{suggestion(wanted, grid.columns)}"
    )


def _time_column(grid: Grid, names: list[str]) -> str:
    ranks = {name: headings.time_rank(name) for name in names}
    top = max(ranks.values(), default=0)
    if top:
        likely = [name for name in names if ranks[name] == top]
    else:
        likely = [n for n in names if any(cells.split_unit(c)[1] for c in grid.columns[n])]
    if len(likely) == 1:
        return likely[0]
    problem = "several columns that could be the time" if likely else "no column named as a time"
    raise FormatError(
        f"'{grid.name}' has {problem}. Pass time= with one of {listed(map(repr, likely or names))}."
    )


def _unit_column(grid: Grid, time: str) -> str | None:
    """A plain 'unit' may be a metric's, or a part of the GPU, so its cells must bear it out."""
    for name, column in grid.columns.items():
        timely = len(headings.words(name)) > 1 or any(map(unit_named, column))
        if timely and headings.is_unit_of(name, time):
            return name
    return None


def _special(grid: Grid, names: list[str], layout: str | None) -> dict[str, str]:
    special: dict[str, str] = {}
    spelt = {" ".join(headings.words(name)): name for name in reversed(names)}

    if reason := next((spelt[n] for n in _REASONS[: 1 if layout else None] if n in spelt), None):
        special["reason"] = reason
    if name := spelt.get("emulated"):
        filled = (cell for cell in grid.columns[name] if not cells.is_blank(cell))
        if None not in map(outcomes.flag, filled):
            special["emulated"] = name
    if layout == "frame":
        special |= {name.casefold(): name for name in names if name.casefold() in _FRAME_ONLY}
    return special


def guessed_parameters(
    grid: Grid, roles: Roles, values: dict[str, list[Any]]
) -> tuple[list[str], list[str]]:
    """Return the columns that look like settings, and a warning unless that is plain.

    Settings come before the time, and results after it, unless a column's name or values say
    otherwise, or the rows cannot be told apart without it.
    """
    names = list(grid.columns)
    free = [name for name in values if name != roles.unit]
    before = [name for name in names[: names.index(roles.time)] if name in free]
    unmeasured = [name for name in free if not _is_measured(values[name])]
    possible = [name for name in unmeasured if not headings.is_result(name)]

    def configs(settings: list[str]) -> int:
        return len(set(zip(*(values[name] for name in settings), strict=True))) or 1

    found = [name for name in possible if name in before or headings.is_setting(name)]
    if configs(found) < len(grid.lines):
        found = possible
        for name in (n for n in unmeasured if n in before and not headings.is_never_setting(n)):
            if configs([*found, name]) > configs(found):
                found = [each for each in free if each in found or each == name]
    metrics = [name for name in free if name not in found]
    # A result in whole numbers may have any name. Its values are odd, and it tells no rows apart.
    odd = (n for n in found[1:] if not headings.is_setting(n) and _is_irregular(values[n]))
    doubtful = any(configs([n for n in found if n != name]) == len(grid.lines) for name in odd)
    by_name = set(found) <= set(possible) and all(map(headings.is_result, metrics))
    if found == before and by_name and not doubtful:
        return found, []
    settings, rest = (listed(map(repr, each)) or "none" for each in (found, metrics))
    return found, [
        f"The settings were guessed to be {settings}, and the metrics {rest}. "
        "Pass parameters= to choose."
    ]


def _is_measured(column: list[Any]) -> bool:
    """A setting's fractions repeat or are short, as in 0.25. A measurement's do neither."""
    filled = [value for value in column if value is not None]
    long = any(isinstance(value, float) and float(f"{value:.2g}") != value for value in filled)
    fractions = any(isinstance(value, float) and not value.is_integer() for value in filled)
    return not filled or (long and fractions and len(set(filled)) > len(filled) / 2)


def _is_irregular(column: list[Any]) -> bool:
    """A setting's whole numbers repeat, or are small or round, as 3, 96 and 1000 are."""
    whole = [value for value in column if type(value) is int]
    return len(set(whole)) > max(len(column) / 2, 1) and any(n > 16 and n % 8 for n in whole)


def unprefixed(name: str, prefix: str, names: set[str]) -> str:
    """Take off the prefix that our writers put on a name that clashed with another column's."""
    base = name
    while base.startswith(prefix):
        base = base.removeprefix(prefix)
    clashed = base in names or base.casefold() in _RESERVED
    return base if clashed and prefix + name not in names else name
