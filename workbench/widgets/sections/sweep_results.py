"""A sweep's plots and table, which share a filter and a pick."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from workbench.errors import WorkbenchError
from workbench.model.results.sweep import Sweep, verdict
from workbench.views.charts.chart import Chart
from workbench.views.charts.parameters import heat_axes
from workbench.views.charts.sweep import SWEEP_PLOTS, TWO_AXES
from workbench.views.charts.trials import metric_axes
from workbench.views.markup import (
    Html,
    copy_button,
    div,
    note,
    placeholder,
    prose,
    warnings,
)
from workbench.views.roofline import declares_work
from workbench.views.sweep_data import SweepData
from workbench.views.tables import REPORT_ROWS, Table
from workbench.views.trial_tables import trial_table
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.sections.trial import TrialView

_TABS = {
    "Ranking": ["ranking"],
    "Heat map": ["heatmap"],
    "Effects": ["importance", "effects"],
    "Resources": ["registers", "occupancy"],
    "Progress": ["progress"],
    "Samples": ["samples"],
    "Metrics": ["metrics"],
    "Roofline": ["roofline"],
}
_WAITING = "Rows can be opened once the sweep has ended, so that nothing disturbs its times."
_PICKING = (
    "Pick a row or a point to open it. Pick a second with Shift, or with Space, to compare the two."
)


class SweepResults(Part):
    """Shows `sweep` or, while there is a `so_far`, the sweep that this gives as it runs.

    A `compact` one is in a launch's tab. A `report` has every plot at once.
    """

    def __init__(
        self,
        sweep: Sweep | None,
        compact: bool = False,
        report: bool = False,
        can_rank: bool = False,
    ) -> None:
        super().__init__()
        self.sweep, self._compact, self._report, self._can_rank = sweep, compact, report, can_rank
        self.so_far: Callable[[], Sweep | None] | None = None
        rows = REPORT_ROWS if report else 10
        self._table = TableView(Table("trials"), rows, "status=failed time<2ms", 2, report)
        self._table.link = "trial {}".format
        self._trial, self._tab = TrialView(opens=not compact), "Ranking"
        self._axes: dict[str, dict[str, str]] = {kind: {} for kind in TWO_AXES}
        self._data: SweepData | None = None
        self._drawn: dict[str, tuple[object, list[Chart]]] = {}

    @property
    def result(self) -> Sweep | None:
        return self.sweep

    @property
    def _tuning(self) -> bool:
        return self.so_far is not None

    @property
    def _shown(self) -> Sweep | None:
        if (so_far := self.so_far) is None:
            return self.sweep
        return sweep if (sweep := so_far()) and sweep.trials else None

    @property
    def verdict(self) -> Verdict | None:
        if (sweep := self._shown) is None:
            return None
        start = (
            "So far: "
            if self._tuning or self.polling
            else "Stopped early. "
            if sweep.ended_early
            else ""
        )
        return Verdict(start + verdict(sweep)[0], "red" if sweep.trials and not sweep.best else "")

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else self._tab

    @property
    def polling(self) -> bool:
        return bool(self.sweep and self.sweep.reload)

    def poll(self) -> None:
        before = self.sweep
        newer = before.reload() if before and before.reload else None
        if newer and (ranking := self.sweep):
            self.sweep = replace(newer, objective=ranking.objective, maximize=ranking.maximize)

    def on_objective(self, name: str) -> None:
        self.sweep = self.sweep and self.sweep.ranked_by(name)

    def on_maximize(self, checked: str) -> None:
        if self.sweep:
            self.sweep = self.sweep.ranked_by(self.sweep.objective, checked == "true")

    def on_axis(self, which: str, name: str) -> None:
        """Choosing what the other axis has swaps the two."""
        kind = _TABS[self._tab][0]
        now = self._axes[kind]
        swapped = {axis: now[which] if held == name else held for axis, held in now.items()}
        self._axes[kind] = swapped | {which: name}

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key, second)

    def _choices(self, data: SweepData, kind: str) -> list[str]:
        return data.names if kind == "heatmap" else ["time", *data.metrics]

    def _chosen(self, data: SweepData, kind: str) -> dict[str, str | None]:
        if kind not in TWO_AXES:
            return {}
        axes, names = self._axes[kind], self._choices(data, kind)
        return {which: axes[which] if axes.get(which) in names else None for which in "xy"}

    def _refresh(self, sweep: Sweep) -> SweepData:
        if self._data is None or self._data.sweep is not sweep:
            before, self._data, self._drawn = self._data, SweepData(sweep), {}
            kept = self._table.picked if self._table.picks and self._can_rank else []
            configs = [before.trials[row].config for row in kept if before]
            self._table.show(trial_table(self._data))
            # A row's number changes as results come in.
            rows = {t.config: n for n, t in enumerate(self._data.trials)} if configs else {}
            first = [0] if sweep.trials and not (self._tuning or self._report) else []
            self._table.picked = [rows[each] for each in configs if each in rows] or first
        return self._data

    def render(self, page: Page) -> Fragments:
        if (sweep := self._shown) is None:
            return
        data, trial = self._refresh(sweep), Html()
        if (picked := self._table.picked) and not self._tuning:
            self._trial.show(data, picked, self._table.picks)
            trial = page.embed(self._trial)
        yield prose(verdict(sweep)[1:])
        yield warnings(sweep.warnings)
        yield trial if self._compact else ""
        tabs = {name: name for name in _TABS if self._has(data, name)}
        steps = page.tabs("tab", tabs, self._tab, "wb-steps")
        yield page.bar(steps, *self._controls(page, data))
        for tab in tabs if self._report else [self._tab]:
            yield self._plots(page, data, tab)
        yield page.embed(self._table)
        if page.live and data.trials:
            yield note(_WAITING if self._tuning else _PICKING)
        yield "" if self._compact else trial

    def _has(self, data: SweepData, tab: str) -> bool:
        if tab == "Metrics":
            return bool(data.metrics)
        return tab != "Roofline" or declares_work(data.sweep)

    def _controls(self, page: Page, data: SweepData) -> Fragments:
        sweep = data.sweep
        if data.metrics and self._can_rank:
            yield page.choice("rank by", "objective", ["time", *data.metrics], sweep.objective)
            if not data.by_time:
                yield page.toggle("more is better", "maximize", sweep.maximize)
        if sweep.for_triton and sweep.best and not self._tuning:
            yield copy_button("Copy Triton configs", sweep.triton_configs())

    def _plots(self, page: Page, data: SweepData, tab: str) -> Html:
        if tab == "Roofline" and self._tuning:
            return placeholder("The GPU's peaks are measured once the sweep has ended.")
        choices, picked, first = Html(), self._table.picked, _TABS[tab][0]
        if first in TWO_AXES and len(names := self._choices(data, first)) > 1:
            choose = heat_axes if first == "heatmap" else metric_axes
            axes = dict(zip("xy", choose(data, **self._chosen(data, first)), strict=True))
            self._axes[first], labels = axes, {"x": "x axis", "y": "y axis"}
            choices = page.bar(*(page.choice(labels[k], "axis", names, axes[k], k) for k in axes))
        plots = []
        for kind in _TABS[tab]:
            if not self._report or self._can_draw(data, kind):
                make = partial(self._charts, data, kind, picked)
                css = "wb-effects" if kind == "effects" else ""
                plots.append(page.plot_or_reason(kind, make, picked, css))
        return div("wb-stage", choices, div("wb-panes" if tab == "Resources" else "", *plots))

    def _can_draw(self, data: SweepData, kind: str) -> bool:
        try:
            return bool(self._charts(data, kind, self._table.picked))
        except WorkbenchError:
            return False

    def _charts(self, data: SweepData, kind: str, picked: Sequence[int]) -> list[Chart]:
        """Return a plot's charts, cached, since most events leave it as it was."""
        axes = self._chosen(data, kind)
        state = (self._table.rows, list(picked), axes)
        if kind not in self._drawn or self._drawn[kind][0] != state:
            self._drawn[kind] = state, SWEEP_PLOTS[kind](data, self._table.rows, picked, **axes)
        return self._drawn[kind][1]
