"""The tables of a log's launches and of a graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.support.text import duration, elided, extents, shortened
from workbench.views.launch.changes import changed_since, since_previous
from workbench.views.markup import Html, code, tag
from workbench.views.tables import Column, Table, whole_percent

LAUNCH_COLUMNS = ["shape", "grid", "block", "cluster", "shared_mem", "adjoint", "config"]
SIZE_HEADINGS = {"grid": "grid, blocks", "block": "block, threads"}
_NAME_CHARS = 44
_NUMBER = Column[int]("number", int, "{:,}".format, numeric=True, heading="#")


def launch_row(step: object) -> list[Any]:
    """Return the values of `LAUNCH_COLUMNS`, with None for those that a graph's node lacks."""
    if not isinstance(step, Launch):
        return [None] * len(LAUNCH_COLUMNS)
    bounds = step.bounds
    ours = step.adjoint, step.config
    return [bounds.shape, bounds.grid, bounds.block, bounds.cluster, step.shared_mem, *ours]


def _sizes(steps: Sequence[object]) -> list[Column[int]]:
    def of(name: str, row: int) -> Any:
        step = steps[row]
        return getattr(step.bounds, name) if isinstance(step, Launch) else None

    return [Column(n, partial(of, n), extents, True, text) for n, text in SIZE_HEADINGS.items()]


def _names(heading: str, name: Callable[[int], str]) -> Column[int]:
    def cell(row: int) -> Html:
        text = name(row)
        hint = shortened(text, 600) if len(text) > _NAME_CHARS else None
        return tag("span", "", code(elided(text, _NAME_CHARS)), title=hint)

    return Column(heading, name, cell=cell)


def launch_table(launches: Sequence[Launch]) -> Table[int]:
    previous = since_previous(launches)

    def changed(row: int) -> str | None:
        before = previous[row]
        return None if before is None else changed_since(launches[before], launches[row])

    def cell(row: int) -> object:
        text = changed(row)
        return text or tag("span", "wb-dim", "its first launch" if text is None else "nothing")

    names = _names("kernel", lambda row: launches[row].state.call.name)
    changes = Column("changed", changed, heading="changed since its last launch", cell=cell)
    columns = [_NUMBER, names, *_sizes(launches), changes]
    return Table("launches", range(len(launches)), columns)


def node_table(graph: Graph) -> Table[int]:
    nodes = graph.nodes
    parents: list[tuple[int, ...]] = [() for _ in nodes]
    for before, after in graph.edges:
        parents[after] += (before,)

    def occupancy(row: int) -> float | None:
        known = getattr(nodes[row], "occupancy", None) if registers(row) is not None else None
        return known.fraction if known else None

    def time(row: int) -> float | None:
        return graph.state.times[row] if graph.state.times else None

    def registers(row: int) -> int | None:
        return getattr(nodes[row], "registers", None)

    def node_numbers(rows: tuple[int, ...]) -> str:
        return ", ".join(f"#{row}" for row in rows) or "–"

    emulated = graph.device.emulated
    time_heading = "emulated time" if emulated else "time"
    columns: list[Column[int]] = [
        _NUMBER,
        Column("kind", lambda row: nodes[row].kind),
        _names("name", lambda row: nodes[row].name),
        *_sizes(nodes),
        Column("registers", registers, str, True, hidden=emulated),
        Column("occupancy", occupancy, whole_percent, True, hidden=emulated),
        Column("time", time, duration, True, time_heading, hidden=not graph.state.times),
        Column("after", parents.__getitem__, node_numbers, heading="waits for"),
    ]
    return Table("nodes", range(len(nodes)), columns)
