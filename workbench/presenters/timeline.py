"""Presents the `Timeline` of `wb.timeline`, and the comparison of two."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.timeline import Group, Timeline
from workbench.model.results.timeline_comparison import KernelChange, TimelineComparison
from workbench.presenters.presenter import Presenter, register
from workbench.views import timelines
from workbench.views.charts import timeline as charts
from workbench.views.charts.chart import Plots
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Timeline)
class TimelinePresenter(Presenter[Timeline]):
    kind, group, group_order = "timeline", "Timelines", 25

    def text(self) -> str:
        return timelines.timeline_text(self.subject)

    def table(self) -> Table[Group]:
        return timelines.group_table(self.subject, "kernels")

    def printed(self) -> str:
        table = self.table()
        rows = [table.text(hint=" timeline.kernels has them all.")] if table.items else []
        return "\n".join([self.text(), *rows])

    def frame(self) -> pd.DataFrame:
        return timelines.event_frame(self.subject)

    def plots(self) -> Plots:
        timeline = self.subject
        return {
            "events": lambda: [charts.events(timeline)],
            "kernels": lambda: [charts.kernels(timeline)],
            "idle": lambda: [charts.idle(timeline)],
        }

    def panel(self) -> Part:
        from workbench.widgets.panels.timeline import TimelineView

        return TimelineView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.timeline import TimelineView

        return TimelineView(self.subject, report=True)

    def list_summary(self) -> str:
        return timelines.summary(self.subject)


@register(TimelineComparison)
class TimelineComparisonPresenter(Presenter[TimelineComparison]):
    kind = "comparison of timelines"

    def name(self) -> str:
        return " and ".join(self.subject.names)

    def text(self) -> str:
        return "\n".join([self.subject.verdict, *self.subject.warnings])

    def table(self) -> Table[KernelChange]:
        return timelines.change_table(self.subject)

    def plots(self) -> Plots:
        return {"changes": lambda: [charts.changes(self.subject)]}
