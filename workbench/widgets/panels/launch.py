"""A launch: Replay, its packet, its bounds, its occupancy and its code."""

from __future__ import annotations

from functools import partial

from workbench.devices.interfaces.device import Device
from workbench.model.results.sweep import config_label
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.support.text import shortened
from workbench.views.markup import Html, badge, code, join, timed_on
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.panels.bounds import BoundsView
from workbench.widgets.panels.inspection import DebugView
from workbench.widgets.panels.nodes import ForeignSections
from workbench.widgets.panels.occupancy import OccupancyView
from workbench.widgets.panels.packet import PacketView
from workbench.widgets.panels.replay import ReplayView
from workbench.widgets.panels.stages import CodeView

SECTIONS = ("Packet", "Bounds", "Occupancy", "Code", "Check and trace")


def where(device: Device) -> Html:
    return timed_on(f"{device.name}: {device.description}", device.emulated)


class LaunchSections(Part):
    """The packet, bounds, occupancy and code of a launch. Edits in them change that launch."""

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._views: list[PacketView | BoundsView | OccupancyView | CodeView | DebugView]
        self._views = [
            PacketView(launch),
            BoundsView(launch),
            OccupancyView(launch),
            CodeView(launch),
        ]
        self._views += [DebugView(launch)] * launch.kernel.definition.inspectable
        self.folded = {"Code"}

    def render(self, page: Page) -> Html:
        return join(
            page.section(name, view.summary, partial(page.embed, view))
            for name, view in zip(SECTIONS, self._views, strict=False)
            if page.live or not isinstance(view, DebugView)
        )


class Inspector(Part):
    """The sections of whichever row is picked. They are folded until the user picks one."""

    def __init__(self) -> None:
        super().__init__()
        self._sections: Part | None = None
        self.folded, self._picked = set(SECTIONS), False

    def show(self, step: object, by_user: bool) -> None:
        if by_user and not self._picked:
            self.folded, self._picked = {"Code"}, True
        self._sections = None
        if isinstance(step, Launch):
            self._sections = LaunchSections(step)
        elif isinstance(step, ForeignKernel):
            self._sections = ForeignSections(step)
        if self._sections:
            # One set for every row, so that a fold outlasts the pick.
            self._sections.folded = self.folded

    def render(self, page: Page) -> Html:
        return page.embed(self._sections) if self._sections else Html()


class LaunchView(Part):
    """`tuner` is what its Sweep section shows."""

    def __init__(self, launch: Launch, tuner: Part) -> None:
        super().__init__()
        self._launch, self._tuner = launch, tuner
        self._replay, self._sections = ReplayView(launch), LaunchSections(launch)

    def render(self, page: Page) -> Html:
        launch = self._launch
        settings = launch.config.settings() and code(
            shortened(config_label(launch.config, []), 120)
        )
        adjoint = badge("adjoint", "pink") if launch.adjoint else ""
        tuner = page.embed(self._tuner)
        return join(
            [
                title("Launch", launch.state.call.name, settings, adjoint, where(launch.device)),
                page.embed(self._replay),
                page.embed(self._sections),
                page.section("Sweep", "find its fastest config", lambda: tuner) if tuner else "",
            ]
        )
