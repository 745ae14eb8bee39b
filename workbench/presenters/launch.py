"""Presents a `Launch`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from workbench.model.launch.occupancy import ARCHITECTURES
from workbench.model.results.sweep import config_label
from workbench.presenters.presenter import Presenter, register
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, extents
from workbench.views.charts.bounds import bounds_plots
from workbench.views.charts.chart import Plots
from workbench.views.charts.occupancy import curves
from workbench.views.charts.packet import byte_map
from workbench.views.launch.resources import fixed_code_text, shown_occupancy, waves_of

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Launch)
class LaunchPresenter(Presenter[Launch]):
    kind, group, group_order = "launch", "Launches", 10

    def name(self) -> str:
        return self.subject.state.call.name

    def text(self) -> str:
        launch = self.subject
        heading = f"Launch of {launch.state.call.name} on {launch.device.name}"
        if launch.config.settings():
            heading += f" with {config_label(launch.config, [])}"
        if origin := fixed_code_text(launch):
            heading += f"\n{origin}"
        known = launch.device.arch in ARCHITECTURES
        parts = heading, launch.packet, launch.bounds, shown_occupancy(launch)[0] if known else None
        return "\n".join(str(part) for part in parts if part is not None)

    def frame(self) -> pd.DataFrame:
        return self.subject.packet.to_frame()

    def plots(self) -> Plots:
        launch = self.subject
        return bounds_plots(launch.bounds) | {
            "waves": lambda: [waves_of(launch)],
            "packet": lambda: [byte_map(launch.packet)],
            "occupancy": lambda: curves(shown_occupancy(launch)[0]),
        }

    def panel(self) -> Part:
        return self.panel_with_options(None, {})

    def panel_with_options(self, configs: Any, options: Mapping[str, Any]) -> Part:
        from workbench.widgets.panels.launch import LaunchView
        from workbench.widgets.tools.tune import recipe_for

        return LaunchView(self.subject, recipe_for(self.subject, configs, options))

    def list_summary(self) -> str:
        bounds = self.subject.bounds
        return f"{count(bounds.blocks, 'block')} of {extents(bounds.block)}"

    def kernel_names(self) -> set[str]:
        return {self.subject.kernel.name}
