"""The tables of a dispatch."""

from __future__ import annotations

from functools import partial
from operator import attrgetter
from typing import Any

from workbench.model.results.dispatch import Case, CheckedSize, Dispatch
from workbench.model.results.points import spelt
from workbench.support.text import apart, duration
from workbench.views.tables import Column, Table, sort_key


def short_name(position: int) -> str:
    """Return what charts call one of a dispatch's configs."""
    return f"#{position + 1}"


def rule_table(dispatch: Dispatch) -> Table[Case]:
    def worst(case: Case) -> float | None:
        own = (x for x in dispatch.sizes if x.role in ("tuned", "held out") and case.has(x.point))
        return max(map(dispatch.slowdown, own), default=None)

    columns: list[Column[Case]] = [
        Column("sizes", dispatch.words),
        Column("number", lambda case: short_name(case.position), heading=""),
        Column("config", lambda case: dispatch.label(case.position)),
        Column(
            "checked",
            lambda case: sum(case.has(x.point) for x in dispatch.sizes),
            str,
            True,
            "sizes checked",
        ),
        Column("worst_slowdown", worst, "{:.2f}×".format, True, "worst vs best"),
    ]
    return Table("rule", dispatch.rule, columns)


def size_table(dispatch: Dispatch) -> Table[CheckedSize]:
    def config(size: CheckedSize) -> str | None:
        return dispatch.label(case.position) if (case := dispatch.case_at(size.point)) else None

    def time(size: CheckedSize) -> float | None:
        return size.times[case.position] if (case := dispatch.case_at(size.point)) else None

    def value(axis: str, size: CheckedSize) -> Any:
        return size.point[axis]

    label = "emulated time" if dispatch.emulated else "time"
    results: list[Column[CheckedSize]] = [
        Column("role", attrgetter("role")),
        Column("config", config),
        Column("time", time, duration, True, label),
        Column("best", attrgetter("best"), duration, True, "best there"),
        Column("slowdown", dispatch.slowdown, "{:.2f}×".format, True, "vs best"),
    ]
    axes = list(dispatch.points[0]) if dispatch.points else []
    names = apart(axes, [each.name for each in results], "axis_")
    columns = [
        Column(x, partial(value, axis), spelt, True, axis)
        for x, axis in zip(names, axes, strict=True)
    ]
    ordered = sorted(dispatch.sizes, key=lambda each: list(map(sort_key, each.point.values())))
    return Table("sizes", ordered, [*columns, *results])
