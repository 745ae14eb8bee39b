"""A table as plain data, which becomes a page's rows, a DataFrame or text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from workbench.support.text import setting, shortened

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
_MAX_CHARS, _MAX_PRINTED_ROWS = 200, 20
# The most rows of each kind that a table has in an HTML report.
REPORT_ROWS = 200


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def percent(share: float) -> str:
    return f"{share:.1%}"


def sort_key(value: Any) -> tuple[int, Any]:
    """Order any values: numbers, tuples of numbers, text, and last those that are missing."""
    if is_missing(value):
        return 3, 0
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, tuple) and all(isinstance(each, Real) for each in value):
        return 1, value
    return 2, setting(value)


@dataclass(frozen=True)
class Column(Generic[T]):
    """A column of a table. `value` is what a DataFrame, a sort and a filter see.

    Times are in seconds there. `format` turns a value into text with its unit, and `cell` makes a
    panel's cell in its place. A filter also matches a row's `aliases`, and columns that are
    `hidden`. If there are `choices`, it refuses any other word.
    """

    name: str
    value: Callable[[T], Any]
    format: Callable[[Any], str] = setting
    numeric: bool = False
    heading: str | None = None
    cell: Callable[[T], object] | None = None
    hidden: bool = False
    aliases: Callable[[T], Iterable[str]] | None = None
    choices: Sequence[str] = ()

    @property
    def percent(self) -> bool:
        """Whether it holds fractions, and shows them as percentages."""
        return self.format in (whole_percent, percent)

    @property
    def title(self) -> str:
        return self.name.replace("_", " ") if self.heading is None else self.heading

    def text(self, item: T) -> str:
        value = self.value(item)
        return "–" if is_missing(value) else shortened(self.format(value), _MAX_CHARS)


@dataclass
class Table(Generic[T]):
    """Rows of `items`, known by position. A column's values are computed when first needed.

    `grouped` gives the rows of each kind that is counted. A shortened table keeps some of each.
    """

    name: str
    items: Sequence[T] = ()
    columns: Sequence[Column[T]] = ()
    grouped: Callable[[], Mapping[str, Sequence[int]]] | None = None
    _values: dict[str, list[Any]] = field(default_factory=dict)

    def values(self, column: Column[T]) -> list[Any]:
        if column.name not in self._values:
            self._values[column.name] = list(map(column.value, self.items))
        return self._values[column.name]

    def sorted(self, rows: Iterable[int], column: Column[T], descending: bool) -> list[int]:
        """Sort the rows by a column. Those with no value come last in either direction."""
        values = self.values(column)
        order = sorted(rows, key=lambda row: sort_key(values[row]), reverse=descending)
        return sorted(order, key=lambda row: is_missing(values[row]))

    def groups(self) -> Mapping[str, Sequence[int]]:
        return self.grouped() if self.grouped else {"": range(len(self.items))}

    def _excerpt(self, most: int) -> Sequence[int]:
        """Return that many rows, taking the first of each group in turn."""
        in_turn = chain.from_iterable(zip_longest(*self.groups().values()))
        return sorted(islice((row for row in in_turn if row is not None), most))

    def frame(self, rows: Sequence[int] | None = None) -> pd.DataFrame:
        import pandas as pd

        chosen = range(len(self.items)) if rows is None else rows
        columns = {}
        for column in self.columns:
            values = [column.value(self.items[row]) for row in chosen]
            # As objects, so that a 64-bit integer beside a float or a gap is not rounded.
            exact = any(type(value) is int and abs(value) > 2**53 for value in values)
            columns[column.name] = pd.Series(values, dtype=object if exact else None)
        return pd.DataFrame(columns)

    def text(self, rows: int = _MAX_PRINTED_ROWS, hint: str = " to_frame() has them all.") -> str:
        shown = [self.items[row] for row in self._excerpt(rows)]
        columns = []
        for column in self.columns:
            # On a page, a failure's reason is under its status.
            if column.hidden and not (column.name == "reason" and any(map(column.value, shown))):
                continue
            cells = [column.title, *(" ".join(column.text(item).split()) for item in shown)]
            pad = str.rjust if column.numeric else str.ljust
            columns.append([pad(cell, max(map(len, cells))) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        if more := len(self.items) - len(shown):
            lines.append(f"… and {more:,} more.{hint}")
        return "\n".join(lines)
