"""Kernel Tuner's cache: one JSON object, which stays unclosed while its sweep runs."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

from workbench.errors import FormatError
from workbench.model.config import FIELDS, Config
from workbench.model.sweep import Sweep, Trial
from workbench.model.text import brief

# Of lists and objects within one value.
MAX_DEPTH = 32

_MILLISECOND = 1e-3
# Older releases write 1e20 ms as the time of every failure.
_LONGEST = 1e19 * _MILLISECOND
_FAILURES = {
    "InvalidConfig": ("invalid", "it breaks a restriction or a limit of the device"),
    "CompilationFailedConfig": ("compile_error", "it did not compile"),
    # Kernel Tuner records only a refused launch this way. A fault ends its whole sweep.
    "RuntimeFailedConfig": ("invalid", "its launch was refused"),
    "ErrorConfig": ("invalid", "it failed"),
}
_OVERHEADS = ("verification_time", "benchmark_time", "strategy_time", "framework_time")
_NUMBERS = frozenset((int, float))
_NESTED = frozenset((list, dict))

_SIGN = re.compile(r'\s*\{\s*"device_name"\s*:|\s*\{.*?"tune_params_keys"\s*:', re.DOTALL)
_MARK = re.compile(r"\S")
# What is left of a number, a word or an escape that was cut short.
_STUMP = re.compile(r"[\w.+\\-]{0,9}\Z")


def parse(text: str, name: str) -> Sweep | None:
    """Return the sweep in a cache's text, or None if the text is not a cache.

    Raises `FormatError` for a damaged one. A last row that was cut short is skipped.
    """
    if not _SIGN.match(text):
        return None
    try:
        document = _Document(text)
        header = document.header
        if "tune_params_keys" not in header:
            if document.closed:
                return None
            raise ValueError("it ends before its header does")
        return _sweep(document)
    except RecursionError:
        raise FormatError(f"'{name}' nests values over the limit of {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise FormatError(f"'{name}' is a damaged Kernel Tuner cache: {error}.") from None


class _Document:
    """Reads a member at a time, so that all that came before a cut is kept."""

    def __init__(self, text: str) -> None:
        self.header: dict[str, Any] = {}
        self.rows: dict[str, Any] | None = None
        self.closed = False
        # After a power cut, a file may end in zeros.
        self._text, self._at = text.rstrip("\0 \t\r\n"), 0
        self._decode = json.JSONDecoder().raw_decode
        try:
            self._read()
        except json.JSONDecodeError as error:
            if not (error.msg.startswith("Unterminated") or _STUMP.match(self._text, error.pos)):
                raise
        if self.closed and self._text[self._at :].strip("}, \t\r\n"):
            raise json.JSONDecodeError("There is more text after its end", self._text, self._at)

    def _read(self) -> None:
        for key in self._keys():
            if key == "cache":
                self.rows = {}
                for row in self._keys():
                    self.rows[row] = self._value()
            else:
                self.header[key] = _frozen(self._value())
        self.closed = True

    def _keys(self) -> Iterator[str]:
        """Give each key of an object. The caller reads its value. A last comma is allowed."""
        self._expect("{")
        while self._peek() == '"':
            key = self._value()
            self._expect(":")
            yield key
            if self._peek() != "}":
                self._expect(",")
        self._expect("}")

    def _peek(self) -> str:
        mark = self._text[self._at : self._at + 1]
        if mark.isspace() and (found := _MARK.search(self._text, self._at)):
            mark, self._at = found[0], found.start()
        return mark

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise json.JSONDecodeError(f"Expecting '{mark}'", self._text, self._at)
        self._at += 1

    def _value(self) -> Any:
        self._peek()
        value, self._at = self._decode(self._text, self._at)
        return value


def _sweep(document: _Document) -> Sweep:
    header, rows = document.header, document.rows or {}
    keys = header["tune_params_keys"]
    if not (isinstance(keys, tuple) and all(isinstance(key, str) for key in keys)):
        raise ValueError("'tune_params_keys' is not a list of names")
    if document.closed and document.rows is None:
        raise ValueError("it has no 'cache'")
    for key, row in rows.items():
        if not isinstance(row, dict):
            raise ValueError(f"the row {brief(key)} is not a JSON object")
    names = _names(keys, list(rows.values()))
    field_names = [name for name in names.values() if name in FIELDS]
    trials = []
    for key in list(rows):
        try:
            # Each row is freed as its trial is made, to keep the peak of memory down.
            trials.append(_trial(rows.pop(key), names, field_names))
        except (KeyError, ValueError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"in the row {key[:200]!r}, {cause}") from None
    warnings = []
    if not document.closed:
        warnings.append("The file is unclosed: its sweep is still running, or was interrupted.")
    if (objective := header.get("objective") or "time") != "time":
        warnings.append(f"Kernel Tuner tuned for {objective!r}, but trials are ranked by time.")
    if renamed := [f"{key!r} is {name}" for key, name in names.items() if key != name]:
        warnings.append(f"Parameters were renamed: {', '.join(renamed)}.")
    return Sweep(
        trials=tuple(trials),
        kernel_name=str(header.get("kernel_name") or "unknown kernel"),
        device_name=str(header.get("device_name") or "unknown device"),
        emulated=False,
        method="reported by Kernel Tuner",
        checked_against="unknown",
        warnings=tuple(warnings),
    )


def _names(keys: tuple[str, ...], rows: list[dict[str, Any]]) -> dict[str, str]:
    """Map each parameter to a name that a Config takes: its own, where that can be."""
    names: dict[str, str] = {}
    used = set(keys)
    for key in dict.fromkeys(keys):
        name = key
        if not key.isidentifier() or (key in FIELDS and not _fits_field(key, rows)):
            name = re.sub(r"\W", "_", key, flags=re.ASCII)
            if not name.isidentifier() or name in FIELDS:
                name = f"param_{name}"
            while name in used:
                name += "_"
            used.add(name)
        names[key] = name
    return names


def _fits_field(field: str, rows: list[dict[str, Any]]) -> bool:
    # A file must not choose code for us to run.
    if field in ("pre_hook", "ir_override"):
        return False
    least = 0 if field == "num_stages" else 1
    return all(type(row.get(field)) is int and row[field] >= least for row in rows)


def _trial(row: dict[str, Any], names: dict[str, str], field_names: list[str]) -> Trial:
    """Take the row apart. What is left of it is the metrics."""
    samples = _samples(row.pop("times", None))
    if not _NESTED.isdisjoint(map(type, row.values())):
        row = {key: _frozen(value) for key, value in row.items()}
    settings = {name: row.pop(key) for key, name in names.items()}
    fields = {name: settings.pop(name) for name in field_names}
    status, reason = _outcome(row, samples)
    time, compile_time = row.pop("time", None), row.pop("compile_time", None)
    row.pop("__error__", None)
    return Trial(
        Config(settings, **fields),
        status,
        reason,
        samples,
        compile_time=_seconds(compile_time),
        reported_time=_seconds(time) if status == "ok" else None,
        metrics={sys.intern(k): _seconds(v) if k in _OVERHEADS else v for k, v in row.items()},
    )


def _outcome(results: dict[str, Any], samples: tuple[float, ...]) -> tuple[str, str]:
    """A failure is named under `__error__`, or in place of the time or of another objective."""
    for value in results.values():
        if value in _FAILURES:
            status, meaning = _FAILURES[value]
            return status, f"Kernel Tuner reported {value}: {meaning}."
    if error := results.get("__error__"):
        return "invalid", f"Kernel Tuner reported the error {brief(error)}."
    time = results.get("time")
    if time is None:
        timed = samples and min(samples) > 0
        return ("ok", "") if timed else ("invalid", "Kernel Tuner reported no time.")
    if 0 < (_seconds(time) or 0) < _LONGEST:
        return "ok", ""
    return "invalid", f"Kernel Tuner reported {brief(time)} in place of a time."


def _seconds(value: Any) -> float | None:
    return value * _MILLISECOND if type(value) in _NUMBERS and 0 <= value < math.inf else None


def _samples(times: Any) -> tuple[float, ...]:
    if not times:
        return ()
    try:
        samples = tuple([time * _MILLISECOND for time in times])
    except TypeError:
        raise ValueError(f"'times' has {brief(times)} in place of a list of numbers") from None
    # One check for them all is the quicker, and a NaN fails it.
    if min(samples) >= 0 and sum(samples) < _LONGEST:
        return samples
    return tuple(sample for sample in samples if 0 <= sample < _LONGEST)


def _frozen(value: Any, depth: int = 0) -> Any:
    """Return a value that can be hashed: lists as tuples, and objects as tuples of pairs."""
    if type(value) not in _NESTED:
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return tuple((key, _frozen(each, depth + 1)) for key, each in sorted(value.items()))
    return tuple(_frozen(each, depth + 1) for each in value)
