"""Presents an `Occupancy`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.launch.occupancy import Occupancy
from workbench.presenters.presenter import Presenter, register
from workbench.views.charts.chart import Plots
from workbench.views.charts.occupancy import curves
from workbench.views.summaries import key_value_text, occupancy_sentence, occupancy_summary

if TYPE_CHECKING:
    from workbench.widgets.core.part import Part


@register(Occupancy)
class OccupancyPresenter(Presenter[Occupancy]):
    kind = "occupancy"

    def text(self) -> str:
        return key_value_text(occupancy_sentence(self.subject), occupancy_summary(self.subject))

    def plots(self) -> Plots:
        return {"occupancy": lambda: curves(self.subject)}

    def panel(self) -> Part:
        from workbench.widgets.panels.plain import Titled
        from workbench.widgets.sections.occupancy import OccupancyView

        return Titled(OccupancyView(self.subject), "Occupancy")
