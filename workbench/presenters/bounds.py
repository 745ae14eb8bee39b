"""Presents a launch's `Bounds`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.launch.bounds import Bounds
from workbench.presenters.presenter import Presenter, register
from workbench.views.charts.bounds import bounds_plots
from workbench.views.charts.chart import Plots
from workbench.views.summaries import bounds_summary, key_value_text

if TYPE_CHECKING:
    from workbench.widgets.core.part import Part


@register(Bounds)
class BoundsPresenter(Presenter[Bounds]):
    kind = "bounds"

    def text(self) -> str:
        return key_value_text("Bounds", bounds_summary(self.subject))

    def plots(self) -> Plots:
        return bounds_plots(self.subject)

    def panel(self) -> Part:
        from workbench.widgets.panels.plain import Titled
        from workbench.widgets.sections.bounds import BoundsView

        return Titled(BoundsView(self.subject), "Bounds")
