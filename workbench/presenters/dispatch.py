"""Presents the `Dispatch` of `wb.tune_over`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.dispatch import CheckedSize, Dispatch
from workbench.presenters.presenter import Presenter, register
from workbench.support.text import count
from workbench.views import dispatches
from workbench.views.charts import dispatch as charts
from workbench.views.charts.chart import Plots
from workbench.views.tables import Table

if TYPE_CHECKING:
    from workbench.widgets.core.part import Part


@register(Dispatch)
class DispatchPresenter(Presenter[Dispatch]):
    kind, group, group_order = "dispatch", "Dispatches", 42

    def name(self) -> str:
        return self.subject.kernel_name

    def table(self) -> Table[CheckedSize]:
        return dispatches.size_table(self.subject)

    def printed(self) -> str:
        return self.text()

    def plots(self) -> Plots:
        return {
            "configs": lambda: charts.every_slice(self.subject),
            "gains": lambda: [charts.gains(self.subject)],
        }

    def panel(self) -> Part:
        from workbench.widgets.panels.dispatch import DispatchView

        return DispatchView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.dispatch import DispatchView

        return DispatchView(self.subject, report=True)

    def list_summary(self) -> str:
        dispatch = self.subject
        return f"{count(len(dispatch.configs), 'config')}, {count(len(dispatch.points), 'size')}"

    def kernel_names(self) -> set[str]:
        return {self.subject.kernel_name}
