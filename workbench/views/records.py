"""The tables of launches, nodes, kernels and trials, as panels and `print` show them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

from workbench.model.results.sweep import RIGHT, Trial, clearly_slower, config_label
from workbench.model.results.trial_columns import as_number
from workbench.runtime.graph.graph import Graph
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.support.text import (
    apart,
    duration,
    elided,
    extents,
    figure,
    setting,
    shortened,
    size,
)
from workbench.views.changes import changed_since, since_previous
from workbench.views.markup import Html, badge, code, div, join, tag
from workbench.views.study import Study, value_of
from workbench.views.tables import Column, Table

_FACTS: dict[str, Callable[[Any], str]] = {
    "grid": extents,
    "block": extents,
    "registers": str,
    "spills": size,
    "shared_mem": "{:,} B".format,
    "occupancy": "{:.0%}".format,
}
_HEADINGS = {"grid": "grid, blocks", "block": "block, threads", "shared_mem": "shared"}
_ROOM, _NAME_ROOM, _MOST_METRICS = 36, 44, 2
_NUMBER = Column[int]("number", int, "{:,}".format, numeric=True, heading="#")


def _sizes(steps: Sequence[object]) -> list[Column[int]]:
    def of(name: str, row: int) -> Any:
        step = steps[row]
        return getattr(step.bounds, name) if isinstance(step, Launch | ForeignKernel) else None

    return [Column(n, partial(of, n), extents, True, _HEADINGS[n]) for n in ("grid", "block")]


def _names(heading: str, name: Callable[[int], str]) -> Column[int]:
    def cell(row: int) -> Html:
        text = name(row)
        hint = shortened(text, 600) if len(text) > _NAME_ROOM else None
        return tag("span", "", code(elided(text, _NAME_ROOM)), title=hint)

    return Column(heading, name, cell=cell)


def launch_table(launches: Sequence[Launch], *extra: Column[int]) -> Table[int]:
    previous = since_previous(launches)

    def changed(row: int) -> str | None:
        before = previous[row]
        return None if before is None else changed_since(launches[before], launches[row])

    def cell(row: int) -> object:
        text = changed(row)
        return text or tag("span", "wb-dim", "its first launch" if text is None else "nothing")

    columns = [
        _NUMBER,
        *extra,
        _names("kernel", lambda row: launches[row].state.call.name),
        *_sizes(launches),
    ]
    columns.append(Column("changed", changed, heading="changed since its last launch", cell=cell))
    return Table("launches", range(len(launches)), columns)


def node_table(graph: Graph) -> Table[int]:
    nodes = graph.nodes
    parents: list[tuple[int, ...]] = [() for _ in nodes]
    for before, after in graph.edges:
        parents[after] += (before,)

    def occupancy(row: int) -> float | None:
        known = getattr(nodes[row], "occupancy", None)
        return known.fraction if known and known.registers is not None else None

    def time(row: int) -> float | None:
        return graph.state.times[row] if graph.state.times else None

    emulated = graph.device.emulated
    columns = [
        _NUMBER,
        Column[int]("kind", lambda row: nodes[row].kind),
        _names("name", lambda row: nodes[row].name),
        *_sizes(nodes),
        Column[int](
            "registers",
            lambda row: getattr(nodes[row], "registers", None),
            str,
            True,
            hidden=emulated,
        ),
        Column[int]("occupancy", occupancy, "{:.0%}".format, True, hidden=emulated),
        Column[int](
            "time",
            time,
            duration,
            True,
            "emulation time" if emulated else "time",
            hidden=not graph.state.times,
        ),
        Column[int](
            "after",
            parents.__getitem__,
            lambda each: ", ".join(f"#{n}" for n in each) or "–",
            heading="waits for",
        ),
    ]
    return Table("nodes", range(len(nodes)), columns)


def signature_text(kernel: Kernel) -> str:
    known, names = kernel.definition.known_signature, kernel.definition.argument_names
    if known is None and names is not None:
        return f"({', '.join(names)})"
    return "awaits a config's macros" if known is None else str(known)


def _status(study: Study, trial: Trial) -> Html:
    shown = badge(study.standing(trial), study.tone(trial), shortened(trial.reason, 2000) or None)
    failed = trial.status not in RIGHT
    return join([shown, div("wb-reason", shortened(trial.reason, 160)) if failed else ""])


def _metric(name: str, trial: Trial) -> float:
    return as_number(trial.metrics.get(name))


def trial_table(study: Study) -> Table[int]:
    trials, best, objective = study.trials, study.sweep.best, study.sweep.objective

    def of(get: Callable[[Trial], Any]) -> Callable[[int], Any]:
        return lambda row: get(trials[row])

    def half_interval(trial: Trial) -> float | None:
        low, high = trial.interval
        return (high - low) / 2 / trial.time if trial.time and len(trial.samples) > 1 else None

    results: list[Column[int]] = [
        Column("time", of(attrgetter("time")), duration, True, study.name_of("time")),
        Column("uncertainty", of(half_interval), "{:.1%}".format, True, "±"),
        Column(
            "relative",
            of(lambda t: t.time / best.time if best and best.time else None),
            "{:.2f}×".format,
            True,
            "to best",
            hidden=not study.by_time,
        ),
        Column(
            "status",
            of(attrgetter("status")),
            cell=of(partial(_status, study)),
            alias=of(study.standing),
        ),
    ]
    some = study.sample
    for name, spell in _FACTS.items():
        if any(map(attrgetter(name), some)) and not (name == "occupancy" and study.sweep.emulated):
            results.append(Column(name, of(attrgetter(name)), spell, True, _HEADINGS.get(name)))
    taken = [*(column.name for column in results), "rank", "reason"]
    shown = [*[objective] * (not study.by_time), *(n for n in study.metrics if n != objective)]
    for place, (name, column) in enumerate(zip(shown, apart(shown, taken, "metric_"), strict=True)):
        hidden = name != objective and (place >= _MOST_METRICS or name.endswith("_time"))
        metric = Column(column, of(partial(_metric, name)), figure, True, name, hidden=hidden)
        results.insert(0 if name == objective else len(results), metric)
    results.append(Column("reason", of(attrgetter("reason")), hidden=True))
    names = apart(study.names, ["rank", *(column.name for column in results)], "param_")
    settings = [
        Column(
            column,
            of(partial(value_of, name=name)),
            numeric=not any(isinstance(value_of(t, name), str) for t in some),
            heading=name,
        )
        for column, name in zip(names, study.names, strict=True)
    ]
    if not settings:
        settings = [Column("config", of(lambda trial: config_label(trial.config, [])))]
    rank = Column[int](
        "rank",
        lambda row: None if math.isnan(study.scores[row]) else row + 1,
        "{:,}".format,
        True,
        "#",
    )
    # Where the parameters would push them out of sight, the time and the status come first.
    widths = (
        max(len(c.title), *(len(c.text(row)) for row in range(len(trials))[:10]), 0)
        for c in settings
    )
    lead = 4 * (sum(width + 2 for width in widths) > _ROOM)
    return Table("trials", range(len(trials)), [rank, *results[:lead], *settings, *results[lead:]])


def comparison(study: Study, a: Trial, b: Trial) -> tuple[str, Table[tuple[str, str, str]]]:
    """Return a sentence on two trials, A and B, and a table of what differs between them."""

    def described(trial: Trial) -> dict[str, str]:
        settings = {f"{name} ": setting(value) for name, value in trial.config.settings().items()}
        known = {n: spell(v) for n, spell in _FACTS.items() if (v := getattr(trial, n)) is not None}
        outcome = {
            "status": trial.status,
            study.name_of("time"): duration(trial.time),
            "reason": trial.reason or "–",
        }
        return (
            settings | outcome | {_HEADINGS.get(name, name): text for name, text in known.items()}
        )

    first, second = described(a), described(b)
    rows = [(name.strip(), first.get(name, "–"), second.get(name, "–")) for name in first | second]
    columns = [
        Column[tuple[str, str, str]](name, itemgetter(n))
        for n, name in enumerate(("what", "A", "B"))
    ]
    return _judged(a, b, study.sweep.emulated), Table(
        "differences", [r for r in rows if r[1] != r[2]], columns
    )


def _judged(a: Trial, b: Trial, emulated: bool) -> str:
    if not (a.time > 0 and b.time > 0):
        return "Only trials with a time can be compared for speed."
    where = " in emulation" * emulated
    doubt = "" if a.samples and b.samples else " With no samples, that may be noise."
    for slow, fast, names in ((a, b, "AB"), (b, a, "BA")):
        if clearly_slower(slow, fast):
            ratio = slow.time / fast.time
            return f"{names[0]} takes {ratio:.2f} times as long as {names[1]}{where}.{doubt}"
    return f"A and B cannot be told apart{where}."
