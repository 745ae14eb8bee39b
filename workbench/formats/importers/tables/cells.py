"""What a table's cell holds: a number with either decimal mark, a truth value or a status."""

from __future__ import annotations

import math
import re
from typing import Any

from workbench.formats.importers import kernel_tuner
from workbench.formats.importers.common.durations import unit_named
from workbench.formats.importers.tables import headings
from workbench.model.results.sweep import STATUSES

_BLANKS = (None, "", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none")
_WORDS = {"true": True, "false": False, "inf": math.inf, "-inf": -math.inf}
_FLAGS = {True: True, "yes": True, "y": True, False: False, "no": False, "n": False}
_NUMBER = r"[-+]?(?=[{0}]?\d)(\d*|[1-9]\d?\d?([{1}'\s]\d\d\d)+)([{0}]\d*)?([eE][-+]?\d+)?"
_NUMBERS = {".": re.compile(_NUMBER.format(".", ",")), ",": re.compile(_NUMBER.format(",", "."))}
_WITH_UNIT = re.compile(r"([-+.,\d][-+.,\d\seE]{0,60}?)\s?(%|[^\W\d][^\s\d]{0,11})")
_STATUSES = {headings.words(status): status for status in STATUSES}
_STATUSES |= {headings.words(word): pair[0] for word, pair in kernel_tuner.FAILURES.items()}
_STATUSES |= dict.fromkeys(["pass", "passed", "success", "correct", "no error"], "ok")
_STATUSES |= dict.fromkeys(["fail", "failed", "failure", "error", "skipped", "oom"], "invalid")
_STATUSES |= dict.fromkeys(["incorrect", "mismatch"], "wrong")


def value(cell: Any, decimal: str = ".") -> Any:
    """Return a cell as a number or a truth value if it is one, and else as it is."""
    if not isinstance(cell, str) or len(cell) > 100:
        return cell
    if cell.isdecimal():
        return int(cell)
    if not _NUMBERS[decimal].fullmatch(cell):
        return _WORDS.get(cell.lower(), cell)
    text = re.sub(rf"[^-+\deE{decimal}]", "", cell).replace(",", ".")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def amount(cell: Any, decimal: str) -> tuple[Any, str]:
    """Split '1.5 ms' into 1.5 and 'ms'. Either may be missing: then it is None or ''."""
    found = _WITH_UNIT.fullmatch(cell) if isinstance(cell, str) else None
    number = value(found[1] if found else cell, decimal)
    return number if type(number) in (int, float) else None, found[2] if found else ""


def amounts(values: list[Any], decimal: str) -> list[Any]:
    """Return a metric's values. Cells that share a unit, as '50%' and '75%' do, are numbers."""
    pairs = {cell: amount(cell, decimal) for cell in set(values) if not is_blank(cell)}
    units = {unit for _, unit in pairs.values()}
    shared = len(units) == 1 and "" not in units
    return [None if c not in pairs else pairs[c][0] if shared else c for c in values]


def is_number(cell: Any, marks: str = ".,") -> bool:
    """Tell a number or a duration, by any of these decimal marks."""
    pairs = (amount(cell, mark) for mark in marks)
    return any(number is not None and (not unit or unit_named(unit)) for number, unit in pairs)


def is_blank(cell: Any) -> bool:
    """Tell whether a result is missing. As a setting, "none" or "-" would be a value."""
    return (cell.casefold() if isinstance(cell, str) else cell) in _BLANKS


def flag(cell: Any) -> bool | None:
    return _FLAGS.get(value(cell.casefold()) if isinstance(cell, str) else cell)


def are_flags(values: Any) -> bool:
    return all(flag(cell) is not None or is_blank(cell) for cell in values)


def status(cell: Any) -> str | None:
    return _STATUSES.get(headings.words(cell)) if isinstance(cell, str) else None
