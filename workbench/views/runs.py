"""A program's run, and the comparison of two, as tables and text."""

from __future__ import annotations

import difflib
import shlex
from operator import attrgetter

from workbench.model.results.run import Run
from workbench.model.results.run_comparison import RunChange, RunComparison, common_lines, lines_of
from workbench.support.text import shortened
from workbench.views.launch.tables import launch_table
from workbench.views.markup import badge
from workbench.views.tables import Column, Table

# Matching lines takes time in the square of their number, so it starts at the first difference.
_MATCHED_LINES, _CONTEXT = 1000, 2
_SHOWN_LINES, _SHOWN_CHARS = 60, 300


def how_it_ran(run: Run) -> list[tuple[str, str]]:
    """Return the facts for a reader who did not start the run."""
    facts = {
        "arguments": shortened(shlex.join(run.args), _SHOWN_CHARS),
        "compiler options": shortened(shlex.join(run.options), _SHOWN_CHARS),
        "checked for races": "yes" if run.checked else "no",
    }
    return [(name, value) for name, value in facts.items() if value]


def finding_kinds(run: Run) -> list[str]:
    """Return the kinds of the findings in each launch."""
    kinds = [list[str]() for _ in run.launches]
    for each in run.findings:
        # The user may have cleared the log, to free its arrays.
        if each.launch is not None and each.launch < len(kinds):
            kinds[each.launch].append(each.kind)
    return [", ".join(dict.fromkeys(each)) for each in kinds]


def run_launch_table(run: Run) -> Table[int]:
    """Each launch has its own copies, so "changed" would list all of its arrays."""
    kinds = finding_kinds(run)

    def cell(row: int) -> object:
        return kinds[row] and badge(kinds[row].replace("_", " "), "red")

    columns = [each for each in launch_table(run.launches).columns if each.name != "changed"]
    columns.append(Column("findings", kinds.__getitem__, str, cell=cell, hidden=not any(kinds)))
    return Table("launches", range(len(kinds)), columns)


def change_table(comparison: RunComparison) -> Table[RunChange]:
    first, second = comparison.names
    named = {"only in A": f"only in {first}", "only in B": f"only in {second}"}

    def text(change: str) -> str:
        return named.get(change, change)

    def cell(each: RunChange) -> object:
        return badge(text(each.change), "grey" if each.change == "same" else "amber")

    columns: list[Column[RunChange]] = [
        Column("kind", attrgetter("kind"), str),
        Column("name", attrgetter("name"), str),
        Column("change", attrgetter("change"), text, cell=cell),
        Column("a", attrgetter("a"), str, heading=first),
        Column("b", attrgetter("b"), str, heading=second),
    ]
    return Table("changes", comparison.changes, columns)


def diff_legend(comparison: RunComparison) -> str:
    return "- is only in {}, and + only in {}".format(*comparison.names)


def output_diff(comparison: RunComparison, name: str) -> list[str]:
    """Return the start of a unified diff of "stdout" or "stderr", or no lines if it is the same."""
    a, b = (lines_of(getattr(each, name)) for each in (comparison.a, comparison.b))
    if a == b:
        return []
    start = max(common_lines(a, b) - _CONTEXT, 0)
    ours, theirs = a[start : start + _MATCHED_LINES], b[start : start + _MATCHED_LINES]
    found = []
    for group in difflib.SequenceMatcher(None, ours, theirs).get_grouped_opcodes(_CONTEXT):
        found.append(f"@@ from line {start + group[0][1] + 1:,} of {comparison.names[0]}")
        for how, a_start, a_end, b_start, b_end in group:
            if how == "equal":
                found += (f"  {line}".rstrip("\n") for line in ours[a_start:a_end])
            else:
                # A long change shows the start of both sides.
                found += _changed("-", ours[a_start:a_end]) + _changed("+", theirs[b_start:b_end])
    is_cut = len(found) > _SHOWN_LINES or max(len(a), len(b)) > start + _MATCHED_LINES
    shown = [shortened(each, _SHOWN_CHARS) for each in found[:_SHOWN_LINES]]
    return [*shown, "… Later lines are not shown."] if is_cut else shown


def _changed(sign: str, lines: list[str]) -> list[str]:
    """Spaces at the end of a line, and a missing line break, would not show by themselves."""
    found = []
    for line in lines[: _SHOWN_LINES // 4]:
        text = line.removesuffix("\n")
        bare = text.rstrip(" ")
        ending = "" if line.endswith("\n") else "  (no line break)"
        found.append(f"{sign} {bare}{'·' * (len(text) - len(bare))}{ending}")
    if more := len(lines) - len(found):
        found.append(f"{sign} … and {more:,} more")
    return found
