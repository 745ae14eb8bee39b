"""What Check, Trace and Profile share: each examines some work, and shows one view of it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.views.launch.changes import WorkSnapshot
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.tools import Tool

W = TypeVar("W", Launch, Launch | Graph)


class Inspection(Tool, Generic[W]):
    def __init__(self, work: W) -> None:
        super().__init__()
        self.work: W = work
        self._view: Part | None = None
        self._snapshot: WorkSnapshot | None = None

    @abstractmethod
    def inspect(self, work: W) -> Part:
        """A launch comes as a copy, which later edits in the panel do not reach."""

    def job(self) -> Callable[[], object]:
        work = self.work
        work.compile()
        self._view, self._snapshot = None, WorkSnapshot(work)
        fixed = Launch(work.state) if isinstance(work, Launch) else work

        def run() -> None:
            self._view = self.inspect(fixed)

        return run

    @property
    def outcome(self) -> Verdict | None:
        return self._view.verdict if self._view else None

    @property
    def result(self) -> object:
        return self._view.result if self._view else None

    def changes(self) -> str:
        return self._snapshot.changes(self.work) if self._snapshot else ""

    def details(self, page: Page) -> Fragments:
        if self._view:
            yield page.embed(self._view)
