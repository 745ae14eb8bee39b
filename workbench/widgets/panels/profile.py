"""A profile: its causes, its source and SASS, its traffic and its roofline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from workbench.model.results.profile import Cause, Experiment, Profile
from workbench.views import profiles
from workbench.views.charts import profile as charts
from workbench.views.charts.chart import Chart
from workbench.views.markup import (
    Html,
    badge,
    defined,
    div,
    folded_tab,
    key_values,
    note,
    tag,
    warnings,
)
from workbench.views.profile_listings import sass_listing, source_listing
from workbench.views.tables import REPORT_ROWS
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.profile_comparison import ProfileComparisonView


def origin_badge(profile: Profile) -> Html:
    if profile.measured:
        return badge(f"measured on {profile.device_name}", hint=profile.method.capitalize())
    return badge("a model, not a measurement")


class ProfileView(Part):
    """With `apply`, each experiment has a button that gives its settings to the launch."""

    def __init__(self, profile: Profile, apply: Callable[[Experiment], None] | None = None) -> None:
        super().__init__()
        self._whole, self._apply = profile, apply
        self._kernels = TableView(profiles.kernel_table(profile), 8, "a name, or bound=memory", 1)
        # A file has its own copy of the chosen kernel among the others.
        same = (n for n, each in enumerate(profile.kernels) if each.metrics == profile.metrics)
        self._kernels.picked = self._first = [next(same, 0)] if profile.kernels else []
        compared = profiles.since_previous(profile)
        self._changes = ProfileComparisonView(compared) if compared else None
        self._tab, self._picks = "Causes", 0
        self._show(profile)

    def _show(self, profile: Profile) -> None:
        self._profile, self._line = (
            profile,
            next((c.lines[0] for c in profile.causes if c.lines), None),
        )
        self._metrics = TableView(profiles.metric_table(profile), 12, "part of a name")

    def _follow_the_table(self) -> Profile:
        picked = self._kernels.picked
        wanted = self._whole if picked == self._first else self._whole.kernels[picked[0]]
        if wanted is not self._profile:
            self._show(wanted)
        return wanted

    @property
    def result(self) -> Profile:
        return self._whole

    @property
    def verdict(self) -> Verdict:
        profile = self._follow_the_table()
        name = "" if profile is self._whole else f"{profile.kernel_name}. "
        return Verdict(name + profile.verdict)

    def on_tab(self, name: str) -> None:
        self._tab = name

    def on_pick(self, line: str, second: str = "") -> None:
        self._tab, self._line, self._picks = "Source", int(line), self._picks + 1

    def on_apply(self, number: str) -> None:
        if self._apply and (experiment := self._profile.causes[int(number)].experiment):
            self._apply(experiment)

    def _tabs(self) -> dict[str, Callable[[Page], Fragments]]:
        profile = self._profile
        tabs: dict[str, Callable[[Page], Fragments]] = {"Causes": self._causes}
        mix = [charts.instruction_mix] if profile.instructions else []
        if profile.lines:
            tabs["Source"] = self._source
        if profile.measured:
            tabs["Stalls"] = partial(self._plots, [charts.stalls, *mix])
            tabs["Memory"] = partial(self._plots, [charts.traffic])
            tabs["Roofline"] = partial(self._plots, [charts.roofline])
            tabs["Metrics"] = self._metric_table
        elif mix:
            tabs["Instructions"] = partial(self._plots, mix)
        if self._changes and profile is self._whole:
            tabs["Changes"] = self._changes_tab
        return tabs

    def render(self, page: Page) -> Fragments:
        profile, tabs = self._follow_the_table(), self._tabs()
        chosen = self._tab if self._tab in tabs else "Causes"
        if self._whole.kernels:
            yield page.embed(self._kernels)
        if changed := profiles.change_sentence(profile):
            yield div("wb-lead", changed)
        yield key_values(profiles.key_figures(profile))
        if not profile.measured:
            yield note(f"{profile.why_not_measured} {profiles.MODEL_NOTE}")
        yield warnings(profile.warnings)
        yield page.bar(page.tabs("tab", {name: name for name in tabs}, chosen, "wb-steps"))
        if page.live:
            yield div("wb-scope", *tabs[chosen](page))
            return
        for name, draw in tabs.items():
            yield folded_tab(name, *draw(page), is_open=name == "Causes")

    def _causes(self, page: Page) -> Fragments:
        profile = self._profile
        for number, cause in enumerate(profile.causes):
            yield div("wb-cause", *self._cause(page, number, cause))
        if profile.measured:
            yield page.plot_or_reason("limits", lambda: [charts.limits(profile)])
        elif not profile.causes:
            yield note("Counters may still find one: they see how long each thing takes.")

    def _cause(self, page: Page, number: int, cause: Cause) -> Fragments:
        gain = profiles.gain_text(cause)
        tone = "green" if cause.experiment else "blue"
        yield div("", tag("b", "", defined(cause.title)), " ", badge(gain, tone) if gain else "")
        yield div("", defined(cause.evidence))
        if cause.lines:
            yield source_listing(self._profile, None, page.target("pick"), only=cause.lines[:2])
        yield div("wb-prose", defined(cause.advice))
        if cause.experiment:
            button = page.button("Apply", "apply", number) if self._apply else ""
            yield div("wb-paste", tag("span", "", profiles.experiment_text(cause)), button)

    def _source(self, page: Page) -> Fragments:
        profile, events, reveal = self._profile, page.target("pick"), self._picks
        sides = (
            [source_listing(profile, self._line, events, reveal=reveal)] if profile.source else []
        )
        sides += [sass_listing(profile, self._line, events, reveal)] if profile.instructions else []
        yield div("wb-side-by-side", *(div("", each) for each in sides))
        shares = "A share is of the stall samples. A wait shows where its result is first used. "
        picking = (
            "Pick a line or an instruction to find the other." if events and len(sides) > 1 else ""
        )
        yield note((shares if profile.samples else "") + picking)

    def _plots(self, makers: Sequence[Callable[[Profile], Chart]], page: Page) -> Fragments:
        def plot(make: Callable[[Profile], Chart]) -> Html:
            return page.plot_or_reason(make.__name__, lambda: [make(self._profile)])

        yield from map(plot, makers)

    def _metric_table(self, page: Page) -> Fragments:
        every = TableView(self._metrics.table, REPORT_ROWS, report=True)
        yield page.embed(self._metrics if page.live else every)
        yield note("Names and units are those of Nsight Compute. Times are in nanoseconds.")

    def _changes_tab(self, page: Page) -> Fragments:
        assert self._changes
        yield page.embed(self._changes)
