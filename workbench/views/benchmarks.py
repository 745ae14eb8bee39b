"""The tables of a benchmark, and of two that are compared."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from workbench.model.results.benchmark import FIGURES, Benchmark, Entry
from workbench.model.results.benchmark_comparison import BenchmarkComparison, EntryChange
from workbench.model.results.points import is_number, key_of, spelt
from workbench.model.results.sweep import STATUSES
from workbench.support.text import apart, duration, rate, shortened
from workbench.views.markup import Html, badge, div, join
from workbench.views.tables import Column, Table

RATES = {"bytes_per_second": ("bandwidth", "B/s"), "flops_per_second": ("arithmetic", "FLOP/s")}
_TIMES = "{:.2f}×".format


def has(benchmark: Benchmark, figure: str) -> bool:
    return any(getattr(each, figure) >= 0 for each in benchmark.entries)


def entry_table(benchmark: Benchmark) -> Table[Entry]:
    standings = {key_of(each.point): each for each in benchmark.standings}

    def relative(entry: Entry) -> float:
        rivals = standings[key_of(entry.point)].entries
        best = min((each.cost for each in rivals if each.status == "ok"), default=0)
        return entry.cost / best if best else math.nan

    def label(entry: Entry) -> str:
        winners = standings[key_of(entry.point)].winners
        if entry.implementation not in winners or len(benchmark.implementations) == 1:
            return entry.status
        return "tie" if len(winners) > 1 else "best"

    def status(entry: Entry) -> Html:
        tone = {"best": "green", "tie": "green", "ok": "grey"}.get(word := label(entry), "red")
        reason = div("wb-reason", shortened(entry.reason, 160)) if entry.reason else ""
        return join([badge(word, tone, entry.reason or None), reason])

    def figure(name: str, spell: Callable[[Any], str], heading: str, shown: bool = True) -> Any:
        hidden = not (shown and has(benchmark, name))
        return Column[Entry](name, attrgetter(name), spell, True, heading, hidden=hidden)

    on_gpu = not benchmark.emulated
    results: list[Column[Entry]] = [
        Column("implementation", attrgetter("implementation")),
        Column(
            "status",
            attrgetter("status"),
            cell=status,
            aliases=lambda entry: (label(entry), "passed" if entry.status == "ok" else "failed"),
            choices=("passed", "failed", "best", "tie", *STATUSES),
        ),
        figure("time", duration, "device time" if on_gpu else "host time"),
        Column("relative", relative, _TIMES, True, "vs best"),
        figure("error", "{:.2g}".format, "largest error"),
        *(figure(name, partial(rate, unit=unit), word) for name, (word, unit) in RATES.items()),
        figure("host", duration, "host time", on_gpu),
        figure("elapsed", duration, "elapsed", on_gpu),
        Column("time_low", lambda each: each.interval[0], duration, True, hidden=True),
        Column("time_high", lambda each: each.interval[1], duration, True, hidden=True),
        Column("fastest", lambda each: label(each) in ("best", "tie"), hidden=True),
        Column("emulated", lambda _: benchmark.emulated, hidden=True),
        Column("reason", attrgetter("reason"), hidden=True),
    ]
    axes = _axis_columns(benchmark, [each.name for each in results], lambda entry: entry)
    return Table("entries", benchmark.entries, [*axes, *results])


def _axis_columns(
    benchmark: Benchmark, taken: list[str], entry_of: Callable[[Any], Entry]
) -> list[Column[Any]]:
    def value(axis: str, item: Any) -> Any:
        return entry_of(item).point[axis]

    axes = list(benchmark.axes)
    return [
        Column(name, partial(value, axis), spelt, is_number(benchmark.entries[0].point[axis]), axis)
        for name, axis in zip(apart(axes, taken, "axis_"), axes, strict=True)
    ]


def change_table(comparison: BenchmarkComparison) -> Table[EntryChange]:
    def verdict(change: EntryChange) -> str:
        return "fails" if change.difference.broke else change.difference.verdict

    shared = (each for each in FIGURES if has(comparison.a, each) and has(comparison.b, each))
    figure = next(shared, "time")
    spell = partial(rate, unit=RATES[figure][1]) if figure in RATES else duration
    results: list[Column[EntryChange]] = [
        Column("implementation", attrgetter("a.implementation")),
        Column("a", attrgetter(f"a.{figure}"), spell, True, "A"),
        Column("b", attrgetter(f"b.{figure}"), spell, True, "B"),
        Column("ratio", attrgetter("difference.ratio"), _TIMES, True, "time in B / A"),
        Column("verdict", verdict),
        Column("reason", attrgetter("difference.reason"), hidden=True),
    ]
    axes = _axis_columns(comparison.a, [each.name for each in results], attrgetter("a"))
    return Table("changes", comparison.changes, [*axes, *results])
