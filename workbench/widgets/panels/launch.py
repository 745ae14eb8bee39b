"""A launch: Replay, and its packet, bounds, occupancy, code and debugging sections."""

from __future__ import annotations

from workbench.debug.checking import check
from workbench.debug.tracing import trace
from workbench.devices.interfaces.device import Device
from workbench.model.results.sweep import config_label
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.support.text import shortened
from workbench.views.markup import (
    Html,
    badge,
    code,
    div,
    note,
    timed_on,
)
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.tasks import Task, TaskPart
from workbench.widgets.panels.check import ReportView
from workbench.widgets.panels.trace import TraceView
from workbench.widgets.sections.bounds import BoundsView
from workbench.widgets.sections.code import CodeView
from workbench.widgets.sections.occupancy import OccupancyView
from workbench.widgets.sections.packet import PacketView
from workbench.widgets.sections.replay import ReplayView

_DEBUG = "Check and trace"


def device_badge(device: Device) -> Html:
    return timed_on(f"{device.name}: {device.description}", device.emulated)


class DebugView(TaskPart):
    """Checks or traces a launch as it is when the button is pressed."""

    summary = "on the CPU device, on copies of its arrays"

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        self._result: Part | None = None

    def on_inspect(self, tool: str) -> Task:
        self._launch.compile()
        fixed = Launch(self._launch.state)

        def work() -> None:
            self._result = ReportView(check(fixed)) if tool == "check" else TraceView(trace(fixed))

        self._task, self._result = Task(tool, work, self), None
        return self._task

    def render(self, page: Page) -> Fragments:
        running = self.running
        yield page.bar(
            page.button("Check", "inspect", "check", off=running, hint="Look for races and more."),
            page.button("Trace", "inspect", "trace", off=running, hint="See its memory patterns."),
            page.button("Stop", "stop") if running else "",
        )
        if self._result:
            yield div("wb-detail", page.embed(self._result))


class KernelSections(Part):
    """The sections of a launch, whose edits change it, or of another library's graph node."""

    def __init__(self, step: Launch | ForeignKernel) -> None:
        super().__init__()
        self._step, self._sections, self.folded = step, dict[str, Part](), {"Code"}
        if isinstance(step, Launch):
            self._sections["Packet"] = PacketView(step)
            self._sections["Bounds"] = BoundsView(step)
            self._sections["Occupancy"] = OccupancyView(step)
            self._sections["Code"] = CodeView(step)
            if step.kernel.definition.inspectable:
                self._sections[_DEBUG] = DebugView(step)
        else:
            self._sections["Packet"] = PacketView(step.packet)
            self._sections["Bounds"] = BoundsView(step.bounds, indexed=False)
            if step.occupancy:
                origin = f"Registers are those of {step.occupancy.arch}."
                self._sections["Occupancy"] = OccupancyView(step.occupancy, origin)

    def render(self, page: Page) -> Fragments:
        step = self._step
        if not isinstance(step, Launch):
            if step.full_name != step.name:
                yield div("", code(shortened(step.full_name, 600)))
            yield note(
                "Read back from the driver, which knows parameters' bytes but not their types."
            )
        for name, section in self._sections.items():
            if page.live or name != _DEBUG:
                yield page.section(name, section.summary, section)


class Inspector(Part):
    """The sections of whichever row is picked. They are folded until the user picks one."""

    def __init__(self) -> None:
        super().__init__()
        self._sections: Part | None = None
        self.folded, self._picked = {"Packet", "Bounds", "Occupancy", "Code", _DEBUG}, False

    def show(self, step: object, by_user: bool) -> None:
        if by_user and not self._picked:
            self.folded, self._picked = {"Code"}, True
        self._sections = None
        if isinstance(step, Launch | ForeignKernel):
            self._sections = KernelSections(step)
            # One set for every row, so that a section stays folded when another row is picked.
            self._sections.folded = self.folded

    def render(self, page: Page) -> Fragments:
        if self._sections:
            yield page.embed(self._sections)


class LaunchView(Part):
    """The panel of a launch. `tuner` is what its Sweep section shows."""

    def __init__(self, launch: Launch, tuner: Part) -> None:
        super().__init__()
        self._launch, self._tuner = launch, tuner
        self._replay, self._sections = ReplayView(launch), KernelSections(launch)

    def render(self, page: Page) -> Fragments:
        launch, config = self._launch, self._launch.config
        settings = code(shortened(config_label(config, []), 120)) if config.settings() else ""
        adjoint = badge("adjoint", "pink") if launch.adjoint else ""
        # Embedded even when folded, so that the panel still gives its sweep and draws its progress.
        tuner = page.embed(self._tuner)
        yield title(
            "Launch", launch.state.call.name, settings, adjoint, device_badge(launch.device)
        )
        yield page.embed(self._replay)
        yield page.embed(self._sections)
        if tuner:
            yield page.section("Sweep", "find its fastest config", lambda _: [tuner])
