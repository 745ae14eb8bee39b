"""Our own tables: the CSV of `wb.save`, and `sweep.to_frame()`. Settings come before `status`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from workbench.formats import registry
from workbench.formats.importers.common.durations import seconds, spread_of
from workbench.formats.importers.table import FLAGS, with_flags
from workbench.formats.importers.tables import cells, statuses
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import decimal_of, times_of
from workbench.formats.importers.tables.trials import as_whole, sweep_of
from workbench.formats.options import TABLE_OPTIONS, LoadOptions
from workbench.model.launch.config import FIELDS
from workbench.model.results.sweep import Sweep

# The columns between the settings and the metrics.
FRAME_OUTCOME = ("status", "time", "time_low", "time_high", "tie", "finalist", "emulated", "reason")
FRAME_FACTS = ("grid", "block", "registers", "spills", "shared_mem", "occupancy", "compile_time")
CSV_OUTCOME = ("status", "time (ms)", "reason")


# First, since an export has the columns of the format that it came from as metrics.
@registry.table_readers.register(priority=1)
def read(table: ParsedTable, options: LoadOptions) -> Sweep | None:
    """Return None for a table that is not ours."""
    names = list(table.columns)
    folded = tuple(name.casefold() for name in names)
    layouts = CSV_OUTCOME, FRAME_OUTCOME[:3]
    start = next((n for n in range(len(names)) if folded[n : n + 3] in layouts), None)
    if start is None:
        return None
    options.allow(table.name, "a table", *TABLE_OPTIONS)
    is_csv = folded[start : start + 3] == CSV_OUTCOME
    reserved = FLAGS + (CSV_OUTCOME if is_csv else FRAME_OUTCOME + FRAME_FACTS)
    results = {name.casefold(): name for name in names[start:] if name.casefold() in reserved}
    time = table.find(options.time, "time") if options.time else names[start + 1]
    decimal = options.decimal or decimal_of(table, time)
    unit = options.unit or ("s" if time in results.values() and not is_csv else None)
    values = {
        name: [_value(cell, table.separator, decimal, is_csv) for cell in column]
        for name, column in table.columns.items()
    }
    given = [table.find(name, "parameters") for name in options.parameters or names[:start]]
    others = [name for name in names if name not in (time, *given, *results.values())]
    # A user may have added a column such as "correct".
    added = [n for n in others if statuses.meanings(n) and cells.are_flags(values[n])]
    checks = [names[start], table.find(options.status or names[start], "status"), *added]
    times = times_of(table._replace(columns={time: table.columns[time]}), time, unit, decimal)
    outcomes = statuses.outcomes(table._replace(columns=values), checks, time, times, options)
    # pandas makes floats of whole numbers in a column with a gap.
    floated = (name for name in given if name in FIELDS or (None in values[name] and not is_csv))
    values |= {name: as_whole(values[name]) for name in floated}
    settings = {_original_name(name, "param_", names): values[name] for name in given}
    metrics = {_original_name(name, "metric_", names): values[name] for name in others}
    sweep = with_flags(sweep_of(table, settings, metrics, outcomes, time, times), table)
    if is_csv:
        return sweep
    rows = ({key: values[name][n] for key, name in results.items()} for n in range(len(times)))
    trials = (
        replace(trial, **_trial_fields(row)) for trial, row in zip(sweep.trials, rows, strict=True)
    )
    return replace(sweep, trials=tuple(trials))


def _value(cell: Any, separator: str | None, decimal: str, is_csv: bool) -> Any:
    if is_csv and isinstance(cell, str) and cell.startswith("'"):
        return cell[1:]
    # We write no leading zeros and no thousands separators, so these were text.
    was_text = separator == "," and re.fullmatch(r"0\d+|\d+(,\d{3})+", cell or "")
    return cell if was_text or not separator else cells.value(cell, decimal)


def _original_name(name: str, prefix: str, names: list[str]) -> str:
    """Take off the prefix of a name that clashed with another, or the apostrophe of a formula."""
    base = re.sub(f"^({prefix})+", "", name)
    return base if base != name and base in (*names, "time", *FLAGS) else name.removeprefix("'")


def _trial_fields(row: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a trial that `sweep.to_frame()` wrote."""
    fields: dict[str, Any] = {"spread": spread_of([row["time_low"], row.get("time_high")], 1.0)}
    for name in FRAME_FACTS:
        if found := re.fullmatch(r"\((\d{1,10}), (\d{1,10}), (\d{1,10})\)", str(row.get(name))):
            fields[name] = tuple(map(int, found.groups()))
        elif name not in ("grid", "block") and (amount := seconds(row.get(name), 1.0)) is not None:
            fields[name] = amount if name in ("occupancy", "compile_time") else int(amount)
    return fields
