"""The table of a sweep's trials, and the table of what differs between two of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from workbench.model.results.sweep import RIGHT, STATUSES, Trial, clearly_slower, config_label
from workbench.model.results.trial_columns import as_number
from workbench.support.text import apart, duration, extents, setting, shortened, size
from workbench.views.launch.tables import SIZE_HEADINGS
from workbench.views.markup import Html, badge, div, join
from workbench.views.sweep_data import SweepData, value_of
from workbench.views.tables import Column, Table, percent, whole_percent

_RESOURCES: dict[str, Callable[[Any], str]] = {
    "grid": extents,
    "block": extents,
    "registers": str,
    "spills": size,
    "shared_mem": "{:,} B".format,
    "occupancy": whole_percent,
}
_HEADINGS = SIZE_HEADINGS | {"shared_mem": "shared"}
# Parameters that are wider than this, in characters, come after the time and the status.
_MAX_PARAMETER_CHARS = 36
_MAX_METRICS = 2


def trial_table(data: SweepData) -> Table[int]:
    def rank(row: int) -> int | None:
        return None if math.isnan(data.scores[row]) else row + 1

    rows, results = range(len(data.trials)), _result_columns(data)
    settings = _setting_columns(data, ["rank", *(column.name for column in results)])
    width = sum(2 + max(map(len, [c.title, *map(c.text, rows[:10])])) for c in settings)
    lead = 4 if width > _MAX_PARAMETER_CHARS else 0
    ranks = Column("rank", rank, "{:,}".format, True, "#")
    columns = [ranks, *results[:lead], *settings, *results[lead:]]
    return Table("trials", rows, columns, partial(_by_outcome, data))


def _by_outcome(data: SweepData) -> dict[str, list[int]]:
    failed = np.isnan(data.metric("time"))
    return {"passed": np.flatnonzero(~failed).tolist(), "failed": np.flatnonzero(failed).tolist()}


def _outcome(trial: Trial) -> str:
    return "passed" if trial.status in RIGHT else "failed"


def _by_row(data: SweepData, get: Callable[[Trial], Any]) -> Callable[[int], Any]:
    return lambda row: get(data.trials[row])


def _result_columns(data: SweepData) -> list[Column[int]]:
    sweep, best, of = data.sweep, data.sweep.best, partial(_by_row, data)

    def uncertainty(trial: Trial) -> float | None:
        low, high = trial.interval
        return (high - low) / 2 / trial.time if trial.time and len(trial.samples) > 1 else None

    def ratio(trial: Trial) -> float | None:
        return trial.time / best.time if best and best.time else None

    def status(trial: Trial) -> Html:
        hint = shortened(trial.reason, 2000) or None
        reason = "" if trial.status in RIGHT else div("wb-reason", shortened(trial.reason, 160))
        return join([badge(data.status_label(trial), data.tone(trial), hint), reason])

    def metric(name: str, trial: Trial) -> float:
        return as_number(trial.metrics.get(name))

    columns: list[Column[int]] = [
        Column("time", of(attrgetter("time")), duration, True, data.name_of("time")),
        Column("uncertainty", of(uncertainty), percent, True, "±"),
        Column("relative", of(ratio), "{:.2f}×".format, True, "vs best", hidden=not data.by_time),
        Column(
            "status",
            of(attrgetter("status")),
            cell=of(status),
            aliases=of(lambda trial: (data.status_label(trial), _outcome(trial))),
            choices=("passed", "failed", "best", "tie", *STATUSES),
        ),
    ]
    for name, formatter in _RESOURCES.items():
        modelled = name == "occupancy" and sweep.emulated
        if not modelled and any(map(attrgetter(name), data.sample)):
            columns.append(Column(name, of(attrgetter(name)), formatter, True, _HEADINGS.get(name)))
    taken = [*(column.name for column in columns), "rank", "reason"]
    names = [name for name in data.metrics if name != sweep.objective]
    if not data.by_time:
        names.insert(0, sweep.objective)
    for place, (name, key) in enumerate(zip(names, apart(names, taken, "metric_"), strict=True)):
        is_objective = name == sweep.objective
        hidden = not is_objective and (place >= _MAX_METRICS or name.endswith("_time"))
        column = Column(
            key, of(partial(metric, name)), partial(sweep.spelt, name), True, name, hidden=hidden
        )
        columns.insert(0 if is_objective else len(columns), column)
    return [*columns, Column("reason", of(attrgetter("reason")), hidden=True)]


def _setting_columns(data: SweepData, taken: list[str]) -> list[Column[int]]:
    columns: list[Column[int]] = []
    for key, name in zip(apart(data.names, taken, "param_"), data.names, strict=True):
        get = partial(value_of, name=name)
        numeric = all(isinstance(get(t), int | float | tuple | None) for t in data.sample)
        columns.append(Column(key, _by_row(data, get), numeric=numeric, heading=name))
    return columns or [Column("config", _by_row(data, lambda t: config_label(t.config, [])))]


def compare_trials(data: SweepData, a: Trial, b: Trial) -> tuple[str, Table[tuple[str, ...]]]:
    """Return a verdict on two trials, A and B, and a table of what differs between them."""

    def described(trial: Trial) -> dict[str, str]:
        # The space keeps a setting apart from a result of the same name.
        texts = {f"{name} ": setting(value) for name, value in trial.config.settings().items()}
        texts["status"] = trial.status
        texts[data.name_of("time")] = duration(trial.time)
        texts["reason"] = trial.reason or "–"
        for name, formatter in _RESOURCES.items():
            if (value := getattr(trial, name)) is not None:
                texts[_HEADINGS.get(name, name)] = formatter(value)
        return texts

    first, second = described(a), described(b)
    rows = [(name.strip(), first.get(name, "–"), second.get(name, "–")) for name in first | second]
    columns = [Column[Any](name, itemgetter(n)) for n, name in enumerate(("what", "A", "B"))]
    table = Table("differences", [row for row in rows if row[1] != row[2]], columns)
    return _verdict(a, b, data.sweep.emulated), table


def _verdict(a: Trial, b: Trial, emulated: bool) -> str:
    if not (a.time > 0 and b.time > 0):
        return "Only trials with a time can be compared for speed."
    where = " in emulation" if emulated else ""
    caveat = "" if a.samples and b.samples else " With no samples, that may be noise."
    for slow, fast, names in ((a, b, "AB"), (b, a, "BA")):
        if clearly_slower(slow, fast):
            ratio = slow.time / fast.time
            return f"{names[0]} takes {ratio:.2f} times as long as {names[1]}{where}.{caveat}"
    return f"No significant difference between A and B{where}."
