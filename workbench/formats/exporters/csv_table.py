"""A sweep as CSV that is safe to open in a spreadsheet. `importers.own_table` reads it back."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from workbench.formats import registry
from workbench.formats.exporters.trial_values import milliseconds, resources_and_metrics
from workbench.formats.importers.own_table import CSV_OUTCOME
from workbench.formats.importers.table import FLAGS
from workbench.formats.importers.tables import cells
from workbench.model.results.sweep import Sweep
from workbench.support.text import apart, setting, shortened

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets take 32,767 characters.
_LONGEST_CELL = 32_000
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\s]")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
# A spreadsheet makes a number, a date, a time or an error of these.
_CONVERTED = re.compile(
    rf"(?=.*\d)([\d\s.,:/+\-−%$€£¥'’]|(?<=[\d.])[et](?=[-+\d])|[ap]m|{_MONTH})+"
    r"|\([\d.]+(,\d+)*\)|#[a-z/0]+[!?]",
    re.I,
)


def _escaped(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet, or we, would read as something else."""
    typed = not isinstance(cells.value(text), str) or cells.is_blank(text)
    converted = len(text) <= 200 and _CONVERTED.fullmatch(text)
    return f"'{text}" if typed or converted or _FORMULA.match(text) else text


def _cell(value: Any) -> Any:
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if value is None or isinstance(value, int | float | np.floating):
        return "" if value != value else value
    return _escaped(shortened(setting(value), _LONGEST_CELL))


def _write(sweep: Sweep, file: BinaryIO) -> None:
    settings = [trial.config.settings() for trial in sweep.trials]
    extras = list(map(resources_and_metrics, sweep.trials))
    names, metrics = (
        [*dict.fromkeys(n for row in rows for n in row)] for rows in (settings, extras)
    )
    flags = [name for name in FLAGS if getattr(sweep, name)]
    results, taken = [*CSV_OUTCOME, *flags], [*CSV_OUTCOME, *FLAGS, "time"]
    columns = apart(names, taken, "param_")
    rows: list[list[Any]] = [[*columns, *results, *apart(metrics, taken + columns, "metric_")]]
    for trial, own, others in zip(sweep.trials, settings, extras, strict=True):
        time, reason = milliseconds(trial.time), trial.reason or None
        outcome = trial.status, time, reason, *(True for _ in flags)
        rows.append([*map(own.get, names), *outcome, *map(others.get, metrics)])
    _write_rows(rows, file)


def write_frame(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Write any other result's DataFrame."""
    frame = frame.reset_index() if frame.index.name else frame
    _write_rows([frame.columns, *frame.itertuples(index=False)], file)


def _write_rows(rows: Iterable[Iterable[Any]], file: BinaryIO) -> None:
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    # The byte-order mark tells a spreadsheet that it is UTF-8.
    file.write(text.getvalue().encode("utf-8-sig", errors="backslashreplace"))


registry.register_writer(registry.Writer("csv", "CSV", Sweep, _write, (".csv",), (".txt",)))
