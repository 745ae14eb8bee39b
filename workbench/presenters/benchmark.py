"""Presents the `Benchmark` of `wb.bench`, and the comparison of two."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from workbench.errors import ArgumentValueError
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.benchmark_comparison import BenchmarkComparison, EntryChange
from workbench.presenters.presenter import Presenter, register
from workbench.support.text import count
from workbench.views import benchmarks
from workbench.views.charts import benchmark as charts
from workbench.views.charts.chart import Plots
from workbench.views.tables import Table

if TYPE_CHECKING:
    from workbench.widgets.core.part import Part


@register(Benchmark)
class BenchmarkPresenter(Presenter[Benchmark]):
    kind, group, group_order = "benchmark", "Benchmarks", 45

    def table(self) -> Table[Entry]:
        return benchmarks.entry_table(self.subject)

    def plots(self) -> Plots:
        return self.plots_with_axes(None, None)

    def plots_with_axes(self, x: str | None, y: str | None) -> Plots:
        if y is not None:
            raise ArgumentValueError("A benchmark's plot takes an axis as x, and no y.")
        kinds = charts.kinds_of(self.subject) or ["time"]
        return {kind: partial(charts.every_slice, self.subject, kind, x) for kind in kinds}

    def panel(self) -> Part:
        from workbench.widgets.panels.benchmark import BenchmarkView

        return BenchmarkView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.benchmark import BenchmarkView

        return BenchmarkView(self.subject, report=True)

    def preview_panel(self) -> Part:
        from workbench.widgets.panels.benchmark import BenchmarkView

        return BenchmarkView(self.subject, running_now=True)

    def list_summary(self) -> str:
        names, points = self.subject.implementations, self.subject.standings
        return f"{count(len(names), 'implementation')}, {count(len(points), 'point')}"


@register(BenchmarkComparison)
class BenchmarkComparisonPresenter(Presenter[BenchmarkComparison]):
    kind = "comparison of benchmarks"

    def name(self) -> str:
        return " and ".join(self.subject.names)

    def table(self) -> Table[EntryChange]:
        return benchmarks.change_table(self.subject)

    def plots(self) -> Plots:
        return {"changes": lambda: [charts.changes(self.subject)]}
