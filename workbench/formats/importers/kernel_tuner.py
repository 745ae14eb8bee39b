"""Kernel Tuner's cache: one JSON object, which stays unclosed while its sweep runs."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from workbench.formats import registry
from workbench.formats.importers.common.durations import MILLISECOND, run_time, samples_of, seconds
from workbench.formats.importers.common.json_values import NESTED, expect, frozen, reading
from workbench.formats.importers.common.sweeps import config_names, imported_sweep, rename_warnings
from workbench.formats.options import LoadOptions
from workbench.model.launch.config import config_of
from workbench.model.results.diagnostics import remark
from workbench.model.results.sweep import Sweep, Trial
from workbench.support.json_fields import Record
from workbench.support.text import brief, shortened

# The status and the meaning of each word that stands in place of a time.
FAILURES = {
    "InvalidConfig": ("invalid", "it breaks a restriction or a limit of the device"),
    "CompilationFailedConfig": ("compile_error", "it did not compile"),
    # Kernel Tuner records only a refused launch this way. A fault ends its whole sweep.
    "RuntimeFailedConfig": ("invalid", "its launch was refused"),
    "ErrorConfig": ("invalid", "it failed"),
}
UNCLOSED = "The file is unclosed: its sweep is still running, or was interrupted."
_OVERHEADS = ("verification_time", "benchmark_time", "strategy_time", "framework_time")

_OPENING = re.compile(r'\s*\{\s*(?=")("device_name"\s*:|.*?"tune_params_keys"\s*:)', re.DOTALL)
_NON_SPACE = re.compile(r"\S")
# What is left at the end of a file of a number, a word, an escape or a string that was cut short.
_TRUNCATED_TOKEN = re.compile(r'([\w.+\\-]{0,9}|"([^"\\\n]|\\.)*+\\?)\Z')


@registry.text_readers.register("Kernel Tuner's caches")
def read(text: str, name: str, options: LoadOptions) -> Sweep | None:
    """Return the sweep in a cache's text, or None if the text is not a cache.

    Raises `FormatError` for a damaged one. A last row that was cut short is skipped.
    """
    if not _OPENING.match(text):
        return None
    with reading(name, "Kernel Tuner cache"):
        document = _CacheDocument(text)
        header = document.header
        if "tune_params_keys" not in header:
            if document.closed:
                return None
            raise ValueError("it ends before its header does")
        options.allow(name, "a Kernel Tuner cache")
        return _sweep(document)


class _CacheDocument:
    """A cache's header and rows. An unclosed one is read a member at a time, up to its end."""

    def __init__(self, text: str) -> None:
        self.header: Record = {}
        self.rows: Record | None = None
        self.closed = False
        # After a power cut, a file may end in zeros.
        self._text, self._at = text.rstrip("\0 \t\r\n"), 0
        self._decode = json.JSONDecoder().raw_decode
        if self._text.endswith("}") and self._read_whole():
            return
        try:
            self._read()
        except json.JSONDecodeError as error:
            if not _TRUNCATED_TOKEN.match(self._text, error.pos):
                raise
        if self.closed and self._text[self._at :].strip("}, \t\r\n"):
            raise json.JSONDecodeError("There is more text after its end", self._text, self._at)

    def _read_whole(self) -> bool:
        """Read a complete file in one call, which is quicker, and shares keys among the rows."""
        try:
            whole = json.loads(self._text)
        except json.JSONDecodeError:
            return False
        self.rows = whole.pop("cache", None)
        if self.rows is not None:
            expect(self.rows, dict, "'cache'")
        self.header = {key: frozen(value) for key, value in whole.items()}
        self.closed = True
        return True

    def _read(self) -> None:
        for key in self._keys():
            if key == "cache":
                self.rows = {}
                for row in self._keys():
                    self.rows[row] = self._value()
            else:
                self.header[key] = frozen(self._value())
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
        if mark.isspace() and (found := _NON_SPACE.search(self._text, self._at)):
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


def _sweep(document: _CacheDocument) -> Sweep:
    header, rows = document.header, document.rows or {}
    keys = header["tune_params_keys"]
    if not (isinstance(keys, tuple) and all(isinstance(key, str) for key in keys)):
        raise ValueError("'tune_params_keys' is not a list of names")
    if document.closed and document.rows is None:
        raise ValueError("it has no 'cache'")
    for key, row in rows.items():
        if not isinstance(row, dict):
            raise ValueError(f"the row {brief(key)} is not a JSON object")
    names = config_names(keys, rows.values())
    trials = []
    for key in list(rows):
        try:
            # Each row is freed as its trial is made, to keep the peak of memory down.
            trials.append(_trial(rows.pop(key), names))
        except (KeyError, ValueError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"in the row {key[:200]!r}, {cause}") from None
    warnings = []
    if not document.closed:
        warnings.append(UNCLOSED)
    if (objective := header.get("objective") or "time") != "time":
        warnings.append(
            remark(f"Kernel Tuner tuned for {objective!r}, but trials are ranked by time.")
        )
    warnings += rename_warnings(names)
    kernel, device = header.get("kernel_name"), header.get("device_name")
    method = "reported by Kernel Tuner"
    if size := header.get("problem_size"):
        sizes = size if isinstance(size, tuple) else [size]
        method += f", for the problem size {shortened(' × '.join(map(str, sizes)), 200)}"
    return imported_sweep(trials, method, warnings, kernel, device, ended_early=not document.closed)


def _trial(row: Record, names: dict[str, str]) -> Trial:
    """Make a row's trial, removing the columns that it uses. The rest are the metrics."""
    samples = samples_of(row.pop("times", None), MILLISECOND, "times")
    if not NESTED.isdisjoint(map(type, row.values())):
        row = {key: frozen(value) for key, value in row.items()}
    config = config_of({name: row.pop(key) for key, name in names.items()})
    status, reason = _outcome(row, samples)
    time, compile_time = row.pop("time", None), row.pop("compile_time", None)
    row.pop("__error__", None)
    for key in _OVERHEADS:
        if key in row:
            row[key] = seconds(row[key], MILLISECOND)
    return Trial(
        config,
        status,
        reason,
        samples,
        compile_time=seconds(compile_time, MILLISECOND),
        reported_time=run_time(time, MILLISECOND) if status == "ok" else None,
        metrics=dict(zip(map(sys.intern, row), row.values(), strict=True)),
    )


def failure(word: str) -> tuple[str, str]:
    """Return the status and the reason for one of `FAILURES`."""
    status, meaning = FAILURES[word]
    return status, f"Kernel Tuner reported {word}: {meaning}."


def _outcome(results: Record, samples: tuple[float, ...]) -> tuple[str, str]:
    """Return the status and the reason. A failure is under `__error__`, or replaces any result."""
    for value in results.values():
        if value in FAILURES:
            return failure(value)
    if error := results.get("__error__"):
        return "invalid", f"Kernel Tuner reported the error {brief(error)}."
    time = results.get("time")
    if time is None:
        timed = samples and min(samples) > 0
        return ("ok", "") if timed else ("invalid", "Kernel Tuner reported no time.")
    if run_time(time, MILLISECOND):
        return "ok", ""
    return "invalid", f"Kernel Tuner reported {brief(time)} in place of a time."
