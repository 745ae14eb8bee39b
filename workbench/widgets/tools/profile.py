"""Profile, for a launch or for the picked node of a graph."""

from __future__ import annotations

from workbench.model.results.profile import Experiment
from workbench.profiling.profile import profile
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.widgets.core.part import Part
from workbench.widgets.core.tools import Progress
from workbench.widgets.panels.profile import ProfileView
from workbench.widgets.tools.inspection import Inspection


class ProfileTool(Inspection[Launch | Graph]):
    """For a graph, it is the kernel at `position` that is profiled, after the nodes before it."""

    label, noun, tab = "Profile", "profile", "Profile"
    hint = "Say why it is slow, and on which lines. Your arrays are left as they are."

    def __init__(self, work: Launch | Graph, position: int | None = None) -> None:
        super().__init__(work)
        self._position = position

    def inspect(self, work: Launch | Graph) -> Part:
        return ProfileView(profile(work, kernel=self._position), self._apply)

    def _apply(self, experiment: Experiment) -> None:
        experiment.apply(self.work)

    def progress(self) -> Progress:
        return Progress("Profiling")
