"""A sweep from a table, with a trial for each row."""

from __future__ import annotations

import itertools
import re
from typing import Any

from workbench.formats.foreign import cells, outcomes
from workbench.formats.foreign.grids import Grid
from workbench.formats.foreign.options import Found, Options, alone
from workbench.formats.foreign.roles import (
    FRAME_FACTS,
    Roles,
    guessed_parameters,
    roles_in,
    unprefixed,
)
from workbench.formats.foreign.settings import configs_of
from workbench.formats.foreign.times import cut_warnings, decimal_of, times_of
from workbench.formats.foreign.values import reported, seconds, spread_of
from workbench.model.config import FIELDS
from workbench.model.sweep import RIGHT, Trial

_EXTENTS = re.compile(r"\((\d{1,10}), (\d{1,10}), (\d{1,10})\)")

Cells = dict[str, Any]


def read(grid: Grid, options: Options) -> Found:
    options.allow(grid.name, "a table", "time", "unit", "parameters", "decimal")
    roles = roles_in(grid, options)
    decimal = options.decimal or decimal_of(grid, roles.time)
    times = times_of(grid, roles, options, decimal)
    values = {n: [cells.value(c, decimal) for c in grid.columns[n]] for n in roles.others(grid)}
    parameters, guesses = roles.parameters, list[str]()
    if parameters is None:
        parameters, guesses = guessed_parameters(grid, roles, values)
    names = set(grid.columns)
    settings = {
        unprefixed(n, "param_", names) if roles.layout else n: _setting(grid, roles, n, values[n])
        for n in parameters
    }
    metrics = {
        unprefixed(name, "metric_", names | set(settings)) if roles.layout else name: _metric(
            grid.columns[name], column, None if roles.layout else decimal
        )
        for name, column in values.items()
        if name not in parameters
    }
    special = {role: grid.columns[name] for role, name in roles.special.items()}
    rows = range(len(grid.lines))
    configs, renamings = configs_of([_row(settings, n) for n in rows])
    trials = []
    for n, config, time in zip(rows, configs, times, strict=True):
        said = {role: cell for role, cell in _row(special, n).items() if not cells.is_blank(cell)}
        marks = [(each, grid.columns[each.name][n]) for each in roles.marks]
        status, reason = outcomes.outcome(marks, grid.columns[roles.time][n], time)
        reason = cells.unguarded(str(said["reason"])) if "reason" in said else reason
        facts = _facts(said, options, decimal) if roles.layout == "frame" else {}
        time = time if status in RIGHT else None
        extras = _row(metrics, n)
        trials.append(Trial(config, status, reason, reported_time=time, metrics=extras, **facts))
    emulated = bool(trials) and all(map(outcomes.flag, special.get("emulated", [False])))
    warnings = grid.warnings + guesses + renamings + cut_warnings(grid, roles, trials)
    for each in roles.marks:
        warnings += each.warnings(itertools.compress(grid.columns[each.name], times))
    method = f"reported in the column {roles.time!r}"
    return alone(reported(trials, method, warnings, emulated=emulated))


def _row(columns: dict[str, list[Any]], n: int) -> Cells:
    return {name: column[n] for name, column in columns.items() if column[n] is not None}


def _metric(column: list[Any], values: list[Any], decimal: str | None) -> list[Any]:
    """A metric may have a unit in each cell, or a decimal mark that the times did not show."""
    values = [None if cells.is_blank(c) else v for c, v in zip(column, values, strict=True)]
    if decimal is None or not any(isinstance(value, str) for value in values):
        return values
    return cells.amounts(column, decimal) or values


def _setting(grid: Grid, roles: Roles, name: str, values: list[Any]) -> list[Any]:
    """Return a parameter's values, with the types that they had before they were in a table."""
    column = grid.columns[name]
    if grid.separator is None:
        values = column
    elif roles.layout and grid.separator == ",":
        # We write no thousands separators, so "128,128" and "007" were text.
        texts = (
            cell if cell and re.fullmatch(r"0\d+|\d+(,\d{3})+", cell) else None for cell in column
        )
        values = [text or value for text, value in zip(texts, values, strict=True)]
    # With a gap in it, pandas makes a column of whole numbers into floats.
    floated = name in FIELDS or (None in values and roles.layout != "csv")
    if floated and all(v is None or (isinstance(v, float) and v.is_integer()) for v in values):
        return [None if value is None else int(value) for value in values]
    return values


def _facts(said: Cells, options: Options, decimal: str) -> dict[str, Any]:
    """Return the fields of a trial that `sweep.to_frame()` wrote."""
    facts: dict[str, Any] = {}
    for name in FRAME_FACTS:
        if name in ("grid", "block"):
            found = _EXTENTS.fullmatch(str(said.get(name)))
            facts[name] = found and tuple(map(int, found.groups()))
        elif (amount := seconds(cells.value(said.get(name), decimal), 1.0)) is not None:
            facts[name] = amount if name in ("occupancy", "compile_time") else int(amount)
    if options.time is None and options.unit is None:
        ends = [cells.value(said.get(name), decimal) for name in ("time_low", "time_high")]
        facts["spread"] = spread_of(ends, 1.0)
    return facts
