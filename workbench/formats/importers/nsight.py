"""Nsight Systems' kernel summary, the report cuda_gpu_kern_sum, by its columns' names."""

from __future__ import annotations

import re
from dataclasses import replace

from workbench.errors import FormatError
from workbench.formats.importers import cells, headings
from workbench.formats.importers.columns import ParsedTable
from workbench.formats.importers.options import LoadOptions
from workbench.formats.importers.table import decimal_of, sweep_of, time_column, times_of
from workbench.model.results.sweep import Sweep

# What tells its rows apart. cuda_gpu_kern_gb_sum has all three.
_SETTINGS = ("Name", "GridXYZ", "BlockXYZ")
_COMPUTE_HEADER = re.compile(r'^"?ID"?[,;\t].*\bKernel Name\b.*(Metric Name|__)', re.M | re.I)


def refuse_compute(head: str, name: str) -> None:
    if _COMPUTE_HEADER.search(head):
        raise FormatError(
            f"'{name}' is from Nsight Compute, and has counters of single launches, which make no "
            "sweep. For each kernel's time, load Nsight Systems' summary: nsys stats --report "
            "cuda_gpu_kern_sum --format csv."
        )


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
