"""Which of a table's rows passed. A check is a column that may say so, such as `correct`."""

from __future__ import annotations

import re
from typing import Any

from workbench.formats.importers.tables import cells, headings
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.options import LoadOptions
from workbench.model.results.sweep import RIGHT
from workbench.support.text import listed

# What true and false mean under each name. Under "status", they are ambiguous.
_MEANINGS = {
    "correct(ness)?|verified|all ?close": {True: "ok", False: "wrong"},
    "valid|ok|pass(ed)?|success": {True: "ok", False: "invalid"},
    "failed|skipped|(exit|return) ?code": {True: "invalid", False: "ok"},
    "status": {},
}
# These words never pass or fail a row. They make a column ambiguous, which is an error.
_FAILURE = r"err(ors?|no)?|fail\w*|wrong|incorrect|mismatch\w*|crash\w*|exception|invalid"
_CHECKING = r"status|result|verdict|check|passed|(valid|verif|correct)\w*|match|diff|exit|nans?"


def meanings(name: str) -> dict[Any, str] | None:
    """Return the statuses that true and false mean under a check's name. Other names give None."""
    text = headings.words(name).removeprefix("is ")
    return next((found for names, found in _MEANINGS.items() if re.fullmatch(names, text)), None)


def is_check(name: str, values: set[Any], hints: bool) -> bool:
    """Tell whether a column is a check, by its name and its `values` in the rows that have times.

    With `hints`, a name such as `max_error` or a mark such as ✗ is enough.
    """
    named = re.search(rf"\b({_FAILURE}|{_CHECKING})\b", headings.words(name))
    text = " ".join(cell for cell in values if isinstance(cell, str))
    noted = re.search(rf"\b({_FAILURE})\b", headings.words(text)) or re.search("[✅-❌]", text)
    if hints and len(values) > 1 and (named or noted):
        return True
    return meanings(name) is not None or any(map(cells.status, values))


def outcomes(
    table: ParsedTable,
    checks: list[str],
    time: str,
    times: list[float | None],
    options: LoadOptions,
) -> list[tuple[str, str]]:
    """Return each row's status and reason. A row that has not plainly failed must plainly pass."""
    said = {name: _statuses(table, name, options) for name in checks}
    found, reasons = [], table.columns.get(table.find("reason"))
    for row, seconds in enumerate(times):
        marks = {name: said[name][table.columns[name][row]] for name in checks}
        marks[time] = _failure(table.columns[time][row]) if seconds is None else "ok"
        status, reason = "pruned" if "pruned" in marks.values() else "ok", ""
        if failed := [name for name in marks if marks[name] not in (None, *RIGHT)]:
            status, reason = str(marks[failed[0]]), f"The table has {table.shown(row, failed[0])}."
        elif unclear := [name for name in marks if marks[name] is None]:
            name, rest = unclear[0], listed(map(repr, unclear[1:]))
            there = listed(repr("" if cell is None else cell) for cell in said[name])
            problem = (
                f"may mean that the row failed. Pass status={name!r} and ok= with what passes, out "
                f"of {there}, or a limit such as '<0.01'. For a setting, pass parameters=."
            )
            raise table.error(row, name, problem + (f" The same goes for {rest}." if rest else ""))
        elif not seconds:
            advice = "Give all its digits, blank it for a failure, delete the row or pass decimal=."
            raise table.error(row, time, f"is no time above zero. {advice}")
        found.append((status, str((reasons and reasons[row]) or reason)))
    return found


def _statuses(table: ParsedTable, name: str, options: LoadOptions) -> dict[Any, str | None]:
    """Return the status for each of a check's values, or None where that is ambiguous."""
    values, truths = dict.fromkeys(table.columns[name]), meanings(name) or {}
    if options.ok is None or name != table.find(str(options.status)):
        return {cell: truths.get(cells.flag(cell)) or cells.status(cell) for cell in values}
    passed = {cell for cell in values if any(_matches(cell, ok) for ok in options.ok)}
    return {c: "ok" if c in passed else _failure(c) for c in values} if passed else values


def _failure(cell: Any) -> str | None:
    return "invalid" if cells.status(cell) in (None, *RIGHT) else cells.status(cell)


def _matches(cell: Any, ok: Any) -> bool:
    text = str(ok).casefold()
    if text.startswith("<") and isinstance(limit := cells.value(text[1:].strip()), int | float):
        return isinstance(cell, int | float) and abs(cell) < limit
    same_text = text == str("" if cell is None else cell).casefold()
    return same_text or cells.value(text) in (cell, cells.flag(cell))
