"""The findings of `wb.check`, beside the source lines that they are about."""

from __future__ import annotations

from workbench.model.results.findings import Report
from workbench.support.text import count
from workbench.views.inspections import finding_remarks, finding_table
from workbench.views.markup import (
    badge,
    div,
    warning,
)
from workbench.views.source_code import annotated
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView


class ReportView(Part):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report
        self._table = TableView(finding_table(report), page_rows=6, pickable=1)
        self._table.picked = [0]

    def render(self, page: Page) -> Fragments:
        report = self._report
        yield title("Check", report.kernel_name, badge("run on the CPU device"))
        yield from map(warning, report.warnings)
        if not report.findings:
            extent = " in the part that was checked" if report.warnings else ""
            yield div("wb-verdict", f"No errors found{extent}, with these arguments and sizes.")
            return
        picked = report.findings[self._table.picked[0]]
        yield div("wb-verdict", f"{count(len(report.findings), 'error')} found")
        yield page.embed(self._table)
        yield annotated(report.source, "cuda", finding_remarks(report, picked))
        if picked.advice:
            yield div("wb-callout wb-blue", picked.advice)
