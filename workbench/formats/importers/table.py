"""Any other CSV file or DataFrame, with a trial for each row. docs/reading.md states the rules."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

from workbench.formats import registry
from workbench.formats.importers.tables import cells, statuses
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.roles import settings_and_checks
from workbench.formats.importers.tables.times import Times, decimal_of, time_column, times_of
from workbench.formats.importers.tables.trials import as_whole, sweep_of
from workbench.formats.options import TABLE_OPTIONS, LoadOptions
from workbench.model.results.sweep import RIGHT, Sweep

# Our exports have a column for each of these fields of a sweep, where it is true.
FLAGS = ("emulated", "ended_early")
_MANTISSA = re.compile(r"[1-9]([.,]\d*)?(e.\d?)?", re.I)


@registry.table_readers.register("CSV with a header row", priority=-1)
def read(table: ParsedTable, options: LoadOptions) -> Sweep:
    options.allow(table.name, "a table", *TABLE_OPTIONS)
    time = time_column(table, options.time)
    decimal = options.decimal or decimal_of(table, time)
    times = times_of(table, time, options.unit, decimal)
    values = {n: [cells.value(c, decimal) for c in column] for n, column in table.columns.items()}
    parsed = table._replace(columns=values)
    flags = [table.find(name) for name in FLAGS]
    settings, checks = settings_and_checks(parsed, time, times, options, reserved=flags)
    outcomes = statuses.outcomes(parsed, checks, time, times, options)
    times = [times[n] if status in RIGHT else None for n, (status, _) in enumerate(outcomes)]
    last = list(values)[-1]
    unterminated = table.rows and not table.ends_in_newline and last in (time, *settings, *checks)
    if unterminated and _may_be_cut(table.columns[last], last == time, times, decimal):
        raise table.error(-1, last, "may be cut short. Delete the row, or end its line.")
    taken = time, table.find("status"), table.find("reason"), *flags, *settings
    metrics = {name: cells.amounts(values[name], decimal) for name in values if name not in taken}
    # In a DataFrame, text such as "8" is meant as text.
    chosen = {n: as_whole(values[n] if table.separator else table.columns[n]) for n in settings}
    return with_flags(sweep_of(table, chosen, metrics, outcomes, time, times), table)


def with_flags(sweep: Sweep, table: ParsedTable) -> Sweep:
    """Set each of the sweep's `FLAGS` whose column has a true value."""
    emulated, early = (any(map(cells.flag, table.columns.get(table.find(n), ()))) for n in FLAGS)
    return replace(sweep, emulated=emulated, ended_early=early or None)


def _may_be_cut(column: list[Any], is_time: bool, times: Times, decimal: str) -> bool:
    """Tell whether the winner could change if this column's last cell had more characters."""
    cell, last, rival = column[-1] or "", times[-1], min(filter(None, times[:-1]), default=math.inf)
    if is_time and (not cell or (_MANTISSA.fullmatch(cell) and re.search(r"\d[eE]", str(column)))):
        return True
    if not last or last >= rival:
        return False
    if not is_time:
        return not (cells.status(cell) or (cell and cells.are_flags(column)))
    number, longer = (cells.amount(text, decimal)[0] for text in (cell, cell + "9" * 9))
    return not re.search(r"[a-zA-Z]", cell) and last * (longer or math.inf) / number > rival
