"""A sweep from a table, with a trial for each row. docs/reading.md states the rules."""

from __future__ import annotations

import math
import re
from itertools import chain, compress, takewhile
from statistics import mode
from typing import Any

from workbench.errors import FormatError
from workbench.formats.importers import cells, headings, statuses
from workbench.formats.importers.columns import ParsedTable
from workbench.formats.importers.options import TABLE_OPTIONS, UNITS, LoadOptions, listed
from workbench.formats.importers.settings import configs_of
from workbench.formats.importers.values import reported, seconds, unit_named
from workbench.model.results.sweep import RIGHT, Sweep, Trial

Columns = dict[str, list[Any]]
Times = list[float | None]

# Our exports have a column for each of these fields of a sweep, where it is true.
FLAGS = ("emulated", "ended_early")
_LABEL = re.compile(r"|id|index|run|trial|rank|date|timestamp|notes?|comments?|reason|.*units?")
_SETTING = re.compile(r"\b(use|block|tile|num (warps|stages|ctas)|maxnreg)\b")
_TOTAL = re.compile(r"((grand |sub)?totals?|average|stdd?ev):?", re.I)
_MANTISSA = re.compile(r"[1-9]([.,]\d*)?(e.\d?)?", re.I)


def read(table: ParsedTable, options: LoadOptions) -> Sweep:
    options.allow(table.name, "a table", *TABLE_OPTIONS)
    time = time_column(table, options.time)
    decimal = options.decimal or decimal_of(table, time)
    times = times_of(table, time, options.unit, decimal)
    values = {n: [cells.value(c, decimal) for c in column] for n, column in table.columns.items()}
    parsed = table._replace(columns=values)
    settings, checks = _roles(parsed, time, times, options)
    outcomes = statuses.outcomes(parsed, checks, time, times, options)
    times = [times[n] if status in RIGHT else None for n, (status, _) in enumerate(outcomes)]
    last = list(values)[-1]
    unended = table.rows and not table.ends_in_newline and last in (time, *settings, *checks)
    if unended and _may_be_cut(table.columns[last], last == time, times, decimal):
        raise table.error(-1, last, "may be cut short. Delete the row, or end its line.")
    taken = time, *map(table.find, ("status", "reason", *FLAGS)), *settings
    metrics = {name: cells.amounts(values[name], decimal) for name in values if name not in taken}
    # In a DataFrame, text such as "8" is meant as text.
    chosen = {n: as_whole(values[n] if table.separator else table.columns[n]) for n in settings}
    return sweep_of(table, chosen, metrics, outcomes, time, times)


def sweep_of(
    table: ParsedTable,
    settings: Columns,
    metrics: Columns,
    outcomes: list[Any],
    time: str,
    times: Times,
) -> Sweep:
    def row(columns: Columns, n: int) -> dict[str, Any]:
        return {name: column[n] for name, column in columns.items() if column[n] is not None}

    configs, warnings = configs_of([row(settings, n) for n in range(len(times))])
    trials = []
    for n, (status, why) in enumerate(outcomes):
        took = times[n] if status in RIGHT else None
        trials.append(Trial(configs[n], status, why, reported_time=took, metrics=row(metrics, n)))
    emulated, early = (any(map(cells.flag, table.columns.get(table.find(n), ()))) for n in FLAGS)
    method = f"reported in the column {time!r}"
    return reported(trials, method, warnings, emulated=emulated, ended_early=early or None)


def as_whole(values: list[Any]) -> list[Any]:
    """Return a column of floats such as 128.0 as whole numbers. pandas makes those at a gap."""
    whole = all(v is None or (isinstance(v, float) and v.is_integer()) for v in values)
    return [None if v is None else int(v) for v in values] if whole else values


