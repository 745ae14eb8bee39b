"""Check and Trace, which run a copy of a launch on the CPU device."""

from __future__ import annotations

from workbench.debug.checking import check
from workbench.debug.tracing import trace
from workbench.runtime.graph.graph import KernelNode
from workbench.runtime.launch.launch import Launch
from workbench.views.markup import note
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.tools import Progress
from workbench.widgets.panels.check import ReportView
from workbench.widgets.panels.trace import TraceView
from workbench.widgets.tools.inspection import Inspection


class _OnTheCpu(Inspection[Launch]):
    def progress(self) -> Progress:
        return Progress("Running on the CPU device")

    @property
    def outcome(self) -> Verdict | None:
        verdict = super().outcome
        if verdict and isinstance(self.work, KernelNode):
            return verdict._replace(text=f"Only this node ran. {verdict.text}")
        return verdict

    def details(self, page: Page) -> Fragments:
        for view in super().details(page):
            yield view
            yield note("It ran on the CPU device, on copies of the arrays.")


class CheckTool(_OnTheCpu):
    label, noun, tab = "Check", "check", "Errors"
    hint = "Look for races, accesses out of bounds and misused barriers."

    def inspect(self, work: Launch) -> Part:
        return ReportView(check(work))


class TraceTool(_OnTheCpu):
    label, noun, tab = "Trace", "trace", "Accesses"
    hint = "See how each line uses memory: its coalescing and bank conflicts."

    def inspect(self, work: Launch) -> Part:
        return TraceView(trace(work))
