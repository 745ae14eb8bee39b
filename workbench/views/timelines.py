"""The tables and the text of a timeline, and of two that are compared."""

from __future__ import annotations

from math import prod
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.model.launch.occupancy import occupancy
from workbench.model.results.events import EventKind
from workbench.model.results.timeline import Group, Idle, Place, Timeline
from workbench.model.results.timeline_comparison import KernelChange, TimelineComparison
from workbench.support.text import count, duration, extents, shortened, size
from workbench.views.tables import Column, Table, percent, whole_percent

if TYPE_CHECKING:
    import pandas as pd

# For each grouping, the names of its first column and of its detail.
_HEADINGS = {
    "kernels": ("kernel", "full_name"),
    "copies": ("name", "full_name"),
    "ops": ("op", "shapes"),
    "lines": ("line", "code"),
}
_UNKNOWN = {"ops": "no op", "lines": "no line of yours"}
_MOST_CHARS = 70


def _brief(text: str) -> str:
    return shortened(text, _MOST_CHARS)


def _whole(number: int) -> str:
    return f"{number:,}"


def group_table(timeline: Timeline, grouping: str) -> Table[Group]:
    name, detail = _HEADINGS[grouping]
    columns: list[Column[Group]] = [
        Column(name, lambda each: each.name or _UNKNOWN.get(grouping), _brief),
        Column(detail, attrgetter("detail"), _brief, hidden=detail == "full_name"),
        Column("calls", attrgetter("calls"), _whole, numeric=True),
        Column("total", attrgetter("total"), duration, numeric=True),
        Column("share", attrgetter("share"), percent, numeric=True),
        Column("mean", lambda each: each.total / each.calls, duration, numeric=True),
    ]
    if grouping == "copies":
        columns.append(Column("bytes", attrgetter("bytes"), size, numeric=True))
    return Table(grouping, timeline.groups[grouping], columns)


def idle_table(timeline: Timeline) -> Table[Idle]:
    columns: list[Column[Idle]] = [
        Column("cause", attrgetter("cause")),
        Column("line", lambda each: each.place.short or None, _brief, heading="at or before"),
        Column("code", lambda each: each.place.code or None, _brief),
        Column("time", attrgetter("time"), duration, numeric=True),
        Column("share", lambda each: each.time / timeline.duration, percent, numeric=True),
    ]
    return Table("idle", timeline.idle_stretches, columns)


def key_figures(timeline: Timeline) -> list[tuple[str, str]]:
    kernels, whole = timeline.groups["kernels"], timeline.duration or 1
    figures = [
        ("kernels", _whole(sum(each.calls for each in kernels))),
        ("busy", f"{duration(timeline.busy)}, {whole_percent(timeline.busy / whole)}"),
    ]
    notable = ((cause, time) for cause, time in timeline.idle.items() if time >= 0.005 * whole)
    return figures + [(cause, f"{duration(t)}, {whole_percent(t / whole)}") for cause, t in notable]


def timeline_text(timeline: Timeline) -> str:
    figures = "; ".join(" ".join(each) for each in key_figures(timeline))
    return "\n".join([timeline.verdict, f"{timeline.device_name}: {figures}", *timeline.warnings])


def _occupancy(arch: str, threads: int, registers: int, shared_mem: int) -> float | None:
    """Return the most that the kernel's resources allow, if they and the GPU are known."""
    try:
        return occupancy(arch, threads, registers, shared_mem).fraction if registers else None
    except WorkbenchError:
        return None


def event_facts(timeline: Timeline, position: int) -> list[tuple[str, str]]:
    """Return what is known of one event, with a label for each fact."""
    row, texts = timeline.events.rows[position], timeline.events.texts
    grid, block, place = row["grid"].tolist(), row["block"].tolist(), Place.of(row, texts)
    registers, shared = int(row["registers"]), int(row["shared_mem"])
    fraction = _occupancy(timeline.arch, prod(block), registers, shared)
    facts = {
        "start": duration(1e-9 * int(row["start"])),
        "time": duration(1e-9 * int(row["end"] - row["start"])),
        "grid": any(grid) and extents(grid),
        "block": any(block) and extents(block),
        "registers": registers and str(registers),
        "shared memory": shared and size(shared),
        "occupancy": fraction is not None and f"at most {fraction:.0%}",
        "size": int(row["bytes"]) and size(int(row["bytes"])),
        "op": texts[row["op"]],
        "shapes": _brief(texts[row["shapes"]]),
        place.short if place.code else "line": _brief(place.code) or place.short,
    }
    return [(label, str(value)) for label, value in facts.items() if value]


def event_frame(timeline: Timeline) -> pd.DataFrame:
    import pandas as pd

    rows, texts = timeline.events.on_gpu(), np.array([None, *timeline.events.texts[1:]], object)
    is_kernel = rows["kind"] == EventKind.KERNEL

    def known(values: np.ndarray, where: np.ndarray) -> Any:
        return pd.arrays.IntegerArray(values.astype(np.int64), ~where)

    def sizes(field: str) -> list[tuple[int, ...] | None]:
        return [tuple(each) if any(each) else None for each in rows[field].tolist()]

    threads = rows["block"].astype(np.int64).prod(axis=1)
    resources = list(
        zip(*(c.tolist() for c in (threads, rows["registers"], rows["shared_mem"])), strict=True)
    )
    fractions = {each: _occupancy(timeline.arch, *each) for each in set(resources)}
    columns = {
        "kind": np.array([each.name.lower() for each in EventKind])[rows["kind"]],
        "name": texts[rows["name"]],
        "start": 1e-9 * rows["start"],
        "time": 1e-9 * (rows["end"] - rows["start"]),
        "stream": rows["track"],
        **{field: texts[rows[field]] for field in ("op", "shapes", "file")},
        "line": known(rows["line"], rows["line"] > 0),
        "grid": sizes("grid"),
        "block": sizes("block"),
        "registers": known(rows["registers"], rows["registers"] > 0),
        "shared_mem": known(rows["shared_mem"], is_kernel),
        "occupancy": pd.array(list(map(fractions.get, resources)), "Float64"),
        "bytes": known(rows["bytes"], rows["bytes"] > 0),
        "device": rows["device"].astype(int),
        "full_name": texts[rows["full_name"]],
        "emulated": timeline.emulated,
    }
    return pd.DataFrame(columns)


def change_table(comparison: TimelineComparison) -> Table[KernelChange]:
    def signed(seconds: float) -> str:
        return f"{'−' if seconds < 0 else '+'}{duration(abs(seconds))}"

    def total(seconds: float) -> str:
        return duration(seconds) if seconds else "–"

    a, b = comparison.names
    columns: list[Column[KernelChange]] = [
        Column("kernel", attrgetter("name"), lambda name: shortened(name, 54)),
        Column("change", attrgetter("change")),
        Column("calls_a", attrgetter("calls_a"), _whole, numeric=True, heading=f"calls in {a}"),
        Column("calls_b", attrgetter("calls_b"), _whole, numeric=True, heading=f"in {b}"),
        Column("total_a", attrgetter("total_a"), total, numeric=True, heading=f"total in {a}"),
        Column("total_b", attrgetter("total_b"), total, numeric=True, heading=f"in {b}"),
        Column("difference", attrgetter("difference"), signed, numeric=True),
        Column("full_name", attrgetter("full_name"), hidden=True),
    ]
    return Table("changes", comparison.changes, columns)


def summary(timeline: Timeline) -> str:
    kernels = sum(each.calls for each in timeline.groups["kernels"])
    return f"{count(kernels, 'kernel')} in {duration(timeline.duration)}"