def time_column(table: ParsedTable, wanted: str | None) -> str:
    likely = [table.find(wanted, "time")] if wanted else [*filter(headings.is_time, table.columns)]
    if len(likely) == 1 and not headings.is_rate(likely[0]):
        return likely[0]
    problem = "several columns of times" if likely[1:] else "no column named as a time"
    if rates := [*filter(headings.is_rate, likely or table.columns)]:
        problem = f"a rate or a count under {listed(map(repr, rates))}, in place of a time"
    others = listed(repr(n) for n in (likely if likely[1:] else table.columns) if n not in rates)
    raise FormatError(f"'{table.name}' has {problem}. Pass time= with one of {others}.")


def decimal_of(table: ParsedTable, time: str) -> str:
    """The first number that allows only one mark settles it. Among commas, only a time can."""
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


def _roles(
    table: ParsedTable, time: str, times: Times, options: LoadOptions
) -> tuple[list[str], list[str]]:
    """Return the columns that are settings, and those that are checks."""
    checks = [table.find(options.status, "status")] if options.status else []
    settings = [table.find(name, "parameters") for name in options.parameters or ()]
    taken = time, *checks, *settings, *map(table.find, FLAGS)
    free = [name for name in table.columns if not (name in taken or headings.is_duration(name))]
    seen = {name: set(compress(table.columns[name], times)) for name in free}
    checks += [name for name in free if statuses.is_check(name, seen[name], not options.status)]
    if options.parameters is None:
        settings = _leading(table, time, [name for name in free if name not in checks])
    # A yes or no is a check too, unless it is named as a setting or alone tells configs apart.
    for name in [name for name in free if len(seen[name]) > 1 and cells.are_flags(seen[name])]:
        others = [other for other in settings if other != name]
        needed = _distinct(table, others) < _distinct(table, settings)
        if not (needed or options.status or _SETTING.search(headings.words(name))):
            settings, checks = others, [*checks, name]
    for name in settings if table.rows else ():
        _require_configs(table, name, mixed=options.parameters is not None)
    return settings, checks


def _leading(table: ParsedTable, time: str, names: list[str]) -> list[str]:
    """Return those before the time, unless a later one is named or needed as a setting."""
    names = [n for n in names if not (headings.is_rate(n) or _LABEL.fullmatch(headings.words(n)))]
    before = [name for name in takewhile(lambda name: name != time, table.columns) if name in names]
    after = listed(map(repr, names[len(before) :]))
    if _distinct(table, names) > _distinct(table, before) or _SETTING.search(headings.words(after)):
        advice = "Pass parameters= with all the columns that are settings."
        raise FormatError(f"'{table.name}' may have settings after its time: {after}. {advice}")
    return before


def _distinct(table: ParsedTable, names: list[str]) -> int:
    return len(set(zip(*(table.columns[name] for name in names), strict=True))) or 1


def _require_configs(table: ParsedTable, setting: str, mixed: bool) -> None:
    """Refuse a total and, unless they may be `mixed`, blanks, text and numbers in one column."""
    kinds = [(cell is None, isinstance(cell, str)) for cell in table.columns[setting]]
    usual = mode(kinds)
    for row, cell in enumerate(table.columns[setting]):
        if isinstance(cell, str) and _TOTAL.fullmatch(cell):
            raise table.error(row, setting, "is not a config. Delete the row, or rename it.")
        if kinds[row] != usual and not mixed:
            advice = "Delete the row or, if it is a config, pass parameters=."
            raise table.error(row, setting, f"is unlike the other rows. {advice}")


def _may_be_cut(column: list[Any], is_time: bool, times: Times, decimal: str) -> bool:
    """Tell whether the winner could change if the last cell of this column went on."""
    cell, last, rival = column[-1] or "", times[-1], min(filter(None, times[:-1]), default=math.inf)
    if is_time and (not cell or (_MANTISSA.fullmatch(cell) and re.search(r"\d[eE]", str(column)))):
        return True
    if not last or last >= rival:
        return False
    if not is_time:
        return not (cells.status(cell) or (cell and cells.are_flags(column)))
    number, longer = (cells.amount(text, decimal)[0] for text in (cell, cell + "9" * 9))
    return not re.search(r"[a-zA-Z]", cell) and last * (longer or math.inf) / number > rival
