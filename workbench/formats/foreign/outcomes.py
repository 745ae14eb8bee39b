"""Which of a table's rows failed, by the columns that say so, judged cell by cell."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from workbench.formats.foreign import cells, headings, kernel_tuner
from workbench.formats.foreign.options import listed
from workbench.model.sweep import RIGHT, STATUSES
from workbench.model.text import shortened

Outcome = tuple[str, str]

_ANSWERS = {True: "true yes y t 1 1.0 ✓ ✔ ✅", False: "false no n f 0 0.0 ✗ ✘ ❌"}
_FLAGS = {word: answer for answer, words in _ANSWERS.items() for word in words.split()}
_WORDS = {
    "ok": "pass passed success successful succeeded correct valid done complete completed finished "
    "good okay match verified",
    "compile_error": "compile compilation_error compile_failed compilation_failed",
    "crashed": "crash runtime runtime_error",
    "wrong": "incorrect mismatch correctness wrong_answer",
    "timeout": "timed_out time_out",
    "invalid": "fail failed failure error skipped constraints oom",
}
_STATUSES = {s: s for s in STATUSES} | {w: s for s, words in _WORDS.items() for w in words.split()}
# As CUDA, HIP, OpenCL and their libraries say it.
_SUCCESS = re.compile(r"no_?(error|failure)s?|(cu|hip|cl_|nv|roc|exit_)\w*success")
# For each role, the names that its column goes by.
_ROLES = {
    "status": "status, state, outcome, result, invalidity, run status",
    "right": "correct, verified, correctness, verification, validation, validated",
    "valid": "valid, ok, pass, passed, success, successful, succeeded",
    "failed": "failed, fail, failure, failures, skipped, invalid, crashed, timed out, exception, "
    "errors, error message, error msg, error code, cuda error, errno, returncode, return code, "
    "retcode, exitcode, exit code, exit status",
    "error": "error, err",
}
_NAMES = {name: role for role, names in _ROLES.items() for name in names.split(", ")}
# Under these, yes, a count or any text tells of a failure.
_NEGATIVE = ("failed", "error")


def _spelt(cell: Any) -> str:
    return re.sub(r"[\s\ufe0f-]+", "_", cells.folded(str(cell)).rstrip(".!").casefold()).rstrip("_")


def flag(cell: Any) -> bool | None:
    return _FLAGS.get(_spelt(cell))


def status_named(cell: Any) -> str | None:
    word = _spelt(cell)
    return _STATUSES.get(word) or ("ok" if _SUCCESS.fullmatch(word) else None)


def is_verdict(cell: Any) -> bool:
    return bool(status_named(cell)) or cell in kernel_tuner.FAILURES


def _number(cell: Any) -> float | None:
    value = cells.value(cell, cells.decimal_in([cell]) or ".")
    return value if type(value) in (int, float) else None


def _is_whole(number: float) -> bool:
    return isinstance(number, int) or number.is_integer()


@dataclass
class Marks:
    """A column that tells of failures. Each of its different cells is judged once.

    `failures` has the status of those that fail a row, and `doubts` the warning for those that
    were not understood. A column that `has_values` is a metric or a setting as well.
    """

    name: str
    role: str
    failures: dict[Any, str]
    doubts: dict[Any, str]
    has_values: bool

    def outcome(self, cell: Any) -> Outcome:
        status = self.failures[cell]
        if self.role == "status":
            return status, f"The table gives the status {cell!r}."
        if self.role in _NEGATIVE and flag(cell) is None and _number(cell) is None:
            return status, cells.unguarded(str(cell))
        verdict = "its answer as wrong" if status == "wrong" else "it as failed"
        return status, f"The table marks {verdict}, with {cell!r} under {self.name!r}."

    def warnings(self, timed: Iterable[Any]) -> list[str]:
        """`timed` has the cells of the rows with a time, since the others cannot win."""
        found: dict[str, list[str]] = {}
        for cell in dict.fromkeys(timed):
            if cell in self.doubts:
                found.setdefault(self.doubts[cell], []).append(repr("" if cell is None else cell))
        return [f"Under {self.name!r}, {doubt}: {listed(each)}." for doubt, each in found.items()]


def marks_in(name: str, column: list[Any]) -> Marks | None:
    """Return what a column says of failures, or None if that is not what it is for."""
    words = [word for word in headings.words(name) if word not in ("is", "has", "was")]
    distinct = dict.fromkeys(column)
    filled = [cell for cell in distinct if not cells.is_blank(cell)]
    if not (role := _NAMES.get(" ".join(words)) or _role_by_cells(filled)):
        return None
    numbers = {cell: number for cell in filled if (number := _number(cell)) is not None}
    gaps = [cell for cell in distinct if cells.is_blank(cell)]
    values = _values(name, role, numbers, alone=len(numbers) == len(distinct))
    amounts = set(values)
    statuses = {cell: _status(role, cell) for cell in filled if cell not in amounts}
    unknown = [cell for cell, status in statuses.items() if status is None]
    if role in ("right", "valid") and len(unknown) == len(filled):
        values, statuses, unknown = unknown, {}, []
    failures = {cell: status or "invalid" for cell, status in statuses.items() if status != "ok"}
    if role in _NEGATIVE and len(failures) < len(distinct):
        # Beside rows that have none, any text is a message. Only a number may be something else.
        unknown = [cell for cell in failures if role == "error" and cell in numbers]
    unread = values
    if role == "status":
        unread = []
    elif role == "error":
        unread = [cell for cell in values if numbers[cell] and _is_whole(numbers[cell])]
    elif role != "failed" and statuses and not failures:
        # Where only the good rows are ticked, a gap may mean no.
        unread = values + gaps
    doubts = dict.fromkeys(unknown, "these were taken as failures")
    doubts |= dict.fromkeys(unread, "these were not understood, so a row that failed may win")
    return Marks(name, role, failures, doubts, bool(values))


def _role_by_cells(filled: list[Any]) -> str | None:
    """PASS beside FAIL needs no name. Yes beside no might be a setting."""
    if not all(map(status_named, filled)):
        return None
    statuses = set(map(status_named, filled))
    return "status" if "ok" in statuses and len(statuses) > 1 else None


def _values(name: str, role: str, numbers: dict[Any, float], alone: bool) -> list[Any]:
    """Return the cells that are amounts, and not flags or codes. `alone` is with no other cell."""
    finite = {cell: n for cell, n in numbers.items() if abs(n) != math.inf}
    if role == "error":
        # A code is whole, and some row has none. Otherwise it is a distance from the right answer.
        coded = all(map(_is_whole, finite.values())) and (0 in finite.values() or not alone)
    elif role == "status":
        coded = "status" in headings.words(name)
    else:
        coded = role == "failed" or set(finite.values()) <= {0, 1}
    return [] if coded else list(finite)


def _status(role: str, cell: Any) -> str | None:
    """Return None for a cell that is not understood."""
    number = _number(cell)
    if number is not None and role not in ("right", "valid"):
        # It is an exit code, or a count of failures.
        return "ok" if number == 0 else None
    yes = flag(cell) if number is None else number == 1
    status = status_named(cell)
    if yes is not None:
        status = "ok" if yes != (role in _NEGATIVE) else "invalid"
    answered = role == "right" and status == "invalid" and _spelt(cell) != "skipped"
    return "wrong" if answered else status


def outcome(said: list[tuple[Marks, Any]], cell: Any, time: float | None) -> Outcome:
    """Any column that tells of a failure is believed. `cell` is what the time was read from."""
    found = [marks.outcome(mark) for marks, mark in said if mark in marks.failures]
    if cell in kernel_tuner.FAILURES:
        # It says more than a yes or a no does, but a status is the table's own last word.
        stated = any(marks.role == "status" and mark in marks.failures for marks, mark in said)
        found.insert(int(stated), kernel_tuner.failure(cell))
    if failures := [each for each in found if each[0] not in RIGHT]:
        return failures[0]
    if time is not None:
        return found[0] if found else ("ok", "")
    named = status_named(cell) or "invalid"
    shown = repr(shortened(str(cell), 60))
    given = "no time" if cells.is_blank(cell) else f"{shown} in place of a time"
    return "invalid" if named in RIGHT else named, f"The table gives {given}."
