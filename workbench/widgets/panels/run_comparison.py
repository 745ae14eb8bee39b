"""Two runs of whole programs: what differs, and the lines of output that do."""

from __future__ import annotations

from functools import partial

from workbench.model.results.run_comparison import RunComparison
from workbench.views import runs
from workbench.views.inspections import finding_table
from workbench.views.markup import div, tag, warnings
from workbench.views.tables import REPORT_ROWS
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView

_CLASSES = {"-": "wb-marked wb-blue", "+": "wb-marked wb-amber", "@": "wb-dim", "…": "wb-dim"}


def _listing(lines: list[str], _: Page) -> Fragments:
    rows = (div(_CLASSES.get(line[:1], ""), line) for line in lines)
    yield tag("pre", "wb-listing", *rows, tabindex=0)


class RunComparisonView(Part):
    def __init__(self, comparison: RunComparison, report: bool = False) -> None:
        super().__init__()
        self._comparison, rows = comparison, REPORT_ROWS if report else 12
        self._changes = TableView(runs.change_table(comparison), rows, report=report)
        self._findings = TableView(finding_table(comparison.new_findings), rows, report=report)
        self._diffs = {name: runs.output_diff(comparison, name) for name in ("stdout", "stderr")}

    def render(self, page: Page) -> Fragments:
        comparison, (first, second) = self._comparison, self._comparison.names
        sides = f"{first}: {comparison.a.name}", f"{second}: {comparison.b.name}"
        yield title("Comparison of runs", "", *sides)
        yield headline(Verdict(comparison.verdict, "green" if comparison.ok else "red"))
        yield warnings(comparison.warnings)
        yield page.embed(self._changes)
        for name, lines in self._diffs.items():
            if lines:
                yield page.section(name, runs.diff_legend(comparison), partial(_listing, lines))
        if comparison.new_findings:
            yield page.section("New findings", f"in {second}", self._findings)
