"""A table's filter box: words to find, and tests such as `TILE>=16`. Nothing is evaluated.

Text that could be read in another way is an error, so that no term is ever dropped in silence.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

from workbench.errors import ArgumentValueError, UnknownNameError
from workbench.support.text import duration, listed, rounded, setting, shortened, suggestion
from workbench.views.tables import Column, Table, is_missing

MAX_CHARS = 2000

_SIGN = r"\s*(<=|>=|!=|==|=|<|>)\s*"
_SEPARATOR = re.compile(r"(?:[\s,;&]|\band\b(?!\s*[<>=!]))*", re.I)
_ANY_NAME = re.compile(rf'([^\s,;&<>=!"]+){_SIGN}')
_QUOTED = r"""(?:"[^"]*"?|'[^']*'?)"""
_WORD = re.compile(rf'({_QUOTED})|([^\s,;&"]+)')
# Text in quotes or brackets, sizes such as `16 × 16`, a number and its unit, or one word.
_VALUE = re.compile(
    rf"{_QUOTED}|\([^()]*\)|\d+(?:\s*[x×]\s*\d+)+(?!\w)|\d{{1,3}}(?:,\d{{3}})+\s*B\b"
    r'|[\d.]+\s+(?:[nuµμm]?s\b|%|B\b)(?!\s*[<>=!])|[^\s,;&"]+'
)
_NEXT_VALUE = re.compile(r"\s*,\s*(?=[^\s,;&])")
_STRAY_NUMBER = re.compile(r"\s+([\d.]+)(?![^\s,;&])")
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([nuµμm]?s|[%b×x]?)")
# What else a column of numbers may hold.
_OTHER_NUMERIC = re.compile(r"true|false|none|-?inf|\(.*\)|\d+(?:\s*[x×]\s*\d+)+")
_DIVISORS = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3, "%": 100}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Test = Callable[[Any], bool]


class _Term(NamedTuple):
    """With no `column`, its one word is looked for in every column of text."""

    column: Column[Any] | None
    sign: str
    words: list[str]


def matching(table: Table[Any], text: str) -> Sequence[int]:
    """Return the rows that pass every term, in order."""
    if len(text) > MAX_CHARS:
        raise ArgumentValueError(f"A filter may have at most {MAX_CHARS:,} characters.")
    rows: Sequence[int] = range(len(table.items))
    for column, sign, words in _Parser(table, text).terms():
        if column:
            columns, test = [column], _test(column, sign, words)
        else:
            columns, test = [c for c in table.columns if not c.numeric], _contains(words[0])
        found = {row for values in map(table.values, columns) for row in rows if test(values[row])}
        for aliases in (each.aliases for each in columns if each.aliases):
            found.update(row for row in rows if any(map(test, aliases(table.items[row]))))
        rows = [row for row in rows if (row in found) != (sign == "!=")]
    return rows


