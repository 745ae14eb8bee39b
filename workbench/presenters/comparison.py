"""Presents the `Comparison` of `wb.compare`, and its `Portability` table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.comparison import Comparison
from workbench.model.results.portability import Portability
from workbench.presenters.presenter import Presenter, register
from workbench.views import comparisons
from workbench.views.charts.chart import Plots
from workbench.views.charts.comparison import paired_samples, paired_times
from workbench.views.summaries import comparison_text

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Comparison)
class ComparisonPresenter(Presenter[Comparison]):
    kind = "comparison"

    def name(self) -> str:
        return " and ".join(self.subject.names)

    def printed(self) -> str:
        return comparison_text(self.subject)

    def frame(self) -> pd.DataFrame:
        every = self.subject.differences
        low, high = ([each.interval[end] for each in every] for end in (0, 1))
        frame = comparisons.difference_table(self.subject).frame()
        return frame.assign(ratio_low=low, ratio_high=high, broke=[each.broke for each in every])

    def plots(self) -> Plots:
        comparison = self.subject
        if comparison.portability is None:
            return {"samples": lambda: paired_samples(comparison)}
        return {"times": lambda: paired_times(comparison, range(len(comparison.differences)))}

    def panel(self) -> Part:
        from workbench.widgets.panels.comparison import ComparisonView

        return ComparisonView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.comparison import ComparisonView

        return ComparisonView(self.subject, report=True)


@register(Portability)
class PortabilityPresenter(Presenter[Portability]):
    kind = "portability"

    def printed(self) -> str:
        return comparisons.portability_text(self.subject)

    def frame(self) -> pd.DataFrame:
        return comparisons.portability_table(self.subject).frame().set_index("choice")

    def panel(self) -> Part:
        from workbench.widgets.panels.comparison import PortabilityView
        from workbench.widgets.panels.plain import Titled

        return Titled(PortabilityView(self.subject), "Portability")
