"""A text's rows, and which of them is the header, among titles and with any separator."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.formats.foreign import cells, headings, outcomes
from workbench.formats.foreign.values import unit_named
from workbench.model.sweep import STATUSES

MAX_COLUMNS = 1_000
# The header is looked for in this many rows that are not empty.
HEADER_ROWS = 100

_SEPARATORS = (",", ";", "\t", "|", " ")
# As Markdown and a terminal's tables draw one.
_RULE = re.compile(r"[-=:+| ]*")

Line = tuple[int, list[str]]


def rows_of(text: str, separator: str, start: int = 1, strict: bool = True) -> Iterator[Line]:
    """Give each row that is not empty or a rule, with the number of its first line."""
    lines = itertools.islice(io.StringIO(text, newline=""), start - 1, None)
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    line = start
    try:
        for row in reader:
            # The csv module's own strict mode would also refuse a space after a closing quote.
            if ended and strict:
                raise csv.Error("a quote is never closed")
            # One more than the limit is enough to refuse the row.
            row = list(map(cells.trimmed, row[: MAX_COLUMNS + 1]))
            if not all(map(_RULE.fullmatch, row)):
                yield line, row
            line = start + reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(f"in line {line}, {error}") from None


def is_units(row: list[str]) -> bool:
    bare = [cell.strip("()[]") for cell in row]
    data = any(map(_is_result, row))
    bracketed = all(re.fullmatch(r"\[.*\]|\(.*\)|-?", cell) for cell in row)
    return not data and (bracketed or any(map(unit_named, bare)))


def has_status(row: list[str]) -> bool:
    return any(cell in STATUSES for cell in row)


@dataclass
class Header:
    """A row that could be the header.

    `times` has the places of its names for a time, and `first_trial` the line of the first row
    that has a time or a failure. `is_all_names` is for one that cannot be a trial itself.
    """

    likelihood: tuple[int, ...]
    separator: str
    line: int
    row: list[str]
    times: list[int]
    first_trial: float
    is_all_names: bool

    def is_title_of(self, other: Header) -> bool:
        """A title may speak of times too, but another header comes before any of them."""
        if not (other.is_all_names and self.line < other.line < self.first_trial):
            return False
        below = (cell.strip("()[]") for n, cell in enumerate(other.row) if n in self.times)
        return other.separator != self.separator or not any(map(unit_named, below))


def headers(head: str, time: str | None) -> list[Header]:
    """Return the rows that could be the header, the likeliest first. `time` is the option."""
    found = [each for mark in _SEPARATORS for each in _candidates(head, mark, time)]
    found.sort(key=lambda each: each.likelihood, reverse=True)
    asked = [each for each in found if _has(each.row, time)]
    found = asked or found
    return [each for each in found if not any(map(each.is_title_of, found))]


def _has(row: list[str], name: str | None) -> bool:
    return name is not None and headings.words(name) in map(headings.words, row)


def _candidates(head: str, separator: str, time: str | None) -> Iterator[Header]:
    rows = list(itertools.islice(rows_of(head, separator, strict=False), HEADER_ROWS + 1))
    results = [(line, _results(row)) for line, row in rows]
    for at, ((line, row), (_, below)) in enumerate(itertools.pairwise([*rows, (0, [])])):
        names = [cell for cell in row if cell and not cells.looks_numeric(cell)]
        known = set(names)
        short = [(n, cell) for n, cell in enumerate(row) if cell in known and len(cell) < 200]
        times = [n for n, cell in short if headings.time_rank(cell) or _has([cell], time)]
        fits = len(below) == len(row)
        numbers = any(map(cells.looks_numeric, below))
        # Spaces part the words of a title too.
        sure = bool(times) and separator != " "
        few = sum(not cells.is_blank(name) for name in names) < 2
        if few or not (sure or (fits and numbers and len(names) >= len(row) - 1)):
            continue
        # A failure's reason, parted at another mark, may have more cells than its header.
        outcome = sure and "status" in map(str.casefold, names)
        places = times or range(len(row))
        first = next((n for n, had in results[at + 1 :] if not had.isdisjoint(places)), math.inf)
        tried = first < math.inf
        likelihood = bool(times), sure, outcome, len(names), tried, fits, numbers, -line
        all_names = tried and _is_all_names(row, below, bool(times))
        yield Header(likelihood, separator, line, row, times, first, all_names)


def _results(row: list[str]) -> set[int]:
    """Return the places that have a number or a failure. A status stands for the whole row."""
    every = has_status(row)
    return {n for n, cell in enumerate(row) if every or _is_result(cell)}


def _is_result(cell: str) -> bool:
    return cells.looks_numeric(cell) or outcomes.is_verdict(cell)


def _is_all_names(row: list[str], below: list[str], timed: bool) -> bool:
    """A failed trial may be all text too, but it seldom has two words where numbers belong."""
    if has_status(row) or any(map(cells.looks_numeric, row)):
        return False
    above = {cell for cell, under in zip(row, below, strict=False) if cells.looks_numeric(under)}
    return timed or sum(not (cells.is_blank(c) or outcomes.is_verdict(c)) for c in above) > 1
