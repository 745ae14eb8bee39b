"""Findings and memory patterns, as tables and as remarks beside source lines."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter

from workbench.debug.tracing import Pattern, Trace
from workbench.model.launch.bounds import WARP_SIZE
from workbench.model.results.findings import Finding, Report
from workbench.views.listings import Remark
from workbench.views.markup import Html, badge, code, join
from workbench.views.tables import Column, Table


def _mean(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def kind_of(finding: Finding) -> str:
    return finding.kind.replace("_", " ")


def finding_table(report: Report) -> Table[Finding]:
    return Table(
        "findings",
        report.findings,
        [
            Column("kind", attrgetter("kind"), cell=lambda each: badge(kind_of(each), "red")),
            Column("lines", attrgetter("lines"), lambda lines: ", ".join(map(str, lines))),
            Column(
                "message",
                attrgetter("message"),
                heading="the first time",
                cell=attrgetter("message"),
            ),
            Column("count", attrgetter("count"), "{:,}".format, numeric=True, heading="times"),
        ],
    )


def finding_remarks(report: Report, picked: Finding) -> dict[int, Remark]:
    """The picked finding's lines name its threads. The others' name their kinds."""
    remarks = {}
    for finding in sorted(report.findings, key=lambda each: each is picked):
        own = [place for place in finding.places if place.file == report.filename and place.line]
        for line in {place.line for place in own}:
            threads = (badge(str(place), "red") for place in own if place.line == line)
            remarks[line] = (
                Remark("red", join(threads))
                if finding is picked
                else Remark("amber", badge(kind_of(finding), "amber"))
            )
    return remarks


def _is_wasteful(pattern: Pattern) -> bool:
    return pattern.sectors_per_request > 1.3 * pattern.fewest_sectors


def _flagged(
    text: Callable[[Pattern], str], bad: Callable[[Pattern], bool]
) -> Callable[[Pattern], object]:
    return lambda each: badge(text(each), "amber") if bad(each) else text(each)


def _sectors(pattern: Pattern) -> str:
    return _mean(pattern.sectors_per_request) if pattern.space == "global" else "–"


def _conflicts(pattern: Pattern) -> str:
    if pattern.space != "shared":
        return "–"
    return "none" if pattern.worst_conflict == 1 else f"{_mean(pattern.bank_conflicts)}-way"


def pattern_table(trace: Trace) -> Table[Pattern]:
    own = trace.launch.kernel.definition.filename

    def number(name: str, cell: Callable[[Pattern], object] | None = None) -> Column[Pattern]:
        return Column(name, attrgetter(name), _mean, numeric=True, cell=cell)

    return Table(
        "patterns",
        trace.patterns,
        [
            number("line", lambda p: p.line if p.file == own else f"{p.file}:{p.line}"),
            Column("array", attrgetter("array"), cell=lambda each: code(each.array)),
            Column("space", attrgetter("space")),
            Column("access", attrgetter("access")),
            Column("requests", attrgetter("requests"), "{:,}".format, numeric=True),
            number("active_lanes"),
            number("sectors_per_request", _flagged(_sectors, _is_wasteful)),
            number("fewest_sectors"),
            number("bank_conflicts", _flagged(_conflicts, lambda each: each.worst_conflict > 1)),
        ],
    )


def pattern_remarks(trace: Trace, picked: Pattern | None) -> dict[int, Remark]:
    own, words = trace.launch.kernel.definition.filename, dict[int, list[Html]]()
    for line, lanes in trace.active_lanes.items():
        words[line] = [badge(f"{_mean(lanes)} of {WARP_SIZE} lanes", "pink")] * (lanes < WARP_SIZE)
    for each in trace.patterns:
        if each.file == own and each.space != "constant":
            if each.space == "global":
                text, bad = (
                    f"{_sectors(each)} sector{'s' * (each.sectors_per_request != 1)}",
                    _is_wasteful(each),
                )
            else:
                bad = each.worst_conflict > 1
                text = f"{_conflicts(each)} conflict" if bad else "no conflict"
            said = badge(f"{each.array} {each.access}: {text}", "amber" if bad else "grey")
            words.setdefault(each.line, []).append(said)
    chosen = picked.line if picked and picked.file == own else None
    return {line: Remark("blue" * (line == chosen), join(said)) for line, said in words.items()}
