"""A sweep: its verdict, and plots and a table that share a filter and a pick."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from workbench.model.sweep import Sweep, verdict
from workbench.runtime.launch import Launch
from workbench.tuning.assembly import Recipe
from workbench.views.charts.chart import Chart
from workbench.views.charts.parameters import heat_axes
from workbench.views.markup import Html, div, join, note, tag, timed_on, warning
from workbench.views.plots import SWEEP_PLOTS
from workbench.views.rates import declares_work
from workbench.views.records import trial_table
from workbench.views.study import Study
from workbench.views.tables import Table
from workbench.widgets.part import Page, Part, title
from workbench.widgets.table import TableView
from workbench.widgets.trial import TrialView
from workbench.widgets.tuning import TuneBar

_TABS = {
    "Ranking": ["ranking"],
    "Heat map": ["heatmap"],
    "Effects": ["importance", "effects"],
    "Resources": ["registers", "occupancy"],
    "Progress": ["progress"],
    "Samples": ["samples"],
    "Roofline": ["roofline"],
}
_WAITING = "Rows can be opened once the sweep has ended, so that nothing disturbs its times."
_PICKING = (
    "Pick a row or a point to open it. Pick a second with Shift, or with Space, to compare the two."
)


class SweepView(Part):
    """With a launch and a recipe it has a Tune button, whose sweep takes the place of the first."""

    def __init__(
        self, sweep: Sweep | None, launch: Launch | None = None, recipe: Recipe | None = None
    ) -> None:
        super().__init__()
        self._first = sweep
        self._bar = TuneBar(launch, recipe, self) if launch and recipe else None
        self._table = TableView(Table("trials", [], []), hint="status=ok time<2ms", pickable=2)
        self._table.link = "trial {}".format
        self._trial, self._tab = TrialView(), "Ranking"
        self._axes: dict[str, str] = {}
        self._study: Study | None = None
        self._drawn: dict[str, tuple[object, list[Chart]]] = {}

    @property
    def sweep(self) -> Sweep | None:
        return (self._bar and self._bar.result) or self._first

    @property
    def _tuning(self) -> bool:
        return bool(self._bar and self._bar.running)

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else self._tab

    def on_axis(self, which: str, name: str) -> None:
        """Choosing the other axis's parameter swaps the two."""
        now = self._axes
        self._axes = {k: now[which] if v == name else v for k, v in now.items()} | {which: name}

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key, second)

    def _heat(self) -> dict[str, str | None]:
        names = self._study.names if self._study else []
        return {k: self._axes.get(k) if self._axes.get(k) in names else None for k in "xy"}

    def _catch_up(self) -> Study | None:
        so_far = self._bar.so_far if self._bar else None
        sweep = so_far() if so_far else None if self._tuning else self.sweep
        if sweep is None or (self._tuning and not sweep.trials):
            return None
        if self._study is None or self._study.sweep is not sweep:
            self._study, self._drawn = Study(sweep), {}
            self._table.show(trial_table(self._study))
            # A row's number changes as results come in.
            self._table.picked = [0] * bool(sweep.trials and not self._tuning)
        return self._study

    def render(self, page: Page) -> Html:
        study, bar = self._catch_up(), page.embed(self._bar) if self._bar else ""
        if study is None:
            return join([self._title(self._first) if self._first else "", bar])
        top = [self._title(study.sweep), self._verdict(study.sweep), bar]
        if self._first is None:
            top = [bar, top[1]]
        picked = self._table.picked
        if picked:
            self._trial.show(study, picked, self._table.picks)
        return div(
            "wb-scope",
            *top,
            page.tabs("tab", {name: name for name in _TABS if self._has(study, name)}, self._tab),
            self._plots(page, study),
            page.embed(self._table),
            note(_WAITING if self._tuning else _PICKING) if page.live and study.trials else "",
            page.embed(self._trial) if picked else "",
        )

    def _has(self, study: Study, tab: str) -> bool:
        return tab != "Roofline" or declares_work(study.sweep)

    def _title(self, sweep: Sweep) -> Html:
        return title("Sweep", sweep.kernel_name, timed_on(sweep.device_name, sweep.emulated))

    def _verdict(self, sweep: Sweep) -> Html:
        first, *rest = verdict(sweep)
        words, at, time = first.rpartition(" at ")
        lead = div("wb-verdict", "So far: " * self._tuning, words, at, tag("span", "", time))
        return join([lead, div("wb-prose", " ".join(rest)), *map(warning, sweep.warnings)])

    def _plots(self, page: Page, study: Study) -> Html:
        if self._tab == "Roofline" and self._tuning:
            return div("wb-empty", note("The GPU's peaks are measured once the sweep has ended."))
        choices, picked = Html(), self._table.picked
        if self._tab == "Heat map" and len(study.names) > 1:
            self._axes = dict(zip("xy", heat_axes(study, **self._heat()), strict=True))
            choices = page.bar(
                *(
                    page.choice(label, "axis", study.names, self._axes[which], which)
                    for which, label in (("x", "across"), ("y", "up"))
                )
            )
        plots = (
            page.plot_or_reason(
                kind,
                partial(self._charts, study, kind, picked),
                picked,
                "wb-small" * (kind == "effects"),
            )
            for kind in _TABS[self._tab]
        )
        return div(
            "wb-stage", choices, div("wb-charts wb-panes" * (self._tab == "Resources"), *plots)
        )

    def _charts(self, study: Study, kind: str, picked: Sequence[int]) -> list[Chart]:
        """Most events leave the plot as it was, and a large sweep's takes a while."""
        axes = self._heat() if kind == "heatmap" else {}
        state = (self._table.rows, list(picked), axes)
        if kind not in self._drawn or self._drawn[kind][0] != state:
            self._drawn[kind] = state, SWEEP_PLOTS[kind](study, self._table.rows, picked, **axes)
        return self._drawn[kind][1]
