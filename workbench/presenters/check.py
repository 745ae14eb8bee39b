"""Presents the `Report` of `wb.check`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.findings import Report
from workbench.presenters.presenter import Presenter, register
from workbench.views.markup import badge

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Report)
class CheckPresenter(Presenter[Report]):
    kind = "check"

    def name(self) -> str:
        return f"Check of {self.subject.kernel_name}"

    def text(self) -> str:
        report = self.subject
        return "\n".join(map(str, [repr(report).strip("<>"), *report.findings, *report.warnings]))

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        names = ["kind", "lines", "space", "name", "index", "count", "message", "advice"]
        rows = [[getattr(finding, name) for name in names] for finding in self.subject.findings]
        return pd.DataFrame(rows, columns=names)

    def panel(self) -> Part:
        from workbench.widgets.panels.check import ReportView
        from workbench.widgets.panels.plain import Titled

        where = badge("run on the CPU device")
        return Titled(ReportView(self.subject), "Check", self.subject.kernel_name, where)
