"""A dispatch's panel: its rule, its configs against size, and each tuned size's sweep."""

from __future__ import annotations

from workbench.model.results.dispatch import Dispatch
from workbench.model.results.points import point_label
from workbench.views import dispatches
from workbench.views.charts import dispatch as charts
from workbench.views.markup import folded_tab, note, timed_on, warnings
from workbench.views.tables import REPORT_ROWS
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.sweep import SweepView

_TABS = "Rule", "Number of configs", "Sizes", "Sweeps"


class DispatchView(Part):
    def __init__(self, dispatch: Dispatch, report: bool = False) -> None:
        super().__init__()
        self._dispatch, rows = dispatch, REPORT_ROWS if report else 6
        self._rule = TableView(dispatches.rule_table(dispatch), rows, report=report)
        self._sizes = TableView(
            dispatches.size_table(dispatch), 2 * rows, "a word, or slowdown>1.05", report=report
        )
        self._axis, slices = charts.slices_of(dispatch)
        self._slices = {point_label(each): each for each in slices}
        pairs = zip(dispatch.points, dispatch.sweeps, strict=True)
        self._sweeps = {point_label(point): sweep for point, sweep in pairs}
        self._tab = "Rule" if dispatch.rule else "Sweeps"
        self._slice, self._sweep = next(iter(self._slices), ""), next(iter(self._sweeps), None)
        self._view: SweepView | None = None

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else self._tab

    def on_slice(self, label: str) -> None:
        self._slice = label if label in self._slices else self._slice

    def on_sweep(self, label: str) -> None:
        if label in self._sweeps:
            self._sweep, self._view = label, None

    def on_pick(self, *_: str) -> None:
        """No mark of these charts can be picked."""

    def render(self, page: Page) -> Fragments:
        dispatch = self._dispatch
        yield title(
            "Dispatch", dispatch.kernel_name, timed_on(dispatch.device_name, dispatch.emulated)
        )
        yield headline(Verdict(dispatch.verdict))
        yield warnings(dispatch.warnings)
        if page.live:
            yield page.tabs("tab", {each: each for each in _TABS}, self._tab)
            yield from self._contents(page, self._tab)
            return
        for tab in _TABS[:-1]:
            yield folded_tab(tab, *self._contents(page, tab), is_open=tab == self._tab)

    def _contents(self, page: Page, tab: str) -> Fragments:
        dispatch = self._dispatch
        if tab == "Rule":
            yield from self._chart(page)
            yield page.embed(self._rule)
            yield note(dispatch.how_checked)
        elif tab == "Number of configs":
            yield page.plot_or_reason("gains", lambda: [charts.gains(dispatch)])
        elif tab == "Sizes":
            yield page.embed(self._sizes)
        elif self._sweep is not None:
            self._view = self._view or SweepView(self._sweeps[self._sweep])
            yield page.bar(page.choice("at", "sweep", list(self._sweeps), self._sweep))
            yield page.embed(self._view)

    def _chart(self, page: Page) -> Fragments:
        if not page.live:
            yield page.plot_or_reason("configs", lambda: charts.every_slice(self._dispatch))
            return
        if len(self._slices) > 1:
            yield page.bar(page.choice("at", "slice", list(self._slices), self._slice))
        fixed = self._slices.get(self._slice, {})
        yield page.plot_or_reason(
            "configs", lambda: [charts.configs(self._dispatch, self._axis, fixed)]
        )
