"""The CSV of `ncu --csv`: its details page, with a row for each metric, or its raw page."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.devices.compiling.symbols import readable_names
from workbench.errors import FormatError
from workbench.formats import registry
from workbench.formats.importers.common.durations import unit_named
from workbench.formats.importers.common.json_values import reading
from workbench.formats.importers.nsight_compute.kernels import (
    ReportedLaunch,
    require_few,
    result_of,
)
from workbench.formats.importers.tables import cells
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import decimal_of
from workbench.formats.options import LoadOptions
from workbench.model.results import metrics
from workbench.model.results.profile import Profile
from workbench.model.results.sweep import Sweep

# The program's own output may come first.
_HEADER = re.compile(
    r"^(?=.*\bID\b)(?=.*\bKernel Name\b)(?=.*(?:Metric Name|__))[^,;\t|\n]*([,;\t|])", re.M | re.I
)
_KNOWN = {name.lower(): name for name in (*metrics.COLLECTED, *metrics.OF_THE_LAUNCH)}
_SOURCE_PAGE = re.compile(r'"?Address"?[,;\t]"?Source\b.*Warp Stall Sampling')
_HEAD = 1 << 20
_PREFIXED = re.compile(r"([KMGT])(byte|hz|sector|request|inst|cycle)")

# The details page has labels in place of names.
_LABELS = {
    "duration": metrics.TIME,
    "elapsed cycles": metrics.CYCLES,
    "sm frequency": metrics.CLOCK,
    "sm active cycles": metrics.ACTIVE_CYCLES,
    "compute (sm) throughput": metrics.COMPUTE,
    "compute (sm) [%]": metrics.COMPUTE,
    "memory throughput": metrics.MEMORY,
    "memory [%]": metrics.MEMORY,
    "dram throughput": metrics.MEMORY_UNITS["DRAM"] + metrics.ELAPSED,
    "l2 cache throughput": metrics.MEMORY_UNITS["L2 cache"] + metrics.ELAPSED,
    "l1/tex cache throughput": metrics.MEMORY_UNITS["L1 cache and shared memory"] + metrics.ACTIVE,
    "l1/tex hit rate": metrics.L1_HITS,
    "l2 hit rate": metrics.L2_HITS,
    "avg. active threads per warp": metrics.ACTIVE_LANES,
    "executed instructions": metrics.INSTRUCTIONS,
    "achieved occupancy": metrics.OCCUPANCY,
    "grid size": metrics.GRID,
    "block size": metrics.BLOCK,
    "registers per thread": metrics.REGISTERS,
    "static shared memory per block": metrics.STATIC_SHARED,
    "dynamic shared memory per block": metrics.DYNAMIC_SHARED,
    "# sms": metrics.MULTIPROCESSORS,
    "waves per sm": metrics.WAVES,
}


class _Cell(NamedTuple):
    """One value, and the `row` that it is in, which also says which launch it is of."""

    number: int
    row: dict[str, str]
    metric: str
    unit: str
    text: str


@registry.text_readers.register("Nsight Compute's reports and CSV")
def read(text: str, name: str, options: LoadOptions) -> Profile | Sweep | None:
    if not (header := _HEADER.search(text[:_HEAD])):
        if _SOURCE_PAGE.search(text[:_HEAD]):
            raise FormatError(
                f"'{name}' is the source page of Nsight Compute, which has no totals. Load the "
                ".ncu-rep file, or its export with --page raw --csv."
            )
        return None
    with reading(name, "Nsight Compute export"):
        found = list(_cells(text, header.start(), header[1], name))
    columns = {"Metric Value": [each.text for each in found]}
    table = ParsedTable(name, columns, [each.number for each in found], header[1])
    decimal = options.decimal or _decimal(table)
    launches: dict[str, ReportedLaunch] = {}
    for place, (_, row, metric, unit, cell) in enumerate(found):
        if row["id"] not in launches:
            require_few(name, len(launches) + 1)
            launches[row["id"]] = _launch(row)
        launch, value = launches[row["id"]], cells.value(cell, decimal)
        if metric.lower() == "device__attribute_display_name":
            launch.device = cell
        elif metric == metrics.TIME and not unit_named(unit):
            raise table.error(place, "Metric Value", "is a time with no unit.")
        elif type(value) in (int, float) and math.isfinite(value):
            launch.values[metric] = value * _scale(unit)
        elif metric in metrics.COLLECTED and not cells.is_blank(cell):
            raise table.error(place, "Metric Value", f"is not a number, as {metric} must be.")
    return result_of(list(launches.values()), name, options)


def _decimal(table: ParsedTable) -> str:
    """Nsight Compute groups thousands, so 12,500 alone in its own export is a whole number."""
    try:
        return decimal_of(table, "Metric Value")
    except FormatError:
        if table.separator != ",":
            raise
        return "."


def _cells(text: str, start: int, separator: str, name: str) -> Iterator[_Cell]:
    reader = csv.reader(
        io.StringIO(text[start:], newline=""), delimiter=separator, skipinitialspace=True
    )
    names = [each.strip() for each in next(reader)]
    while not names[-1]:
        names.pop()
    keys, units = [each.lower() for each in names], dict[str, str]()
    top = text.count("\n", 0, start)
    own_metrics = {k: _KNOWN.get(k, n) for k, n in zip(keys, names, strict=True) if "_" in k}
    is_long = "metric name" in keys
    if not {"id", "kernel name"} <= set(keys):
        raise FormatError(f"'{name}' lacks Nsight Compute's column ID or Kernel Name.")
    needed = keys.index("metric value") + 1 if is_long else len(keys)
    for record in reader:
        row, number = dict(zip(keys, map(str.strip, record), strict=False)), top + reader.line_num
        if not (is_long or row.get("id")) and len(row) > 1 and any(row.values()):
            if units:
                raise FormatError(f"Row {number} of '{name}' has no ID, and the units are above.")
            units = row
        # The details page may hold small tables of other shapes.
        elif row.get("id", "").isdecimal() and row.get("process id", "0").isdecimal():
            if len(record) < needed:
                raise FormatError(f"Row {number} of '{name}' is cut short. Export it again.")
            if not is_long:
                for key, label in own_metrics.items():
                    yield _Cell(number, row, label, units.get(key, ""), row[key])
            elif metric := _metric(row["metric name"], unit := row.get("metric unit", "")):
                yield _Cell(number, row, metric, unit, row["metric value"])


def _metric(label: str, unit: str) -> str | None:
    if "_" in label:
        return _KNOWN.get(label.lower(), label)
    # Two figures are called Memory Throughput, and the one that we want is a percentage.
    return None if "byte/s" in unit else _LABELS.get(label.lower())


def _launch(row: dict[str, str]) -> ReportedLaunch:
    name = readable_names(row["kernel name"])[0] or f"launch {row['id']}"
    major, _, minor = row.get("cc", "").replace(",", ".").partition(".")
    return ReportedLaunch(name, arch=f"sm_{major}{minor or 0}" if major else "")


def _scale(unit: str) -> float:
    """Return what turns a value of this unit, such as "Gbyte/s" or "us", into CUPTI's."""
    above, _, below = unit.partition("/")
    if seconds := unit_named(above):
        return 1e9 * seconds
    return _prefix(above) / (unit_named(below) or _prefix(below))


def _prefix(unit: str) -> float:
    prefixed = _PREFIXED.match(unit)
    return 1000.0 ** ("KMGT".index(prefixed[1]) + 1) if prefixed else 1
