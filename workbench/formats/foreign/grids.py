"""A CSV file or a DataFrame as named columns, without the title, the gaps and the totals."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.errors import FormatError
from workbench.formats.foreign import cells, rows
from workbench.formats.foreign.options import listed
from workbench.formats.foreign.rows import MAX_COLUMNS, Line, has_status, is_units
from workbench.formats.foreign.values import frozen, reading, with_unit
from workbench.formats.unpacking import unknown_format

if TYPE_CHECKING:
    import pandas as pd

MAX_LINES = 1_000_000
MAX_CELLS = 20_000_000
# The header is looked for in this many characters.
_HEADER_CHARACTERS = 1 << 20

# What pandas calls a column that had no name, which is how it writes its index.
_UNNAMED = re.compile(r"(unnamed: \d+)?", re.I)
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|best):?", re.I)
_JSON_MEMBER = re.compile(r'^[ \t]*\{\s*"\w+"\s*:', re.M)


@dataclass
class Grid:
    """`separator` is None for a DataFrame, whose cells need not be text. An empty cell is None.

    `unended` is for a file that stops in its last row's last cell, with no end of line.
    """

    name: str
    separator: str | None
    columns: dict[str, list[Any]]
    lines: list[int]
    warnings: list[str] = field(default_factory=list)
    unended: bool = False

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"


def of_frame(frame: pd.DataFrame) -> Grid:
    name = "DataFrame"
    _check_size(name, *frame.shape)
    if named := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(named)
    frame = frame.reset_index(drop=True).dropna(how="all")
    names, columns = [], []
    with reading(name, "table"):
        for label, column in frame.items():
            names.append(" ".join(map(str, label if isinstance(label, tuple) else [label])).strip())
            if column.dtype.kind == "m":
                column = column.map(lambda span: f"{span.value / 1e9} s", na_action="ignore")
            pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
            columns.append([None if missing else _plain(cell) for cell, missing in pairs])
    return Grid(name, None, _named(names, columns), frame.index.tolist())


def _plain(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        return cells.value(str(cell), ".")
    cell = frozen(cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell)
    return cell if isinstance(cell, Hashable) else str(cell)


def of_text(text: str, name: str, time: str | None) -> Grid | None:
    """Return the table in a file's text, or None if it has no header with rows that fit it."""
    head = text[:_HEADER_CHARACTERS]
    if _JSON_MEMBER.search(head[:4096]):
        raise unknown_format(name, " It looks like JSON, but with other text before it.")
    if not (headers := rows.headers(head, time)):
        return None
    if "\0" in head.rstrip("\0"):
        raise unknown_format(name, " It has NUL characters, which text does not.")
    separator, start = headers[0].separator, headers[0].line
    marks = 0 if separator == " " else text.count(separator)
    _check_size(name, max(text.count("\n"), text.count("\r")), 1, marks)
    with reading(name, "table"):
        lines = rows.rows_of(text.rstrip("\0"), separator, start)
        _, header = next(lines)
        body: list[Line] = []
        for row in lines:
            _check_size(name, len(body) + 1, max(len(header), len(row[1])))
            if row[1] != header:
                body.append(row)
        grid = _grid(name, separator, header, body, text.rstrip(" \t").endswith(("\n", "\r")))
    if above := [each.line for each in headers if each.times and each.first_trial < start]:
        grid.warnings.append(f"The table at line {start} was read, and not that at {min(above)}.")
    return grid


def _check_size(name: str, lines: int, columns: int, marks: int = 0) -> None:
    if lines > MAX_LINES or columns > MAX_COLUMNS or max(lines * columns, marks) > MAX_CELLS:
        raise FormatError(
            f"'{name}' is over the limit for a table: {MAX_LINES:,} lines, {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells."
        )


def _grid(name: str, separator: str, header: list[str], body: list[Line], ended: bool) -> Grid:
    warnings, width = [], len(header)
    header = list(map(cells.unguarded, header))
    if body and is_units(first := body[0][1]):
        body = [each for each in body if each[1] != first]
        bare = (unit.strip("()[]") for unit in first)
        units = ["" if cells.is_blank(unit) else unit for unit in bare]
        header = list(map(with_unit, header, units + [""] * width))
    last = body[-1][0] if body and not ended else None
    if len(body) > 1 and not ended and len(body[-1][1]) < width == len(body[-2][1]):
        warnings.append(f"Line {body.pop()[0]} was left out, as it is cut short.")
    if asides := _asides(body):
        lines = listed(map(str, sorted(asides)))
        warnings.append(f"These lines were left out, as notes or totals: {lines}.")
        body = [each for each in body if each[0] not in asides]
    for line, row in body:
        if any(row[width:]):
            raise ValueError(
                f"line {line} has {len(row)} cells, but the header has {width}. A cell with "
                f"{separator!r} in it needs quotes"
            )
        row += [""] * (width - len(row))
    columns = [[row[n] or None for _, row in body] for n in range(width)]
    kept = [line for line, _ in body]
    return Grid(name, separator, _named(header, columns), kept, warnings, kept[-1:] == [last])


def _asides(body: list[Line]) -> set[int]:
    """Return the lines of notes and totals: text where the other rows have a number, or nothing."""
    starts = [next((n, cell) for n, cell in enumerate(row) if cell) for _, row in body]
    numeric = {n for n, cell in starts if cells.looks_numeric(cell)}
    widest = max((sum(map(bool, row)) for _, row in body), default=0)
    # "max" and "sum" may name kernels, but then their rows have a status as the others do.
    statuses = all(
        has_status(row) or _SUMMARY.fullmatch(cell)
        for (_, row), (_, cell) in zip(body, starts, strict=True)
    ) and any(has_status(row) for _, row in body)
    asides = set()
    for (line, row), (n, cell) in zip(body, starts, strict=True):
        filled = sum(map(bool, row))
        odd = n in numeric or (filled == 2 and widest > 3) or (statuses and filled < widest)
        total = _SUMMARY.fullmatch(cell) and (odd or "total" in cell.lower())
        prose = len(cell.split()) > 3 or not any(map(str.isalnum, cell))
        note = filled == 1 and (n in numeric or prose) and not cells.looks_numeric(cell)
        if (total or note or (cell.startswith("# ") and n == 0)) and not has_status(row):
            asides.add(line)
    return asides


def _named(names: list[str], columns: list[list[Any]]) -> dict[str, list[Any]]:
    """Leave out an index and empty margins, and number the names that repeat."""
    named: dict[str, list[Any]] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if _UNNAMED.fullmatch(name):
            if all(cell is None or (not named and str(cell).isdigit()) for cell in column):
                continue
            name = f"column {position}"
        while name in named:
            name = f"{name} #{position}"
        named[name] = column
    return named
