"""Presents the `Run` of `wb.run`, and the comparison of two."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.run import Run
from workbench.model.results.run_comparison import RunChange, RunComparison
from workbench.presenters.launch_log import LaunchLogPresenter
from workbench.presenters.presenter import Presenter, register
from workbench.views import runs
from workbench.views.charts import run as charts
from workbench.views.charts.chart import Plots
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Run)
class RunPresenter(Presenter[Run]):
    kind, group, group_order = "run", "Program runs", 15

    def name(self) -> str:
        return f"Run of {self.subject.name}"

    def text(self) -> str:
        run = self.subject
        lines = [run.verdict, *map(str, run.findings), *run.warnings]
        if not run.echoed:
            # The commands would show a tab by its escape, as they do any control character.
            lines += (each.rstrip("\n").expandtabs() for each in (run.stdout, run.stderr))
        return "\n".join(filter(None, lines))

    def table(self) -> Table[int]:
        return runs.run_launch_table(self.subject)

    def printed(self) -> str:
        """A blank line separates the program's own output from the table."""
        table = self.table()
        return f"{self.text()}\n\n{table.text()}" if table.items else self.text()

    def frame(self) -> pd.DataFrame:
        """A row for each launch, with the kinds of the findings in it."""
        launches = LaunchLogPresenter(self.subject.launches).frame().drop(columns="changed")
        return launches.assign(findings=runs.finding_kinds(self.subject))

    def plots(self) -> Plots:
        return {"threads": lambda: [charts.threads([self.subject])]}

    def panel(self) -> Part:
        from workbench.widgets.panels.run import RunView

        return RunView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.run import RunReport

        return RunReport(self.subject)

    def list_name(self) -> str:
        return self.subject.name

    def kernel_names(self) -> set[str]:
        return {launch.kernel.name for launch in self.subject.launches}


@register(RunComparison)
class RunComparisonPresenter(Presenter[RunComparison]):
    kind = "comparison of runs"

    def name(self) -> str:
        return " and ".join(self.subject.names)

    def text(self) -> str:
        return "\n".join([self.subject.verdict, *self.subject.warnings])

    def table(self) -> Table[RunChange]:
        return runs.change_table(self.subject)

    def printed(self) -> str:
        comparison, parts = self.subject, [super().printed()]
        for name in ("stdout", "stderr"):
            if lines := runs.output_diff(comparison, name):
                parts.append("\n".join([f"{name}: {runs.diff_legend(comparison)}", *lines]))
        parts += (f"New in {comparison.names[1]}: {each}" for each in comparison.new_findings)
        return "\n\n".join(parts)

    def plots(self) -> Plots:
        comparison = self.subject
        return {"threads": lambda: [charts.threads([comparison.a, comparison.b], comparison.names)]}

    def panel(self) -> Part:
        from workbench.widgets.panels.run_comparison import RunComparisonView

        return RunComparisonView(self.subject)

    def report_panel(self) -> Part:
        from workbench.widgets.panels.run_comparison import RunComparisonView

        return RunComparisonView(self.subject, report=True)