class _Parser:
    def __init__(self, table: Table[Any], text: str) -> None:
        self._table, self._text, self._at = table, text, 0
        self._columns = {each.title: each for each in table.columns if each.title}
        self._columns |= {each.name: each for each in table.columns}
        # A column's name may have spaces and signs in it, as "GB/s" and "vs best" do.
        names = "|".join(map(re.escape, sorted(self._columns, key=len, reverse=True)))
        self._known_name = re.compile(f'"?({names})"?{_SIGN}', re.I)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _starts_a_test(self, at: int) -> bool:
        return any(each.match(self._text, at) for each in (self._known_name, _ANY_NAME))

    def terms(self) -> Iterator[_Term]:
        while self._take(_SEPARATOR) and self._at < len(self._text):
            if test := self._take(self._known_name) or self._take(_ANY_NAME):
                column = self._column(test[1])
                # With no value yet, it is still being typed.
                if words := self._values(column):
                    yield _Term(column, test[2], words)
                if stray := _STRAY_NUMBER.match(self._text, self._at):
                    raise ArgumentValueError(
                        f"Put a comma before {stray[1]}, if it is another value."
                    )
            elif word := self._word():
                yield _Term(None, "", [word])

    def _word(self) -> str:
        match = self._take(_WORD)
        assert match
        quoted, bare = match.groups()
        if bare and (bare.lower() in ("or", "not") or re.search(r"[<>=|]|^!", bare)):
            raise ArgumentValueError(
                f"Cannot read {shortened(bare, 40)!r}. A row must pass every term. Write A=1,2 "
                'for either value, A!=1 for any other, and "in quotes" to look for text.'
            )
        return (bare or _unquoted(quoted)).lower()

    def _column(self, name: str) -> Column[Any]:
        by_lower_case = {key.lower(): column for key, column in self._columns.items()}
        if found := self._columns.get(name) or by_lower_case.get(name.lower()):
            return found
        known = [each.name for each in self._table.columns]
        raise UnknownNameError(
            f"There is no column {shortened(name, 40)!r}.{suggestion(name, known)} "
            f"There are: {listed(known, 40)}."
        )

    def _values(self, column: Column[Any]) -> list[str]:
        words = []
        while value := self._phrase(column) or self._take(_VALUE):
            words.append(_unquoted(value[0]).lower())
            comma = _NEXT_VALUE.match(self._text, self._at)
            if not comma or self._starts_a_test(comma.end()):
                break
            self._at = comma.end()
        return words

    def _phrase(self, column: Column[Any]) -> re.Match[str] | None:
        """Take a value of several words, such as `unsigned int`, if the column has it."""
        values = () if column.numeric else self._table.values(column)
        texts = {*column.choices, *(each for each in values if isinstance(each, str))}
        rest = self._text[self._at :].lower()
        fitting = [
            each for each in texts if re.search(r"[\s,]", each) and rest.startswith(each.lower())
        ]
        return self._take(re.compile(f".{{{max(map(len, fitting))}}}", re.S)) if fitting else None


def _unquoted(text: str) -> str:
    return text[1:].removesuffix(text[0]) if text[0] in "'\"" else text


def _contains(word: str) -> Test:
    return lambda value: value is not None and word in setting(value).lower()


def _number(column: Column[Any], word: str) -> float | None:
    if not (match := _QUANTITY.fullmatch(word.replace(",", "") if word.endswith("b") else word)):
        return None
    if column.percent and not match[2] and float(match[1]) > 1:
        raise ArgumentValueError(f"{column.name} is a share. Write {match[1]}%, or a fraction.")
    if column.format is duration and not match[2].endswith("s"):
        raise ArgumentValueError(f"Give {column.name} a unit, as in {match[1]}us or {match[1]}ms.")
    if word.isdigit() and len(word) < 100:
        return int(word)
    return float(rounded(float(match[1]) / _DIVISORS.get(match[2], 1)))


def _plain(value: Any) -> Any:
    """A grid or a block is compared by its number of blocks or threads, and a float rounded."""
    sizes = isinstance(value, tuple) and all(type(each) is int for each in value)
    return prod(value) if sizes else rounded(value)


def _test(column: Column[Any], sign: str, words: list[str]) -> Test:
    if any(re.fullmatch(r"0\d\d", word) for word in words[1:]):
        raise ArgumentValueError("Commas separate values. Write a number such as 1024 without any.")
    if sign in _ORDERS:
        if len(words) > 1 or (limit := _number(column, words[0])) is None:
            raise ArgumentValueError(
                f"'{sign}' needs one number, but got {shortened(', '.join(words), 40)!r}."
            )
        order = _ORDERS[sign]
        return lambda value: isinstance(v := _plain(value), int | float) and order(v, limit)
    choices = [each.lower() for each in column.choices]
    if odd := [word for word in words if choices and word not in choices]:
        raise ArgumentValueError(
            f"{column.name} is never {shortened(odd[0], 40)!r}. "
            f"It is one of: {', '.join(column.choices)}."
        )
    numbers = {_number(column, word) for word in words} - {None}
    shown = {_compact(word) for word in words}
    for word in words if column.numeric else ():
        if not (_number(column, word) is not None or _OTHER_NUMERIC.fullmatch(word)):
            raise ArgumentValueError(
                f"Cannot read {shortened(word, 40)!r} as a value of {column.name}. For either of "
                "two values, write as in A=8,16."
            )

    def equal(value: Any) -> bool:
        if is_missing(value):
            return False
        if _plain(value) in numbers or setting(value).lower() in words:
            return True
        return isinstance(value, tuple | float) and _compact(column.format(value)) in shown

    return equal


def _compact(text: str) -> str:
    """Spell a value alike, whether it is typed or as a table shows it."""
    return text.lower().replace(" ", "").replace("×", "x").replace("µ", "u").replace("μ", "u")
