"""A table's column of times: which it is, its decimal mark and its unit."""

from __future__ import annotations

from itertools import chain

from workbench.errors import FormatError
from workbench.formats.importers.common.durations import UNITS, seconds, unit_named
from workbench.formats.importers.tables import cells, headings
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.support.text import listed

Times = list[float | None]


def time_column(table: ParsedTable, wanted: str | None) -> str:
    """Return the column that the option `time` names, or else the one named as a time."""
    likely = [table.find(wanted, "time")] if wanted else [*filter(headings.is_time, table.columns)]
    if len(likely) == 1 and not headings.is_rate(likely[0]):
        return likely[0]
    problem = "several columns of times" if likely[1:] else "no column named as a time"
    if rates := [*filter(headings.is_rate, likely or table.columns)]:
        problem = f"a rate or a count under {listed(map(repr, rates))}, in place of a time"
    others = listed(repr(n) for n in (likely if likely[1:] else table.columns) if n not in rates)
    raise FormatError(f"'{table.name}' has {problem}. Pass time= with one of {others}.")


def decimal_of(table: ParsedTable, time: str) -> str:
    """Return the decimal mark: that of the first number which allows only one.

    In a comma-separated file and in a DataFrame, only the column of times is looked at.
    """
    others = table.columns.values() if table.separator not in (",", None) else ()
    for cell in dict.fromkeys(chain(table.columns[time], *others)):
        if len(marks := [mark for mark in ".," if cells.is_number(cell, mark)]) == 1:
            return marks[0]
    texts = {row: str(c) for row, c in enumerate(table.columns[time]) if cells.is_number(c)}
    if table.separator == ";" and all("," in text for text in texts.values()):
        return ","
    for row, text in texts.items():
        if "," in text or (table.separator == ";" and "." in text):
            raise table.error(row, time, 'may have thousands. Pass decimal="," or decimal=".".')
    return "."


def times_of(table: ParsedTable, time: str, given: str | None, decimal: str) -> Times:
    """Return each row's seconds: None for a plain failure, and 0 for a zero or for other text."""
    stated = headings.unit_word(time)
    named = (table.find(f"{each} unit{s}") for each in (time, "time", "") for s in ("", "s"))
    beside = next((n for n in named if n and any(map(unit_named, table.columns[n]))), None)
    times: Times = []
    for row, cell in enumerate(table.columns[time]):
        number, own = cells.amount(cell, decimal)
        unit = unit_named(own or (beside and table.columns[beside][row]) or given or stated)
        if seconds(number, 1) and (not unit or unit_named(stated) not in (None, unit)):
            advice = f"Give one in the name or the cell, or pass unit={UNITS}."
            raise table.error(row, time, f"has no unit of time, or two that differ. {advice}")
        unclear = number is None and not (cells.is_blank(cell) or cells.status(cell))
        times.append(0.0 if unclear else seconds(number, unit or 1))
    return times
