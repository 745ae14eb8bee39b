"""Benchmarks as tables: the CSV of Triton's `perf_report`, and our own."""

from __future__ import annotations

import math
import re
from itertools import takewhile
from typing import Any

from workbench.errors import FormatError
from workbench.formats import registry
from workbench.formats.benchmark_file import STORED_FIGURES, checked
from workbench.formats.importers.common.durations import unit_named
from workbench.formats.importers.tables import cells, headings
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import decimal_of
from workbench.formats.options import LoadOptions, rate_named
from workbench.model import live_objects
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.diagnostics import remark
from workbench.model.results.points import Point, is_number
from workbench.model.stats.differences import NOISE

_WITH_UNIT = re.compile(r"(.+?) \((.*)\)")
# A column with such a name is a statistic of one kernel, and no implementation.
_STATISTIC = re.compile(
    r"\b(time|latency|duration|runtime|elapsed|mean|median|avg|average|min|max|std\w*|total|"
    r"compile|[cg]pu|host|device|wall|bandwidth|throughput|[mun]s|p\d+)\b",
    re.I,
)
_OUR_COLUMNS = "implementation", "status", "time", "relative", "error"


@registry.table_readers.register("the CSV of Triton's perf_report", priority=0)
def read_perf_report(table: ParsedTable, options: LoadOptions) -> Benchmark | None:
    """Its columns are the axes, and then "name (unit)" for each implementation.

    Older versions of Triton write no unit, so that has to be given.
    """
    if options.time or options.status or not (lines := _lines(table, options)):
        return None
    options.allow(table.name, "a benchmark", "unit", "parameters", "decimal")
    label = options.unit or _unit_in(next(iter(lines)))
    if (unit := _unit(label)) is None:
        raise FormatError(
            f"'{table.name}' has figures in {label!r}, which is no unit of time, bytes a second or "
            'FLOP/s. Pass unit=, such as "ms", "GB/s" or "TFLOPS".'
        )
    if options.unit and _unit(stated := _unit_in(next(iter(lines)))) not in (None, unit):
        raise FormatError(f"'{table.name}' has figures in {stated}, but unit= is {label!r}.")
    decimal, entries = options.decimal or decimal_of(table, next(iter(lines))), []
    for row, point in enumerate(
        _points(table, [x for x in table.columns if x not in lines], decimal)
    ):
        for column, name in lines.items():
            value = cells.value(cell := table.columns[column][row], decimal)
            if not (type(value) in (int, float) or cells.is_blank(cell)):
                raise table.error(row, column, "is no number.")
            if not cells.is_blank(cell) and 0 < value < math.inf:
                figures: Any = {unit[0]: value * unit[1]}
                entries.append(Entry(point, name, "ok", **figures))
            else:
                entries.append(Entry(point, name, "invalid", "The file has no figure for it."))
    last = list(table.columns)[-1]
    if table.rows and not table.ends_in_newline and _may_be_cut(table.columns[last]):
        raise table.error(-1, last, "may be cut short. Delete the row, or end its line.")
    notes = f"Its answers were not checked. With no samples, figures within {NOISE:.0%} are a tie."
    return _benchmark(table, entries, warnings=(remark(notes),))


def _may_be_cut(column: list[Any]) -> bool:
    """Triton writes every number with as many decimals."""
    first, last = (len(str(column[row]).partition(".")[2]) for row in (0, -1))
    return len(column) < 2 or not 0 < first == last


def _unit_in(column: str) -> str:
    found = _WITH_UNIT.fullmatch(column)
    inner = _WITH_UNIT.fullmatch(found[2]) if found else None
    return (inner or found)[2] if found else ""


def _unit(label: str) -> tuple[str, float] | None:
    """Return the field of an entry that a unit is for, and its size."""
    seconds = unit_named(label)
    return ("time", seconds) if seconds else rate_named(label)


