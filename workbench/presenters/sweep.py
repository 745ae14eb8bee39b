"""Presents the `Sweep` of `wb.tune`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from workbench.formats.importers.own_table import FRAME_FACTS, FRAME_OUTCOME
from workbench.formats.importers.table import FLAGS
from workbench.model.results.sweep import RIGHT, Sweep, Trial
from workbench.presenters.presenter import Presenter, register
from workbench.support.text import apart, count
from workbench.tuning.sweep.driver import recipes
from workbench.views.charts.chart import Plots, time_text
from workbench.views.charts.sweep import SWEEP_PLOTS, TWO_AXES
from workbench.views.sweep_data import SweepData
from workbench.views.tables import Table
from workbench.views.trial_tables import trial_table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Sweep)
class SweepPresenter(Presenter[Sweep]):
    kind, group, group_order = "sweep", "Sweeps", 40

    def name(self) -> str:
        return self.subject.heading

    def table(self) -> Table[int] | None:
        return trial_table(SweepData(self.subject)) if self.subject.trials else None

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        sweep = self.subject
        settings = [trial.config.settings() for trial in sweep.trials]
        names = list(dict.fromkeys(name for row in settings for name in row))
        metrics = list(dict.fromkeys(name for trial in sweep.trials for name in trial.metrics))
        results = [*FRAME_OUTCOME, *FRAME_FACTS]
        parameters = apart(names, [*results, *FLAGS], "param_")
        extras = apart(metrics, [*results, *FLAGS, *parameters], "metric_")
        ties, emulated = set(map(id, sweep.ties)), sweep.emulated
        rows = [
            [row.get(name) for name in names]
            + [t.status, t.time, *_time_range(t), id(t) in ties, t.finalist, emulated, t.reason]
            + [getattr(t, name) for name in FRAME_FACTS]
            + [t.metrics.get(name) for name in metrics]
            for row, t in zip(settings, sweep.trials, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=parameters + results + extras)
        return frame.assign(ended_early=True) if sweep.ended_early else frame

    def plots(self) -> Plots:
        return self._plots(SWEEP_PLOTS)

    def plots_with_axes(self, x: str | None, y: str | None) -> Plots:
        return self._plots(TWO_AXES, x=x, y=y)

    def _plots(self, kinds: Iterable[str], **axes: str | None) -> Plots:
        data, rows = SweepData(self.subject), range(len(self.subject.trials))
        return {kind: partial(SWEEP_PLOTS[kind], data, rows, **axes) for kind in kinds}

    def panel(self) -> Part:
        from workbench.widgets.panels.sweep import SweepView

        return SweepView(self.subject, recipes.get(self.subject))

    def report_panel(self) -> Part:
        from workbench.widgets.panels.sweep import SweepView

        return SweepView(self.subject, report=True)

    def list_name(self) -> str:
        return self.subject.title

    def list_summary(self) -> str:
        sweep, configs = self.subject, count(len(self.subject.trials), "config")
        if sweep.best is None:
            return configs
        return f"{configs}, best {time_text(sweep.best.time, sweep.emulated)}"

    def kernel_names(self) -> set[str]:
        return {self.subject.kernel_name}


def _time_range(trial: Trial) -> tuple[float, float]:
    """Return the interval of the median or, with no samples, the spread that a file gave."""
    reported = trial.status in RIGHT and not trial.samples
    return trial.spread if reported and trial.spread else trial.interval
