"""A comparison: its verdict, each config's two times, and the portability table."""

from __future__ import annotations

from functools import partial

from workbench.model.results.comparison import Comparison
from workbench.model.results.portability import Portability
from workbench.views import comparisons
from workbench.views.charts.comparison import paired_samples, paired_times
from workbench.views.markup import div, note, warning
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView


class PortabilityView(Part):
    def __init__(self, table: Portability) -> None:
        super().__init__()
        self._portability = table
        self._table = TableView(comparisons.portability_table(table), page_rows=30)

    @property
    def summary(self) -> str:
        return comparisons.compromise_sentence(self._portability)

    def render(self, page: Page) -> Fragments:
        yield page.embed(self._table)
        yield note("Each figure is a config's time divided by the best time in that sweep.")


class ComparisonView(Part):
    def __init__(self, comparison: Comparison, page_rows: int = 10) -> None:
        super().__init__()
        self._comparison, table = comparison, comparisons.difference_table(comparison)
        self._table = TableView(table, page_rows, hint="verdict=slower ratio>1.1", pickable=1)
        self._table.link = "config {}".format
        self._portability = comparison.portability and PortabilityView(comparison.portability)
        self._sentences = comparisons.sentences(comparison)

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def _configs(self, page: Page) -> Fragments:
        rows, picked = self._table.rows, self._table.picked
        make = partial(paired_times, self._comparison, rows, picked)
        yield div("wb-scope", page.plot_or_reason("times", make, picked), page.embed(self._table))

    def render(self, page: Page) -> Fragments:
        comparison, (first, *rest) = self._comparison, self._sentences
        a, b, *_ = comparison.names
        sides = f"A is {a.removeprefix('A: ')}, and B is {b.removeprefix('B: ')}"
        kernel_name = getattr(comparison.subjects[0], "kernel_name", "")
        yield title("Comparison", kernel_name, "" if (a, b) == ("A", "B") else sides)
        yield div("wb-verdict", first)
        yield div("wb-prose", " ".join(rest))
        yield from map(warning, comparison.warnings)
        if not self._portability:
            yield page.plot("samples", paired_samples(comparison))
            return
        sections = [
            page.section("Config by config", "the worst first", self._configs),
            page.section("Portability", self._portability.summary, self._portability),
        ]
        yield from reversed(sections) if comparison.spans_devices else sections