def _lines(table: ParsedTable, options: LoadOptions) -> dict[str, str]:
    """Return each implementation's name by its column, or nothing for another kind of table."""
    names = list(table.columns)
    sizes = [name for name in names if _has_fixed_decimals(table.columns[name])]
    if label := re.search(r" \((?:[^()]|\([^()]*\))*\)$", names[-1] if names else ""):
        found = {x: x.removesuffix(label[0]) for x in names if x.endswith(label[0])}
        is_likely = sizes or (len(found) > 1 and (options.unit or rate_named(_unit_in(names[-1]))))
    else:
        given = [table.find(name, "parameters") for name in options.parameters or ()]
        whole = takewhile(lambda name: _are_whole(table.columns[name]), names[:-1])
        axes = given or list(whole) or names[:1]
        found = {name: name for name in names if name not in axes}
        is_likely = rate_named(options.unit) or (options.unit and sizes)
    if not is_likely or len(found) == len(names) or names[len(names) - len(found) :] != list(found):
        return {}
    is_of_one_kernel = any(_STATISTIC.search(headings.words(x)) for x in found.values())
    has_other_times = any(headings.is_duration(x) for x in names if x not in found)
    if is_of_one_kernel or has_other_times:
        return {}
    if not (label or options.parameters) and len(found) == 1 and len(names) > 2:
        raise FormatError(
            f"In '{table.name}', {names[-2]!r} could be an axis or an implementation. Pass "
            "parameters= with the names of the axes."
        )
    return found


def _has_fixed_decimals(column: list[Any]) -> bool:
    """Triton writes a size of 256 as 256.000000."""
    return bool(column) and all(re.fullmatch(r"\d+\.0{6}", str(cell)) for cell in column)


def _are_whole(column: list[Any]) -> bool:
    return all(re.fullmatch(r"\d+([.,]0*)?", str(cell)) for cell in column)


def _points(table: ParsedTable, axes: list[str], decimal: str) -> list[Point]:
    def value(cell: Any) -> Any:
        if isinstance(cell, str) and cell.startswith("'"):
            return cell[1:]
        found = cells.value(cell, decimal)
        if isinstance(found, float):
            return int(found) if found.is_integer() else found if math.isfinite(found) else cell
        return found if isinstance(found, int | str | None) else str(found)

    points = [{x: value(table.columns[x][row]) for x in axes} for row in range(len(table.rows))]
    for axis in (x for x in axes if any(is_number(each[x]) for each in points)):
        for row in (n for n, each in enumerate(points) if not is_number(each[axis])):
            raise table.error(row, axis, "is no number, though others of that axis are.")
    return points


@registry.table_readers.register(priority=2)
def read_own(table: ParsedTable, options: LoadOptions) -> Benchmark | None:
    names, own = list(table.columns), list(map(table.find, _OUR_COLUMNS))
    if not (names and all(own)):
        return None
    options.allow(table.name, "a benchmark", "decimal")
    start, entries = names.index(own[0]), []
    decimal = options.decimal or decimal_of(table, table.find("time"))
    if start != min(map(names.index, own)):
        raise FormatError(f"In '{table.name}', only the axes may come before {own[0]!r}.")

    def column(name: str) -> list[Any]:
        return table.columns.get(table.find(name)) or [None] * len(table.rows)

    columns = {name: column(name) for name in (*_OUR_COLUMNS, *STORED_FIGURES, "reason")}
    for row, point in enumerate(_points(table, names[:start], decimal)):
        figures = {name: cells.value(columns[name][row], decimal) for name in STORED_FIGURES}
        for name, value in figures.items():
            if value is not None and not (type(value) in (int, float) and value >= 0):
                raise table.error(row, table.find(name), "is no number from 0 up.")
        known: Any = {name: float(value) for name, value in figures.items() if value is not None}
        for name in ("implementation", "status", "reason"):
            known[name] = str(columns[name][row] or "").removeprefix("'")
        known["status"] = cells.status(known["status"]) or known["status"]
        entries.append(Entry(point, **known))
    flags = {x: any(map(cells.flag, column(x))) for x in ("emulated", "ended_early")}
    return _benchmark(table, entries, **flags)


def _benchmark(table: ParsedTable, entries: list[Entry], **facts: Any) -> Benchmark:
    try:
        return live_objects.note(Benchmark(checked(entries), **facts))
    except ValueError as error:
        raise FormatError(f"Cannot read '{table.name}' as a benchmark: {error}.") from None
