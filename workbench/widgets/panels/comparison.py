"""A comparison: its verdict, each config's two times, and the portability table."""

from __future__ import annotations

from functools import partial

from workbench.model.results.comparison import Comparison
from workbench.model.results.portability import Portability
from workbench.views import comparisons
from workbench.views.charts.comparison import against, side_by_side
from workbench.views.markup import Html, div, join, note, warning
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.core.table import TableView


class PortabilityView(Part):
    def __init__(self, table: Portability) -> None:
        super().__init__()
        self.summary = comparisons.compromise_sentence(table)
        self._table = TableView(comparisons.portability_table(table), page_rows=30)

    def render(self, page: Page) -> Html:
        said = "Each figure is a config's time over the best there."
        return join([page.embed(self._table), note(said)])


class ComparisonView(Part):
    def __init__(self, comparison: Comparison, page_rows: int = 10) -> None:
        super().__init__()
        self._comparison, table = comparison, comparisons.difference_table(comparison)
        self._table = TableView(table, page_rows, hint="verdict=slower ratio>1.1", pickable=1)
        self._table.link = "config {}".format
        self._across = comparison.portability and PortabilityView(comparison.portability)
        self._sentences = comparisons.sentences(comparison)

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def _configs(self, page: Page) -> Html:
        rows, picked = self._table.rows, self._table.picked
        plot = page.plot_or_reason(
            "times", partial(against, self._comparison, rows, picked), picked
        )
        return div("wb-scope", plot, page.embed(self._table))

    def render(self, page: Page) -> Html:
        comparison, (first, *rest) = self._comparison, self._sentences
        a, b, *_ = comparison.names
        sides = (
            ""
            if (a, b) == ("A", "B")
            else f"A is {a.removeprefix('A: ')}, and B is {b.removeprefix('B: ')}"
        )
        top = [
            title("Comparison", getattr(comparison.subjects[0], "kernel_name", ""), sides),
            div("wb-verdict", first),
            div("wb-prose", " ".join(rest)),
            *map(warning, comparison.warnings),
        ]
        if not self._across:
            return join([*top, page.plot("samples", side_by_side(comparison))])
        sections = [
            page.section("Config by config", "the worst first", partial(self._configs, page)),
            page.section("Portability", self._across.summary, partial(page.embed, self._across)),
        ]
        return join([*top, *(sections[::-1] if comparison.spans_devices else sections)])
