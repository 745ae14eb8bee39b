"""The button that profiles a picked trial, or two to say why one is faster."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from workbench.model.launch.config import Config
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.profiling.profile import profile_aside
from workbench.runtime.launch.launch import Launch
from workbench.views.markup import note
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.core.tasks import Task, TaskPart, require_no_task
from workbench.widgets.panels.profile import ProfileView
from workbench.widgets.panels.profile_comparison import ProfileComparisonView


class TrialProfiles(TaskPart):
    def __init__(self) -> None:
        super().__init__()
        self._chosen: tuple[Launch, tuple[Config, ...]] | None = None
        self._done: tuple[object, Part] | None = None

    def show(self, start: Launch, configs: Sequence[Config]) -> None:
        self._chosen = start, tuple(configs)

    def on_profile(self) -> Task | None:
        if self.running or self._chosen is None:
            return None
        require_no_task()
        self.task = Task("profile", self._job(*self._chosen), self)
        return self.task

    def _job(self, start: Launch, configs: tuple[Config, ...]) -> Callable[[], None]:
        def run() -> None:
            found = [profile_aside(Launch(start.state.with_config(each))) for each in configs]
            view = (
                ProfileComparisonView(ProfileComparison(found[0], found[1]))
                if found[1:]
                else ProfileView(found[0])
            )
            self._done = (start, configs), view

        return run

    def render(self, page: Page) -> Fragments:
        if self._chosen is None:
            return
        if self._done and self._done[0] == self._chosen:
            yield page.verdict(self._done[1])
            yield page.embed(self._done[1])
        elif self.running:
            yield page.bar(page.button("Stop", "stop"), note("Profiling…"))
        elif len(self._chosen[1]) > 1:
            yield page.bar(page.button("Profile both", "profile", hint="Say why one is faster."))
        else:
            yield page.bar(page.button("Profile this config", "profile"))
