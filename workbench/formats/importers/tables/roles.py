"""Which of a table's columns are settings, and which are checks. The rest are metrics."""

from __future__ import annotations

import re
from itertools import compress, takewhile
from statistics import mode

from workbench.errors import FormatError
from workbench.formats.importers.tables import cells, headings, statuses
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import Times
from workbench.formats.options import LoadOptions
from workbench.support.text import listed

_LABEL = re.compile(r"|id|index|run|trial|rank|date|timestamp|notes?|comments?|reason|.*units?")
_SETTING = re.compile(r"\b(use|block|tile|num (warps|stages|ctas)|maxnreg)\b")
_TOTAL = re.compile(r"((grand |sub)?totals?|average|stdd?ev):?", re.I)


def settings_and_checks(
    table: ParsedTable, time: str, times: Times, options: LoadOptions, reserved: list[str]
) -> tuple[list[str], list[str]]:
    """Return the columns that are settings, and those that are checks. `reserved` are neither."""
    checks = [table.find(options.status, "status")] if options.status else []
    settings = [table.find(name, "parameters") for name in options.parameters or ()]
    taken = time, *checks, *settings, *reserved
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
    """Count the configs that these columns tell apart."""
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
