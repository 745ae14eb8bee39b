"""Profile, for a launch or for the picked node of a graph."""

from __future__ import annotations

from collections.abc import Callable

from workbench.model.results.profile import Experiment
from workbench.profiling.profile import profile
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.views.launch.changes import WorkSnapshot
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Verdict
from workbench.widgets.core.tools import Progress, Tool
from workbench.widgets.panels.profile import ProfileView


class ProfileTool(Tool):
    """For a graph, it is the kernel at `position` that is profiled, after the nodes before it."""

    label, noun, tab = "Profile", "profile", "Profile"
    hint = "Say why it is slow, and on which lines. Your arrays are left as they are."

    def __init__(self, work: Launch | Graph, position: int | None = None) -> None:
        super().__init__()
        self._work, self._position = work, position
        self._view: ProfileView | None = None
        self._snapshot: WorkSnapshot | None = None

    def job(self) -> Callable[[], object]:
        work = self._work
        work.compile()
        self._view, self._snapshot = None, WorkSnapshot(work)
        fixed = Launch(work.state) if isinstance(work, Launch) else work

        def run() -> None:
            found = profile(fixed, kernel=self._position)
            self._view = ProfileView(found, self._apply)

        return run

    def _apply(self, experiment: Experiment) -> None:
        experiment.apply(self._work)

    def progress(self) -> Progress:
        return Progress("Profiling")

    @property
    def outcome(self) -> Verdict | None:
        return self._view.verdict if self._view else None

    @property
    def result(self) -> object:
        return self._view.result if self._view else None

    def changes(self) -> str:
        return self._snapshot.changes(self._work) if self._snapshot else ""

    def details(self, page: Page) -> Fragments:
        if self._view:
            yield page.embed(self._view)
