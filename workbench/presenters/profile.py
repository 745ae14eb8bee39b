"""Presents the `Profile` of `wb.profile`, and the comparison of two."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from workbench.model.results.profile import Experiment, Line, Profile
from workbench.model.results.profile_comparison import Figure, ProfileComparison
from workbench.presenters.presenter import Presenter, register
from workbench.profiling.history import origin_of
from workbench.views import profiles
from workbench.views.charts import profile as charts
from workbench.views.charts.chart import Chart, Plots
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part

_PLOTS: dict[str, Callable[[Profile], Chart]] = {
    "limits": charts.limits,
    "lines": charts.lines,
    "stalls": charts.stalls,
    "instructions": charts.instruction_mix,
    "memory": charts.traffic,
    "roofline": charts.roofline,
}


@register(Profile)
class ProfilePresenter(Presenter[Profile]):
    kind, group, group_order = "profile", "Profiles", 35

    def name(self) -> str:
        return f"Profile of {self.subject.kernel_name}"

    def text(self) -> str:
        return profiles.profile_text(self.subject)

    def table(self) -> Table[Line]:
        return profiles.line_table(self.subject, only_known=True)

    def frame(self) -> pd.DataFrame:
        frame = profiles.line_table(self.subject).frame()
        numbers = dict.fromkeys(frame.columns.drop(["source", "stall"]), "Float64")
        frame = frame.astype(
            numbers | {"line": "Int64", "instructions": "Int64", "stall": "string"}
        )
        return frame.assign(modelled=not self.subject.measured)

    def plots(self) -> Plots:
        # The first is the default, and this is the only one that needs no counters.
        kinds = (
            _PLOTS if self.subject.measured else {"instructions": _PLOTS["instructions"]} | _PLOTS
        )
        return {kind: partial(_one, make, self.subject) for kind, make in kinds.items()}

    def panel(self) -> Part:
        from workbench.widgets.panels.plain import Titled
        from workbench.widgets.panels.profile import ProfileView, origin_badge

        profile = self.subject
        view = ProfileView(profile, partial(_apply, profile) if origin_of(profile) else None)
        return Titled(view, "Profile", profile.kernel_name, profile.settings, origin_badge(profile))

    def kernel_names(self) -> set[str]:
        return {self.subject.kernel_name}


def _one(make: Callable[[Profile], Chart], profile: Profile) -> list[Chart]:
    return [make(profile)]


def _apply(profile: Profile, experiment: Experiment) -> None:
    experiment.apply(origin_of(profile))


@register(ProfileComparison)
class ProfileComparisonPresenter(Presenter[ProfileComparison]):
    kind = "comparison of profiles"

    def name(self) -> str:
        return " and ".join(self.subject.names)

    def printed(self) -> str:
        return profiles.comparison_text(self.subject)

    def table(self) -> Table[Figure]:
        return profiles.figure_table(self.subject)

    def plots(self) -> Plots:
        return {"limits": lambda: [charts.compared_limits(self.subject)]}

    def panel(self) -> Part:
        from workbench.widgets.panels.plain import Titled
        from workbench.widgets.panels.profile_comparison import ProfileComparisonView

        return Titled(ProfileComparisonView(self.subject), "Two profiles")
