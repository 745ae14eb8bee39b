"""Two profiles side by side."""

from __future__ import annotations

from workbench.model.results.profile import Profile
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.views import profiles
from workbench.views.charts.profile import compared_limits
from workbench.views.markup import badge, defined, div, warnings
from workbench.views.profile_listings import source_listing
from workbench.widgets.core.page import Page, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView


class ProfileComparisonView(Part):
    def __init__(self, comparison: ProfileComparison) -> None:
        super().__init__()
        self._comparison = comparison
        self._table = TableView(profiles.figure_table(comparison), len(comparison.figures) + 1)

    @property
    def result(self) -> ProfileComparison:
        return self._comparison

    @property
    def verdict(self) -> Verdict:
        return Verdict(profiles.sentence(self._comparison))

    def _side(self, name: str, profile: Profile) -> Fragments:
        yield title(name, profile.kernel_name, profile.settings)
        yield div("", defined(profile.verdict))
        causes = ((each.title, profiles.gain_text(each)) for each in profile.causes)
        yield div("wb-paste", *(badge(", ".join(filter(None, each)), "amber") for each in causes))
        hottest = max(profile.lines, key=lambda each: each.share or 0, default=None)
        lines = [line for each in profile.causes for line in each.lines[:1]]
        if lines := lines or ([hottest.line] if hottest and hottest.share and hottest.line else []):
            yield source_listing(profile, None, {}, only=lines)

    def render(self, page: Page) -> Fragments:
        comparison = self._comparison
        sides = zip(comparison.names, (comparison.a, comparison.b), strict=True)
        yield warnings(comparison.warnings)
        yield div("wb-side-by-side", *(div("", *self._side(*each)) for each in sides))
        plot = ""
        if comparison.a.measured and comparison.b.measured:
            plot = page.plot_or_reason("limits", lambda: [compared_limits(comparison)])
        yield div("wb-side-by-side", page.embed(self._table), plot)
