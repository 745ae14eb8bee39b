"""The panel of a sweep."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.model.results.sweep import Sweep
from workbench.runtime.launch.launch import Launch
from workbench.tuning.sweep.driver import Recipe
from workbench.views.markup import div, timed_on
from workbench.widgets.core.page import Page, title
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.core.tools import Tool, ToolHost
from workbench.widgets.sections.redefinition import Redefinition
from workbench.widgets.sections.sweep_results import SweepResults
from workbench.widgets.tools.tune import TuneTool


class SweepView(ToolHost):
    """With a `recipe` it has a Tune button, whose sweep replaces the first.

    A `report` has every plot at once, and no controls.
    """

    def __init__(self, sweep: Sweep, recipe: Recipe | None = None, report: bool = False) -> None:
        super().__init__()
        self._first, self._notice = sweep, Redefinition()
        self._results = SweepResults(sweep, report=report, can_rank=recipe is None)
        self._tune: TuneTool | None = None
        if recipe:
            # The sweep's own launch stays as it was tuned.
            self._launch = Launch(sweep.launch.state)
            self._tune = TuneTool(self._launch, recipe, self._results)

    @property
    def result(self) -> Sweep:
        return self._results.result or self._first

    def tools(self) -> Sequence[Tool]:
        return [self._tune] if self._tune else []

    def state(self) -> object:
        return self._notice.state()

    def render(self, page: Page) -> Fragments:
        sweep, tune = self.result, self._tune
        yield title("Sweep", sweep.title, timed_on(sweep.device_name, sweep.emulated))
        if tune:
            self._notice.watch([self._launch])
            yield page.embed(self._notice)
            options = div("wb-inline", page.embed(tune.options)) if page.live else ""
            yield self._buttons(page, options)
        shown: Part = tune or self._results
        yield page.verdict(shown)
        yield div("wb-scope", page.embed(shown))
