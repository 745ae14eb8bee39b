"""Presents the `LaunchLog` of `wb.record`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.presenters.presenter import Presenter, register
from workbench.runtime.recorder import LaunchLog
from workbench.support.text import count
from workbench.views.launch.tables import LAUNCH_COLUMNS, launch_row, launch_table
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(LaunchLog)
class LaunchLogPresenter(Presenter[LaunchLog]):
    kind, group, group_order = "log", "Launch logs", 20

    def text(self) -> str:
        return repr(self.subject).strip("<>") if self.subject else repr(self.subject)

    def table(self) -> Table[int]:
        return launch_table(self.subject)

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [[each.kernel.name, each.device.name, *launch_row(each)] for each in self.subject]
        frame = pd.DataFrame(rows, columns=["kernel", "device", *LAUNCH_COLUMNS])
        return frame.assign(changed=self.table().frame()["changed"])

    def panel(self) -> Part:
        from workbench.widgets.panels.launch_log import LogView

        return LogView(self.subject)

    def list_summary(self) -> str:
        return count(len(self.subject), "launch", "launches")

    def kernel_names(self) -> set[str]:
        return {launch.kernel.name for launch in self.subject}
