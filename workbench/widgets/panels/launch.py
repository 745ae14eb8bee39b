"""The panel of a launch."""

from __future__ import annotations

from workbench.devices.interfaces.device import Device
from workbench.model.results.sweep import config_label
from workbench.runtime.launch.launch import Launch
from workbench.support.text import shortened
from workbench.tuning.sweep.driver import Recipe
from workbench.views.launch.resources import fixed_code_text
from workbench.views.markup import Html, badge, code, tag, timed_on
from workbench.widgets.core.page import Page, title
from workbench.widgets.core.part import Fragments
from workbench.widgets.sections.sweep_results import SweepResults
from workbench.widgets.sections.workspace import Workspace
from workbench.widgets.tools.replay import ReplayTool
from workbench.widgets.tools.tune import TuneTool


def device_badge(device: Device) -> Html:
    return timed_on(f"{device.name}: {device.description}", device.emulated)


class LaunchView(Workspace):
    """Edits change the launch itself."""

    def __init__(self, launch: Launch, recipe: Recipe) -> None:
        super().__init__(ReplayTool(launch))
        self._launch = launch
        self._last_tools = [TuneTool(launch, recipe, SweepResults(None, compact=True))]
        self.open(None, lambda: launch)

    def render(self, page: Page) -> Fragments:
        launch, config = self._launch, self._launch.config
        settings = code(shortened(config_label(config, []), 120)) if config.settings() else ""
        adjoint = badge("adjoint", "pink") if launch.adjoint else ""
        name = launch.state.call.name
        yield title("Launch", name, settings, adjoint, device_badge(launch.device))
        if origin := fixed_code_text(launch):
            yield tag("div", "wb-dim", shortened(origin, 130), title=origin)
        yield from super().render(page)
