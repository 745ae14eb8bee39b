"""Check and Trace, which run a copy of a launch on the CPU device."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

from workbench.debug.checking import check
from workbench.debug.tracing import trace
from workbench.runtime.graph.graph import KernelNode
from workbench.runtime.launch.launch import Launch
from workbench.views.launch.changes import WorkSnapshot
from workbench.views.markup import note
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.tools import Progress, Tool
from workbench.widgets.panels.check import ReportView
from workbench.widgets.panels.trace import TraceView


class _Inspection(Tool):
    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        self._view: Part | None = None
        self._snapshot: WorkSnapshot | None = None

    @abstractmethod
    def _inspect(self, launch: Launch) -> Part: ...

    def job(self) -> Callable[[], object]:
        self._launch.compile()
        fixed, self._view = Launch(self._launch.state), None
        self._snapshot = WorkSnapshot(self._launch)

        def run() -> None:
            self._view = self._inspect(fixed)

        return run

    def progress(self) -> Progress:
        return Progress("Running on the CPU device")

    @property
    def outcome(self) -> Verdict | None:
        verdict = self._view.verdict if self._view else None
        if verdict and isinstance(self._launch, KernelNode):
            return verdict._replace(text=f"Only this node ran. {verdict.text}")
        return verdict

    @property
    def result(self) -> object:
        return self._view.result if self._view else None

    def changes(self) -> str:
        return self._snapshot.changes(self._launch) if self._snapshot else ""

    def details(self, page: Page) -> Fragments:
        if view := self._view:
            yield page.embed(view)
            yield note("It ran on the CPU device, on copies of the arrays.")


class CheckTool(_Inspection):
    label, noun, tab = "Check", "check", "Errors"
    hint = "Look for races, accesses out of bounds and misused barriers."

    def _inspect(self, launch: Launch) -> Part:
        return ReportView(check(launch))


class TraceTool(_Inspection):
    label, noun, tab = "Trace", "trace", "Accesses"
    hint = "See how each line uses memory: its coalescing and bank conflicts."

    def _inspect(self, launch: Launch) -> Part:
        return TraceView(trace(launch))
