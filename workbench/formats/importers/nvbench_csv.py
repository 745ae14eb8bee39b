"""NVBench's CSV, by its columns' names. It is put into the form of its JSON, and read as that."""

from __future__ import annotations

import re
from typing import Any

from workbench.formats import registry
from workbench.formats.importers import nvbench
from workbench.formats.importers.common.sweeps import Row
from workbench.formats.importers.tables import cells
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import decimal_of
from workbench.formats.options import LoadOptions
from workbench.formats.sweep_set import SweepSet

_FIRST = ["benchmark", "device", "device name"]
_CLOCKS = {
    "gpu time": "nv/cold/time/gpu",
    "cpu time": "nv/cpu_only/time/cpu",
    "batch gpu": "nv/batch/time/gpu",
}
_HINTS = {"sec": "duration", "bytes": "bytes", "bytes/sec": "byte_rate"}
# A name, its unit, and the number that we give a repeated name.
_HEADING = re.compile(r"(.*?)(?: \((sec|bytes|\w+/sec|%)\))?(?: #\d+)?", re.I | re.S)
_FRACTIONS = ("noise", "bwutil")


@registry.table_readers.register()
def read(table: ParsedTable, options: LoadOptions) -> SweepSet | None:
    """Return None for another table."""
    names, skipped = list(table.columns), table.find("Skipped")
    if [name.casefold() for name in names[:3]] != _FIRST or not skipped:
        return None
    options.allow(table.name, "an NVBench file", "benchmark", "device", "parameters", "decimal")
    clocks = [name for name in names if _parts(name)[0].casefold() in _CLOCKS]
    decimal = options.decimal or decimal_of(table, clocks[0] if clocks else skipped)
    benchmarks: dict[str, list[Row]] = {}
    for n in range(len(table.rows)):
        filled = {
            name: column[n] for name, column in table.columns.items() if column[n] is not None
        }
        row = {name: cells.value(cell, decimal) for name, cell in filled.items()}
        odd = [name for name in clocks if isinstance(row.get(name), str)]
        if odd or cells.flag(row.get(skipped)) is None:
            advice = "Delete the row if it is not a config, or pass decimal=."
            raise table.error(n, [*odd, skipped][0], f"is not as NVBench writes it. {advice}")
        benchmarks.setdefault(str(filled.get(names[0], "")), []).append(row)
    given = [table.find(name, "parameters") for name in options.parameters or ()]
    names = [name for name in names if not name.casefold().endswith(" (pow2)")]
    axes = given or _axes(names, names.index(skipped), list(benchmarks.values()))
    summaries = _summaries([name for name in names[3:] if name not in (skipped, *axes)])
    devices = {}

    def state(row: Row) -> dict[str, Any]:
        place = int(row[names[1]]) if row.get(names[1]) in range(1000) else None
        devices[place] = {"id": place, "name": str(row.get(names[2], ""))}
        return {
            "device": place,
            "is_skipped": cells.flag(row[skipped]),
            "axis_values": [{"name": name, "value": row[name]} for name in axes if name in row],
            "summaries": [
                summaries[name] | {"data": [{"name": "value", "value": row[name]}]}
                for name in summaries
                if name in row
            ],
        }

    records = [{"name": name, "states": [*map(state, rows)]} for name, rows in benchmarks.items()]
    document = {"benchmarks": records, "devices": list(devices.values())}
    return nvbench.read(document, table.name, LoadOptions(options.device, options.benchmark))


def _axes(names: list[str], skipped: int, benchmarks: list[list[Row]]) -> list[str]:
    """Return the columns that are axes.

    NVBench adds each column as it first meets it, so a later benchmark's axes come last. They are
    filled in all of that benchmark's rows, skipped or not, and have no unit.
    """
    axes = names[3:skipped]
    for name in names[skipped + 1 :]:
        filled = [{name in row for row in rows} for rows in benchmarks]
        base, unit = _parts(name)
        known = unit or base.casefold() in ("samples", *_FRACTIONS)
        if not known and filled[:1] == [{False}] and {True, False} not in filled:
            axes.append(name)
    return axes


def _parts(name: str) -> tuple[str, str]:
    found = _HEADING.fullmatch(name)
    assert found
    return found[1], (found[2] or "").lower()


def _summaries(names: list[str]) -> dict[str, dict[str, str]]:
    """Give each column the tag, the name and the hint that it has in the JSON."""
    found, clock = {}, ""
    for name in names:
        base, unit = _parts(name)
        tag, hint = name, _HINTS.get(unit, "")
        if base.casefold() in _CLOCKS:
            clock = _CLOCKS[base.casefold()]
            tag = f"{clock}/mean"
        elif base.casefold() in _FRACTIONS and not unit:
            hint = "percentage"
            # Noise is that of the time to its left.
            tag = f"{clock}/stdev/relative" if base.casefold() == "noise" else name
        found[name] = {
            "tag": tag,
            "name": f"{base} ({unit})" if unit and not hint else base,
            "hint": hint,
        }
    return found
