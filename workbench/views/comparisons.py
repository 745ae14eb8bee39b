"""A comparison in words and tables."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from workbench.model.launch.config import Config
from workbench.model.results.comparison import Comparison
from workbench.model.results.portability import Portability
from workbench.model.results.sweep import config_label
from workbench.model.stats.differences import VERDICTS, Difference
from workbench.support.text import apart, count, duration, shortened
from workbench.views.charts.comparison import TONES
from workbench.views.markup import badge, code, div, join
from workbench.views.tables import Column, Table

BROKE = "failed in B"
_TIMES = "{:.2f}×".format
# Slowdowns up to the first are shown as good, and those over the second as worth tuning again.
_CLOSE, _COSTLY = 1.05, 1.25


def sentences(comparison: Comparison) -> list[str]:
    """Describe a comparison. The verdict comes first."""
    if comparison.portability is None:
        return _of_timings(comparison.differences[0], comparison.margin)
    counts = Counter(map(_verdict_label, comparison.differences))
    lines = [_lead(comparison, counts)]
    lines += [_early(comparison, side) for side in comparison.ended_early]
    listed = ", ".join(f"{counts[name]:,} {name}" for name in (*VERDICTS, BROKE) if counts[name])
    lines.append(f"Per config, with a margin of {100 * comparison.margin:g}%: {listed}.")
    if not math.isnan(ratio := comparison.ratio):
        low, high = comparison.interval
        lines.append(f"B takes {ratio:.3f} times as long, as a geometric mean.")
        lines.append(f"The typical ratio is between {low:.3f} and {high:.3f}.")
    return lines


def _lead(comparison: Comparison, counts: Counter[str]) -> str:
    """Say what most configs did first, and leave out neither a slower one nor a failure."""
    total, overall = len(comparison.differences), comparison.overall
    configs, changes = count(total, "config"), ["slower", "faster"]
    most, other = sorted(changes, key=lambda name: (-counts[name], name != overall))
    if overall in changes and 2 * counts[overall] <= total:
        parts = [f"B is {overall} overall, across {configs}"]
        opposite = changes[overall == "slower"]
        if counts[opposite]:
            parts.append(f"but {opposite} in {counts[opposite]:,}")
    elif counts[most]:
        parts = [f"B is {most} in {counts[most]:,} of {configs}"]
        if counts[other] or most == "faster":
            parts.append(
                f"and {other} in {counts[other]:,}" if counts[other] else "and slower in none"
            )
    elif counts[BROKE]:
        return f"B fails in {counts[BROKE]:,} of {configs}, which ran in A."
    elif comparison.verdict == "same":
        parts = [f"B is the same in {'all ' if total > 1 else ''}{configs}"]
    else:
        parts = [f"No significant difference in {configs}"]
    failures = f" It fails in {counts[BROKE]:,} that ran in A." if counts[BROKE] else ""
    return f"{', '.join(parts)}.{failures}"


def _early(comparison: Comparison, side: str) -> str:
    if comparison.subjects["AB".index(side)].ended_early:
        return f"{side} ended early, or is still running."
    return f"{side} has only a part of A's configs, and its file does not say that it is finished."


def _of_timings(one: Difference, margin: float) -> list[str]:
    lead = {"same": "B is the same as A", "undecided": "Undecided: the times are too noisy"}
    low, high = one.interval
    return [
        f"{lead.get(one.verdict, f'B is {one.verdict} than A')}.",
        f"It takes {duration(one.b)} against {duration(one.a)}, or {one.ratio:.3f} times as long "
        f"({low:.3f} to {high:.3f}). The margin is {100 * margin:g}%.",
    ]


def _verdict_label(one: Difference) -> str:
    return BROKE if one.broke else one.verdict


def _verdict(one: Difference) -> object:
    tone = "red" if one.broke else TONES[one.verdict]
    reason = div("wb-reason", shortened(one.reason, 400)) if one.reason else ""
    return join([badge(_verdict_label(one), tone), reason])


class _VerdictColumn(Column[Difference]):
    def text(self, item: Difference) -> str:
        return _verdict_label(item)


def _setting(name: str, one: Difference) -> Any:
    return one.config.settings().get(name) if one.config else None


def difference_table(comparison: Comparison) -> Table[Difference]:
    results = [
        _VerdictColumn(
            "verdict",
            lambda each: each.verdict,
            cell=_verdict,
            aliases=lambda each: (BROKE, "failed") if each.broke else (),
            choices=(*VERDICTS, "failed", BROKE),
        ),
        Column[Difference]("ratio", lambda each: each.ratio, "{:.3f}×".format, True, "B / A"),
        Column[Difference]("a", lambda each: each.a, duration, True, "A"),
        Column[Difference]("b", lambda each: each.b, duration, True, "B"),
    ]
    reason = Column[Difference]("reason", lambda each: each.reason, hidden=True)
    names = list(comparison.portability.varied_settings) if comparison.portability else []
    taken = [*(each.name for each in results), "reason", "ratio_low", "ratio_high", "broke"]
    columns = zip(apart(names, taken, "param_"), names, strict=True)
    settings = [Column(column, partial(_setting, name), heading=name) for column, name in columns]
    return Table(
        "differences",
        comparison.differences,
        [*results, *settings, reason],
        partial(_by_verdict, comparison),
    )


def _by_verdict(comparison: Comparison) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for row, each in enumerate(comparison.differences):
        found.setdefault(_verdict_label(each), []).append(row)
    return found


class PortabilityRow(NamedTuple):
    label: str
    config: Config | None
    slowdowns: tuple[float, ...]


def portability_table(table: Portability) -> Table[PortabilityRow]:
    labels = [f"best of {name}" for name in table.names]
    rows = list(map(PortabilityRow, labels, table.winners, table.slowdowns))
    rows.append(PortabilityRow("best compromise", table.compromise, table.compromise_slowdowns))

    def on(place: int, name: str) -> Column[PortabilityRow]:
        def cell(row: PortabilityRow) -> object:
            if math.isnan(value := row.slowdowns[place]):
                return badge("no time", "red", "It failed there, or was not tried.")
            tone = "green" if value <= _CLOSE else "amber" if value > _COSTLY else "grey"
            return badge(_TIMES(value), tone)

        return Column(name, lambda row: row.slowdowns[place], _TIMES, True, f"on {name}", cell)

    def label(row: PortabilityRow) -> str | None:
        return config_label(row.config, list(table.varied_settings)) if row.config else None

    names = apart(list(table.names), ["choice", "config"], "on ")
    columns: list[Column[PortabilityRow]] = [
        Column("choice", lambda row: row.label, heading=""),
        *(on(place, name) for place, name in enumerate(names)),
        Column("config", label, cell=lambda row: code(shortened(label(row) or "none", 300))),
    ]
    return Table("portability", rows, columns)


def compromise_sentence(table: Portability) -> str:
    if table.compromise is None:
        return "No config passed in every sweep."
    return f"The best compromise has a worst slowdown of {max(table.compromise_slowdowns):.2f}×."


def portability_text(table: Portability) -> str:
    return f"{portability_table(table).text()}\n{compromise_sentence(table)}"
