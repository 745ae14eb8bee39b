"""A table's text as values: numbers with either decimal mark, truth values and quoted text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from workbench.formats.foreign.values import unit_named

_BLANKS = frozenset(("", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"))
_TRUTHS = {"true": True, "false": False}
_SPACES = " \xa0\u202f\u2009"
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\t\r\n]")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
# A spreadsheet makes a number, a date, a time or an error of these.
_CONVERTED = re.compile(
    rf"(?=.*\d)([\d\s.,:/+\-−%$€£¥]|(?<=[\d.])[et](?=[-+\d])|[ap]m|{_MONTH})+"
    r"|\([\d.]+(,\d+)*\)|#[a-z/0]+[!?]",
    re.I,
)
_DIGITS = re.compile(rf"[-+−]?[.,]?[0-9][0-9.,'’{_SPACES}]{{0,60}}([eE][-+]?[0-9]{{1,3}})?")
_WITH_UNIT = re.compile(r"(.{0,70}[0-9.,])\s?([^\W\d_]{1,12})")
_AMOUNT = re.compile(r"(.{0,70}[0-9.,])(\s?%|\s[^\W\d]\S{0,11}|[nuµm]?s)")
_EITHER = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]{{1,60}}|[1-9][0-9]{{0,2}}(?:[{thousands}'’{_SPACES}][0-9]{{3}}){{1,6}}"
    return re.compile(rf"([-+−]?)({whole}|(?=.[0-9]))([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?")


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def trimmed(text: str) -> str:
    return text.strip(_SPACES) if text.strip() else ""


def folded(text: str) -> str:
    """Make full-width letters and digits plain."""
    return unicodedata.normalize("NFKC", text).strip()


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet, or we, would read as something else."""
    return "'" + text if _needs_guard(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _needs_guard(text: str) -> bool:
    if _FORMULA.match(text) or text[:1].isspace():
        return True
    if len(text) > 200:
        return False
    typed = not all(isinstance(value(text, mark), str) for mark in _NUMBERS)
    return typed or is_blank(text) or bool(_CONVERTED.fullmatch(text))


def is_blank(cell: Any) -> bool:
    """Tell whether a result is missing. As a setting, "none" or "-" would be a value."""
    return cell is None or (isinstance(cell, str) and cell.casefold() in _BLANKS)


def split_unit(cell: Any) -> tuple[Any, float | None]:
    """Part '1.5 ms' into '1.5' and the seconds in its unit."""
    found = _WITH_UNIT.fullmatch(cell) if isinstance(cell, str) else None
    unit = unit_named(found[2]) if found else None
    return (found[1], unit) if found and unit else (cell, None)


def looks_numeric(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_DIGITS.fullmatch(split_unit(cell)[0]))


def number(text: str, decimal: str) -> int | float | None:
    found = _NUMBERS[decimal].fullmatch(text)
    if not found or not (found[2] or found[3]):
        return None
    sign, whole, fraction, exponent = found.groups("")
    digits = sign.replace("−", "-") + (whole if whole.isdigit() else re.sub(r"\D", "", whole))
    return float(f"{digits}.{fraction[1:]}{exponent}") if fraction or exponent else int(digits)


def value(cell: Any, decimal: str) -> Any:
    """Return a cell as a number or a truth value if it is one."""
    if not isinstance(cell, str):
        return cell
    if (found := number(cell, decimal)) is not None:
        return found
    if cell.lower() in ("inf", "-inf"):
        return float(cell)
    return _TRUTHS.get(cell.lower(), unguarded(cell))


def amounts(column: list[Any], decimal: str) -> list[int | float | None] | None:
    """Return a column such as '50%' or '610,5 GB/s' as numbers, if all have the same unit."""
    texts, units = {}, set()
    for cell in column:
        if is_blank(cell):
            continue
        found = _AMOUNT.fullmatch(str(cell))
        texts[cell], unit = found.groups() if found else (str(cell), "")
        units.add(unit.strip())
    decimal = decimal_in(texts.values()) or decimal
    numbers = {cell: number(text, decimal) for cell, text in texts.items()}
    return None if len(units) > 1 or None in numbers.values() else list(map(numbers.get, column))


def is_either(cell: Any) -> bool:
    """Tell whether a cell, such as 1,234, is a different number with each decimal mark."""
    return isinstance(cell, str) and bool(_EITHER.fullmatch(split_unit(cell)[0]))


def decimal_in(cells: Iterable[Any]) -> str | None:
    """Return the decimal mark of the first cell that is a number with only one of them."""
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            text = split_unit(cell)[0]
            marks = [mark for mark in _NUMBERS if number(text, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None
