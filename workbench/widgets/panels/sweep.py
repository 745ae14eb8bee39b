"""A sweep: its verdict, and plots and a table that share a filter and a pick."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.errors import WorkbenchError
from workbench.model.results.sweep import Sweep, verdict
from workbench.runtime.launch.launch import Launch
from workbench.tuning.sweep.driver import Recipe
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
    tag,
    timed_on,
    warning,
)
from workbench.views.roofline import declares_work
from workbench.views.sweep_data import SweepData
from workbench.views.tables import Table
from workbench.views.trial_tables import trial_table
from workbench.widgets.core.part import Fragments, Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.trial import TrialView
from workbench.widgets.sections.tune_bar import TuneBar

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


class SweepView(Part):
    """The panel of a sweep.

    With a launch and a recipe it has a Tune button, whose sweep replaces the first.
    With `report_rows`, it shows every plot at once, and that many rows.
    """

    def __init__(
        self,
        sweep: Sweep | None,
        launch: Launch | None = None,
        recipe: Recipe | None = None,
        report_rows: int = 0,
    ) -> None:
        super().__init__()
        self._first, self._report_rows = sweep, report_rows
        self._bar = TuneBar(launch, recipe, self) if launch and recipe else None
        self._table = TableView(
            Table("trials"), report_rows or 10, "status=ok time<2ms", pickable=2
        )
        self._table.link = "trial {}".format
        self._trial, self._tab = TrialView(), "Ranking"
        self._axes: dict[str, dict[str, str]] = {kind: {} for kind in TWO_AXES}
        self._data: SweepData | None = None
        self._drawn: dict[str, tuple[object, list[Chart]]] = {}

    @property
    def result(self) -> Sweep | None:
        return (self._bar and self._bar.sweep) or self._first

    @property
    def _tuning(self) -> bool:
        return bool(self._bar and self._bar.running)

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else self._tab

    @property
    def polling(self) -> bool:
        return bool(self._first and self._first.reload)

    def poll(self) -> bool:
        before = self._first
        newer = before.reload() if before and before.reload else None
        if newer and self._first:
            ranking = self._first
            self._first = replace(newer, objective=ranking.objective, maximize=ranking.maximize)
        return newer is not None

    def on_objective(self, name: str) -> None:
        self._first = self._first and self._first.ranked_by(name)

    def on_maximize(self, checked: str) -> None:
        if self._first:
            self._first = self._first.ranked_by(self._first.objective, checked == "true")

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

    def _refresh(self) -> SweepData | None:
        so_far = self._bar.so_far if self._bar else None
        sweep = so_far() if so_far else None if self._tuning else self.result
        if sweep is None or (self._tuning and not sweep.trials):
            return None
        if self._data is None or self._data.sweep is not sweep:
            before, self._data, self._drawn = self._data, SweepData(sweep), {}
            kept = self._table.picked if self._table.picks and not self._bar else []
            configs = [before.trials[row].config for row in kept if before]
            self._table.show(trial_table(self._data))
            # A row's number changes as results come in.
            rows = {t.config: n for n, t in enumerate(self._data.trials)} if configs else {}
            first = [0] if sweep.trials and not (self._tuning or self._report_rows) else []
            self._table.picked = [rows[each] for each in configs if each in rows] or first
        return self._data

    def render(self, page: Page) -> Fragments:
        data, bar = self._refresh(), page.embed(self._bar) if self._bar else ""
        if data is None:
            return self._title(self._first) if self._first else "", bar
        return [div("wb-scope", *self._results(page, data, bar))]

    def _results(self, page: Page, data: SweepData, bar: str) -> Fragments:
        if self._first is None:
            yield from (bar, *self._verdict(data.sweep))
        else:
            yield from (self._title(data.sweep), *self._verdict(data.sweep), bar)
        if picked := self._table.picked:
            self._trial.show(data, picked, self._table.picks)
        tabs = {name: name for name in _TABS if self._has(data, name)}
        if controls := list(self._controls(page, data)):
            yield page.bar(*controls)
        yield page.tabs("tab", tabs, self._tab)
        for tab in tabs if self._report_rows else [self._tab]:
            yield self._plots(page, data, tab)
        yield page.embed(self._table)
        if page.live and data.trials:
            yield note(_WAITING if self._tuning else _PICKING)
        if picked:
            yield page.embed(self._trial)

    def _has(self, data: SweepData, tab: str) -> bool:
        if tab == "Metrics":
            return bool(data.metrics)
        return tab != "Roofline" or declares_work(data.sweep)

    def _controls(self, page: Page, data: SweepData) -> Fragments:
        sweep = data.sweep
        if data.metrics and not self._bar:
            yield page.choice("rank by", "objective", ["time", *data.metrics], sweep.objective)
            if not data.by_time:
                yield page.toggle("more is better", "maximize", sweep.maximize)
        if sweep.for_triton and sweep.best and not self._tuning:
            yield copy_button("Copy Triton configs", sweep.triton_configs())

    def _title(self, sweep: Sweep) -> Html:
        return title("Sweep", sweep.kernel_name, timed_on(sweep.device_name, sweep.emulated))

    def _verdict(self, sweep: Sweep) -> Fragments:
        first, *rest = verdict(sweep)
        # The time has a span of its own, so that a line never breaks before its unit.
        words, at, time = first.rpartition(" at ")
        so_far = "So far: " if self._tuning or self.polling else ""
        yield div("wb-verdict", so_far, words, at, tag("span", "", time))
        yield div("wb-prose", " ".join(rest))
        yield from map(warning, sweep.warnings)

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
            if not self._report_rows or self._can_draw(data, kind):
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
