"""The button that opens a timeline's kernel as a launch, and then that launch."""

from __future__ import annotations

from typing import NamedTuple

from workbench.errors import LiftError
from workbench.lifting.lift import lift
from workbench.model.results.timeline import Timeline
from workbench.profiling.timelines.reruns import LiftArguments, lift_arguments, work_of
from workbench.runtime.launch.launch import Launch
from workbench.views.markup import code, note, tag
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments
from workbench.widgets.core.tasks import Task, TaskPart, require_no_task
from workbench.widgets.panels.launch import LaunchView
from workbench.widgets.tools.tune import recipe_for

_HINT = "Run the code once more, and take this kernel out of it to replay, profile and tune."


class _Opened(NamedTuple):
    event: int
    arguments: LiftArguments
    launch: Launch
    view: LaunchView


class LiftedKernel(TaskPart):
    """While it `is_open`, it takes the place of the timeline."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline, self._event, self.is_open = timeline, -1, False
        self._arguments: LiftArguments | None = None
        self._opened: _Opened | None = None

    def show(self, event: int) -> None:
        if event != self._event:
            self._event, self._arguments = event, lift_arguments(self._timeline, event)
            self.problem, self.warnings = None, []

    @property
    def result(self) -> object:
        return (self._opened.view.result or self._opened.launch) if self._opened else None

    def on_open(self) -> Task | None:
        event, arguments, work = self._event, self._arguments, work_of(self._timeline)
        self.is_open = bool(self._opened and self._opened.event == event)
        if self.is_open or self.running or work is None or arguments is None:
            return None

        def run() -> None:
            launch, (rows, texts) = lift(work, *arguments), self._timeline.events
            shape = [list(each) for each in (launch.bounds.grid, launch.bounds.block)]
            if shape != [rows[field][event].tolist() for field in ("grid", "block")]:
                raise LiftError(
                    f"This time the code launched '{texts[rows['name'][event]]}' with another grid "
                    "or block, so that is not the kernel in the timeline. Record it again."
                )
            view = LaunchView(launch, recipe_for(launch, None, {}))
            self._opened, self.is_open = _Opened(event, arguments, launch, view), True

        require_no_task()
        self.task = Task("lift", run, self)
        return self.task

    def on_back(self) -> None:
        self.is_open = False

    def render(self, page: Page) -> Fragments:
        if self.is_open and self._opened:
            yield page.bar(page.button("‹ Timeline", "back"), self._code(self._opened.arguments))
            yield page.embed(self._opened.view)
        elif self._arguments is None:
            yield note("It ran inside a CUDA graph. To lift it, run the code without that graph.")
        elif self.running:
            yield page.bar(page.button("Stop", "stop"), note("Running the code, and verifying…"))
        elif work_of(self._timeline) is None:
            yield page.bar(note("To open it as a launch:"), self._code(self._arguments))
        else:
            yield page.bar(page.button("Open", "open", hint=_HINT), self._code(self._arguments))

    def _code(self, arguments: LiftArguments) -> object:
        function = getattr(work_of(self._timeline), "__name__", "")
        named = function if function.isidentifier() else "step"
        later = f", occurrence={arguments.occurrence}" if arguments.occurrence else ""
        return tag("span", "wb-dim", code(f"wb.lift({named}, {arguments.name!r}{later})"))
