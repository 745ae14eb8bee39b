"""Parses a CSV file or a DataFrame into named columns of cells, and finds a file's header."""

from __future__ import annotations

import csv
import io
import re
from decimal import Decimal
from itertools import islice, pairwise
from typing import Any, NamedTuple

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.importers.common.durations import unit_named
from workbench.formats.importers.common.json_values import frozen, reading
from workbench.formats.importers.tables import cells, headings
from workbench.support.text import count, listed, shortened, suggestion

MAX_LINES, MAX_COLUMNS, MAX_CELLS = 1_000_000, 1_000, 20_000_000
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 100_000
# Only this engine tells a missing cell from an empty one.
_AS_TEXT: Any = {"engine": "python", "dtype": object, "na_filter": False, "skip_blank_lines": False}


class ParsedTable(NamedTuple):
    """Columns of cells by name, in which an empty cell is None.

    `rows` numbers the rows as a spreadsheet or the DataFrame does. A DataFrame has no `separator`.
    """

    name: str
    columns: dict[str, list[Any]]
    rows: list[int]
    separator: str | None = None
    ends_in_newline: bool = True

    def shown(self, row: int, column: str) -> str:
        cell = self.columns[column][row]
        return f"{'a blank' if cell is None else shortened(repr(cell), 300)} under {column!r}"

    def error(self, row: int, column: str, problem: str) -> FormatError:
        cell = self.shown(row, column)
        return FormatError(f"In row {self.rows[row]} of '{self.name}', {cell} {problem}")

    def find(self, wanted: str, option: str = "") -> str:
        """Return the column of this name in any case, or "". One that `option` names must exist."""
        close = (name for name in self.columns if headings.words(name) == headings.words(wanted))
        found = wanted if wanted in self.columns else next(close, "")
        if option and not found:
            there = f"{listed(map(repr, self.columns))}.{suggestion(wanted, self.columns)}"
            raise ArgumentValueError(f"{option}= names {wanted!r}, but '{self.name}' has {there}")
        return found


def of_frame(frame: Any, name: str = "DataFrame") -> ParsedTable:
    _check_size(name, *frame.shape)
    numbered = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    frame = frame.reset_index(drop=numbered or frame.index.name in frame).dropna(how="all")
    with reading(name, "table"):
        rows = [[*map(_plain, r)] for r in frame.astype(object).where(frame.notna(), None).values]
    return ParsedTable(
        name, _named([str(n).strip() for n in frame.columns], rows), frame.index.tolist()
    )


def _plain(cell: Any) -> Any:
    if hasattr(cell, "total_seconds"):
        return f"{cell / type(cell)(seconds=1)} s"
    cell = float(cell) if isinstance(cell, Decimal) else cell
    cell = frozen(cell.tolist() if hasattr(cell, "tolist") else cell)
    return cell if isinstance(cell, int | float | tuple | None) else str(cell)


def of_text(text: str, name: str, time: str | None) -> ParsedTable | None:
    """Return the table in a file's text, or None if it has no header. `time` is the option."""
    import pandas as pd

    if not (header := _header(text[:_HEAD_CHARACTERS], time)):
        return None
    top, mark, names = header
    _check_size(name, max(text.count("\n"), text.count("\r")), width := len(names))
    body = io.StringIO("".join(islice(io.StringIO(text, newline=""), top, None)), newline="")
    with reading(name, "table"):
        spare = range(2 * width)  # For rows that are too long.
        frame = pd.read_csv(body, sep=mark, names=spare, skipinitialspace=True, **_AS_TEXT)
    rows = {}
    for number, row in enumerate(map(_trimmed, frame.values.tolist()), top + 1):
        if 0 < len(row) < width or any(row[width:]):
            raise FormatError(
                f"Row {number} of '{name}' has {count(len(row), 'cell')}, but the header has "
                f"{width}. Delete a note or a cut row, and quote a cell that has {mark!r}."
            )
        if row and row[:width] != names:
            rows[number] = [cell or None for cell in row]
    return ParsedTable(name, _named(names, [*rows.values()]), [*rows], mark, text[-1] in '\n\r"')


def _trimmed(record: list[Any]) -> list[str]:
    """Return no cells for an empty row, or for a rule such as Markdown's |---|."""
    row = [cell.strip(" \t\xa0") for cell in record if isinstance(cell, str)]
    return [] if re.fullmatch(r"[-=:+| ]*", "".join(row)) else row


def _header(head: str, time: str | None) -> tuple[int, str, list[str]] | None:
    """Return the header's line, separator and names. Failing that, a row for the error to cite."""
    headers, others = [], []
    for mark in [mark for mark in "\t;|," if mark in head] or " ":
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=mark, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in map(_trimmed, islice(reader, _HEAD_ROWS)) if row]
        for (line, names), (_, below) in pairwise(rows if rows[1:] else [*rows, (0, [])]):
            while not names[-1]:
                names.pop()
            if sum(map(bool, names)) > 1 and not any(map(cells.is_number, names)):
                if _is_header(names, below or [""] * len(names), time):
                    headers.append((next(n for n, row in rows if row == names), mark, names))
                elif any(map(cells.is_number, below)) or any(map(headings.is_time, names)):
                    others.append((line, mark, names))
    return min(headers or others, key=lambda header: header[0], default=None)


def _is_header(names: list[str], below: list[str], time: str | None) -> bool:
    """Tell a header from a title that names a time, whose next row is another width or a header."""
    if len(below) < len(names) or any(below[len(names) :]):
        return False
    times = [n for n, name in enumerate(names) if headings.is_time(name) or name == time]
    if any(map(cells.is_number, below)) or not (time in below or any(map(headings.is_time, below))):
        return bool(times)
    return any(cells.status(below[n]) or unit_named(below[n].strip("()[]")) for n in times)


def _check_size(name: str, lines: int, columns: int) -> None:
    if lines > MAX_LINES or columns > MAX_COLUMNS or lines * columns > MAX_CELLS:
        limit = f"{MAX_LINES:,} lines, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise FormatError(f"'{name}' is over the limit for a table: {limit}.")


def _named(names: list[str], rows: list[list[Any]]) -> dict[str, list[Any]]:
    """Leave out pandas's index and an empty margin, and number the names that repeat."""
    columns: dict[str, list[Any]] = {}
    for n, name in enumerate(names):
        column = [row[n] for row in rows]
        unnamed = name in ("", "Unnamed: 0") and not columns
        if not (unnamed and all(cells.is_number(cell or 0) for cell in column)):
            columns[f"{name} #{n + 1}" if name in columns else name or f"column {n + 1}"] = column
    return columns
