"""A comparison: its verdict, each config's two times, and the portability table."""

from __future__ import annotations

from functools import partial

from workbench.model.results.comparison import Comparison
from workbench.model.results.portability import Portability
from workbench.model.results.sweep import UNKNOWN_KERNEL
from workbench.views import comparisons
from workbench.views.charts.comparison import paired_samples, paired_times
from workbench.views.markup import div, error, note, prose, warnings
from workbench.views.tables import REPORT_ROWS
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView


class PortabilityView(Part):
    def __init__(self, table: Portability) -> None:
        super().__init__()
        self._portability = table
        self._table = TableView(comparisons.portability_table(table), page_rows=30)

    @property
    def verdict(self) -> Verdict:
        return Verdict(comparisons.compromise_sentence(self._portability))

    def render(self, page: Page) -> Fragments:
        yield page.embed(self._table)
        yield note("Each figure is a config's time divided by the best time in that sweep.")


class ComparisonView(Part):
    def __init__(self, comparison: Comparison, report: bool = False) -> None:
        super().__init__()
        self._comparison, table = comparison, comparisons.difference_table(comparison)
        rows = REPORT_ROWS if report else 10
        self._table = TableView(table, rows, "verdict=slower ratio>1.1", pickable=1, report=report)
        self._table.link = "config {}".format
        self._portability = comparison.portability and PortabilityView(comparison.portability)
        self._sentences = comparisons.sentences(comparison)

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def _configs(self, page: Page) -> Fragments:
        rows, picked = self._table.rows, self._table.picked
        make = partial(paired_times, self._comparison, rows, picked)
        yield div("wb-scope", page.plot_or_reason("times", make, picked), page.embed(self._table))
        for row in picked:
            if reason := self._comparison.differences[row].reason:
                yield div("wb-picked-detail", error(reason), data_reveal=self._table.picks)

    def render(self, page: Page) -> Fragments:
        comparison, (first, *rest) = self._comparison, self._sentences
        a, b, *_ = comparison.names
        sides = f"A is {a.removeprefix('A: ')}, and B is {b.removeprefix('B: ')}"
        kernel_name = getattr(comparison.subjects[0], "kernel_name", "").replace(UNKNOWN_KERNEL, "")
        yield title("Comparison", kernel_name, "" if (a, b) == ("A", "B") else sides)
        yield headline(Verdict(first))
        yield prose(rest)
        yield warnings(comparison.warnings)
        if not self._portability:
            yield page.plot("samples", paired_samples(comparison))
            return
        sections = [
            page.section("Config by config", "the worst first", self._configs),
            page.section("Portability", self._portability.verdict.text, self._portability),
        ]
        yield from reversed(sections) if comparison.spans_devices else sections
