"""Nsight Systems' kernel summary, the report cuda_gpu_kern_sum, by its columns' names."""

from __future__ import annotations

import re
from dataclasses import replace

from workbench.formats import registry
from workbench.formats.importers.tables import cells, headings
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import decimal_of, time_column, times_of
from workbench.formats.importers.tables.trials import sweep_of
from workbench.formats.options import LoadOptions
from workbench.model.results.sweep import Sweep

# What tells its rows apart. cuda_gpu_kern_gb_sum has all three.
_SETTINGS = ("Name", "GridXYZ", "BlockXYZ")


@registry.table_readers.register("Nsight Systems' kernel summary")
def read(table: ParsedTable, options: LoadOptions) -> Sweep | None:
    """Return a sweep with a trial for each kernel, or None for another table."""
    means = [name for name in table.columns if re.match(r"(avg|average)\b", name, re.I)]
    totals = [name for name in table.columns if headings.words(name).startswith("total time")]
    if not (means and totals and table.find("Instances") and table.find("Name")):
        return None
    options.allow(table.name, "a kernel summary", "time", "unit", "decimal", "parameters")
    time = time_column(table, options.time or means[0])
    decimal = options.decimal or decimal_of(table, time)
    # Older versions give a unit only for the total.
    unit = options.unit or (None if headings.unit_word(time) else headings.unit_word(totals[0]))
    times = times_of(table, time, unit, decimal)
    for row, kernel in enumerate(table.columns[table.find("Name")]):
        if not (kernel and times[row]):
            raise table.error(row, time, "is not a kernel's time. Delete the row.")
    given = [table.find(name, "parameters") for name in options.parameters or ()]
    names = {name: name for name in given} or {table.find(name): name for name in _SETTINGS}
    settings = {
        name: [" ".join(str(cell).split()) for cell in table.columns[column]]
        for column, name in names.items()
        if column
    }
    others = (name for name in table.columns if name not in (time, *names))
    values = {name: [cells.value(cell, decimal) for cell in table.columns[name]] for name in others}
    metrics = {name: cells.amounts(column, decimal) for name, column in values.items()}
    sweep = sweep_of(table, settings, metrics, [("ok", "")] * len(times), time, times)
    return replace(sweep, method=f"reported by Nsight Systems, under {time!r}", ended_early=False)
