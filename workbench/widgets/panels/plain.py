"""The panels of types that have none of their own."""

from __future__ import annotations

from typing import Any

from workbench.views.charts.chart import Plots
from workbench.views.markup import (
    div,
)
from workbench.views.tables import Table
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView


class PlainView(Part):
    """Shows text whose first line is the verdict, then every plot, then a table."""

    def __init__(
        self,
        kind: str,
        name: str,
        text: str,
        plots: Plots,
        table: Table[Any] | None,
        page_rows: int,
    ) -> None:
        super().__init__()
        self._title, self._text, self._plots = title(kind, name), text, plots
        self._table = table and TableView(table, page_rows, hint="a word, or column=value")

    def render(self, page: Page) -> Fragments:
        verdict, _, rest = self._text.partition("\n")
        yield self._title
        yield div("wb-verdict", verdict)
        yield div("wb-prose", rest)
        for kind, make in self._plots.items():
            yield page.plot_or_reason(kind, make, css="wb-panes")
        if self._table:
            yield page.embed(self._table)


class SingleSection(Part):
    """Shows one section of a larger panel by itself, with its summary as the title."""

    def __init__(self, kind: str, section: Part) -> None:
        super().__init__()
        self._kind, self._section = kind, section

    def render(self, page: Page) -> Fragments:
        yield title(self._kind, self._section.summary)
        yield page.embed(self._section)
