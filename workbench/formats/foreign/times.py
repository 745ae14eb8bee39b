"""A table's column of times: its decimal mark, its units, and the signs that it was cut."""

from __future__ import annotations

import itertools
import re

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.foreign import cells, headings, outcomes
from workbench.formats.foreign.grids import Grid
from workbench.formats.foreign.options import UNITS, Options
from workbench.formats.foreign.roles import Roles
from workbench.formats.foreign.values import run_time, unit_named
from workbench.model.sweep import RIGHT, Trial

# A lost digit divides a time by ten, and a true winner is seldom this far ahead.
_SUSPICIOUS_LEAD = 4


def decimal_of(grid: Grid, time: str) -> str:
    """The times settle it if they can. Among commas, "16,16" elsewhere is more likely a pair."""
    times = grid.columns[time]
    others = () if grid.separator in (",", None) else grid.columns.values()
    if mark := cells.decimal_in(itertools.chain(times, *others)):
        return mark
    row = next((n for n, cell in enumerate(times) if cells.is_either(cell)), None)
    if row is None or ("." in times[row] and grid.separator != ";"):
        return "."
    mark = "." if "." in times[row] else ","
    doubt = f"{times[row]!r} in {grid.place(row)} may have a decimal mark or a thousands separator"
    if grid.separator != ";":
        raise FormatError(f'In \'{grid.name}\', {doubt}. Pass decimal="," or decimal=".".')
    grid.warnings.append(f"{doubt}. It was read as a decimal. Pass decimal= to choose.")
    return mark


def times_of(grid: Grid, roles: Roles, options: Options, decimal: str) -> list[float | None]:
    """Return each row's time in seconds, or None where it has none."""
    stated, given = headings.unit_in(roles.time), unit_named(options.unit)
    if stated and given and stated != given:
        raise ArgumentValueError(
            f"unit={options.unit!r} contradicts the name of the column {roles.time!r}."
        )
    ours = roles.layout == "frame" and roles.time.casefold() in ("time", "time_low", "time_high")
    unit = stated or given or (1.0 if ours else None)
    times: list[float | None] = []
    for row, cell in enumerate(grid.columns[roles.time]):
        text, own_unit = cells.split_unit(cells.folded(cell) if isinstance(cell, str) else cell)
        value = cells.value(text, decimal)
        if isinstance(value, str) and cells.looks_numeric(text):
            raise FormatError(
                f"In {grid.place(row)} of '{grid.name}', the time {cell!r} is not a number with "
                f"the decimal mark {decimal!r}. Mend it, or pass decimal=."
            )
        if isinstance(value, str) and _is_header(grid, row, value):
            raise FormatError(
                f"'{grid.name}' has another header in {grid.place(row)}, with {cell!r} in place of "
                f"{roles.time!r}. Give each table a file of its own."
            )
        if run_time(value, 1.0):
            own_unit = own_unit or _unit_beside(grid, roles, row, stated)
            if not (own_unit or unit):
                raise FormatError(
                    f"The column {roles.time!r} of '{grid.name}' does not give its unit. "
                    f"Pass unit={UNITS}."
                )
        times.append(run_time(value, own_unit or unit or 1.0))
    return times


def _is_header(grid: Grid, row: int, text: str) -> bool:
    """Tell a second table's names or units from a failure. `text` stands in place of a time."""
    if cells.is_blank(text) or outcomes.is_verdict(text):
        return False
    filled = [column[row] for column in grid.columns.values() if column[row] is not None]
    if not all(isinstance(cell, str) and not cells.looks_numeric(cell) for cell in filled):
        return False
    named = headings.time_rank(text) or unit_named(text)
    return bool(named) or any(cell in grid.columns for cell in filled)


def _unit_beside(grid: Grid, roles: Roles, row: int, stated: float | None) -> float | None:
    """Return the unit that a column of units gives a row. `stated` is that in the time's name."""
    if roles.unit is None or cells.is_blank(cell := grid.columns[roles.unit][row]):
        return None
    unit = unit_named(cell)
    if unit and stated in (None, unit):
        return unit
    problem = f"contradicts the name of the column {roles.time!r}" if unit else f"is not {UNITS}"
    raise FormatError(f"In {grid.place(row)} of '{grid.name}', the unit {cell!r} {problem}.")


def cut_warnings(grid: Grid, roles: Roles, trials: list[Trial]) -> list[str]:
    """Many a whole file lacks its last end of line, so it takes a winner with an odd last cell."""
    others = [trial.time for trial in trials[:-1] if trial.status in RIGHT]
    if not (grid.unended and others and trials[-1].time < min(others)):
        return []
    name, (*column, last) = next(reversed(grid.columns.items()))
    if name == roles.time:
        good = [c for c, trial in zip(column, trials, strict=False) if trial.status in RIGHT]
        odd = _looks_cut(last, good, lead=min(others) / trials[-1].time)
    else:
        odd = last is None and None not in column and any(m.name == name for m in roles.marks)
    doubt = f"The fastest row, {grid.place(-1)}, may be cut short: the file ends at {last or ''!r}"
    return [f"{doubt} under {name!r}. If it is whole, end that line."] if odd else []


def _looks_cut(last: str, others: list[str], lead: float) -> bool:
    """It stops at its mark, has fewer decimals than a program gave the rest, or lost a digit."""
    own, *rest = (len(re.sub(r"^[^.,]*.?", "", cell)) for cell in (last, *others))
    printed = len(rest) > 2 and len(set(rest)) == 1 and own < rest[0] > 1
    shorter = len(last) < min(map(len, others)) and (not own or "e" in others[0].lower())
    return last.endswith((".", ",")) or printed or (shorter and lead > _SUSPICIOUS_LEAD)
