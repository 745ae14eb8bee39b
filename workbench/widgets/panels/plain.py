"""The panels of types that have none of their own."""

from __future__ import annotations

from typing import Any

from workbench.views.charts.chart import Plots
from workbench.views.markup import div, prose
from workbench.views.tables import REPORT_ROWS, Table
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView


class PlainView(Part):
    """Shows text whose first line is the verdict, then every plot, then a table."""

    def __init__(
        self, kind: str, name: str, text: str, plots: Plots, table: Table[Any] | None, report: bool
    ) -> None:
        super().__init__()
        self._title, self._text, self._plots = title(kind, name), text, plots
        rows, hint = REPORT_ROWS if report else 10, "a word, or column=value"
        self._table = table and TableView(table, rows, hint, report=report)

    def render(self, page: Page) -> Fragments:
        verdict, _, rest = self._text.partition("\n")
        yield self._title
        yield headline(Verdict(verdict))
        yield prose([rest])
        for kind, make in self._plots.items():
            yield page.plot_or_reason(kind, make, css="wb-panes")
        if self._table:
            yield page.embed(self._table)


class Titled(Part):
    """Shows by itself a part that is usually a tab, under a title and its verdict."""

    def __init__(self, part: Part, kind: str, name: str = "", *remarks: object) -> None:
        super().__init__()
        self._part, self._title = part, title(kind, name, *remarks)

    def render(self, page: Page) -> Fragments:
        yield self._title
        yield page.verdict(self._part)
        yield div("wb-scope", page.embed(self._part))
