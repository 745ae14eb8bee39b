"""Presents the `Timing` of `wb.measure`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.timing import Timing
from workbench.presenters.presenter import Presenter, register
from workbench.views.charts.chart import Plots
from workbench.views.charts.timing import samples

if TYPE_CHECKING:
    from workbench.widgets.core.part import Part


@register(Timing)
class TimingPresenter(Presenter[Timing]):
    kind = "timing"

    def plots(self) -> Plots:
        return {"samples": lambda: [samples(self.subject)]}

    def panel(self) -> Part:
        from workbench.widgets.panels.timing import TimingView

        return TimingView(self.subject)
