"""A sweep from a table's columns, with a trial for each row."""

from __future__ import annotations

from typing import Any

from workbench.formats.importers.common.sweeps import configs_of, imported_sweep
from workbench.formats.importers.tables.parsing import ParsedTable
from workbench.formats.importers.tables.times import Times
from workbench.model.results.sweep import RIGHT, Sweep, Trial

Columns = dict[str, list[Any]]


def sweep_of(
    table: ParsedTable,
    settings: Columns,
    metrics: Columns,
    outcomes: list[tuple[str, str]],
    time: str,
    times: Times,
) -> Sweep:
    """`outcomes` has each row's status and reason, and `time` names the column of `times`."""

    def row(columns: Columns, n: int) -> dict[str, Any]:
        return {name: column[n] for name, column in columns.items() if column[n] is not None}

    configs, warnings = configs_of([row(settings, n) for n in range(len(times))])
    trials = []
    for n, (status, why) in enumerate(outcomes):
        took = times[n] if status in RIGHT else None
        trials.append(Trial(configs[n], status, why, reported_time=took, metrics=row(metrics, n)))
    return imported_sweep(trials, f"reported in the column {time!r}", warnings, ended_early=None)


def as_whole(values: list[Any]) -> list[Any]:
    """Return a column of floats such as 128.0 as whole numbers. pandas makes those at a gap."""
    whole = all(v is None or (isinstance(v, float) and v.is_integer()) for v in values)
    return [None if v is None else int(v) for v in values] if whole else values
