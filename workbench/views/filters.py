"""A table's filter box: words to find, and tests such as `TILE>=16`. Nothing is evaluated."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from workbench.errors import ArgumentValueError, UnknownNameError
from workbench.support.text import duration, rounded, setting, suggestion
from workbench.views.tables import Column, Table, is_missing

_TERM = re.compile(r'(?:(\w+)\s*(<=|>=|!=|==|=|<|>)\s*)?("[^"]*"?|[^\s"]*)')
# The spaces in `8, 16` and `16 × 16` do not separate terms, but those in quotes are kept.
_INNER_SPACES = re.compile(r'("[^"]*")|(?<=,)\s+|(?<=\d)\s+(?=[x×]\s*\d)|(?<=[\d ][x×])\s+(?=\d)')
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)(ns|us|µs|μs|ms|s|%|)")
_DIVISORS = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3, "%": 100}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Test = Callable[[Any], bool]


def matching(table: Table[Any], text: str) -> Sequence[int]:
    """Return the rows that pass every term, in order."""
    rows: Sequence[int] = range(len(table.items))
    for name, sign, word in _TERM.findall(_INNER_SPACES.sub(r"\1", text)):
        word = word.strip('"').lower()
        if not word:
            continue
        if name:
            columns = [column := _column(table, name)]
            test = _test(column, sign, word)
        else:
            columns, test = [each for each in table.columns if not each.numeric], _contains(word)
        columns += [Column(f"{c.name} alias", c.alias) for c in columns if c.alias]
        found = {row for values in map(table.values, columns) for row in rows if test(values[row])}
        rows = [row for row in rows if (row in found) != (sign == "!=")]
    return rows


def _column(table: Table[Any], name: str) -> Column[Any]:
    known = {column.name: column for column in table.columns}
    found = known.get(name) or {k.lower(): v for k, v in known.items()}.get(name.lower())
    if found is None:
        raise UnknownNameError(
            f"There is no column {name!r}.{suggestion(name, known)} There are: {', '.join(known)}."
        )
    return found


def _contains(word: str) -> Test:
    return lambda value: value is not None and word in setting(value).lower()


def _number(column: Column[Any], word: str) -> float | None:
    if not (match := _QUANTITY.fullmatch(word)):
        return None
    if column.format is duration and not match[2].endswith("s"):
        raise ArgumentValueError(f"Give {column.name} a unit, as in {match[1]}us or {match[1]}ms.")
    if word.isdigit() and len(word) < 100:
        return int(word)
    return float(rounded(float(match[1]) / _DIVISORS.get(match[2], 1)))


def _plain(value: Any) -> Any:
    """A grid or a block is compared by its number of blocks or threads, and a float rounded."""
    sizes = isinstance(value, tuple) and all(type(each) is int for each in value)
    return prod(value) if sizes else rounded(value)


def _test(column: Column[Any], sign: str, word: str) -> Test:
    if sign in _ORDERS:
        if (limit := _number(column, word)) is None:
            raise ArgumentValueError(f"'{sign}' needs a number, but got {word!r}.")
        order = _ORDERS[sign]
        return lambda value: isinstance(v := _plain(value), int | float) and order(v, limit)
    words = {word, *word.split(",")}
    numbers = {_number(column, each) for each in words} - {None}
    shapes = {each.replace("x", "×") for each in words}

    def equal(value: Any) -> bool:
        if is_missing(value):
            return False
        shape = isinstance(value, tuple) and column.format(value).replace(" ", "") in shapes
        return shape or _plain(value) in numbers or setting(value).lower() in words

    return equal
