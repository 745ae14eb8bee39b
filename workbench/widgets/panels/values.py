"""The panels of plain values: a timing, and a packet, bounds or occupancy by itself."""

from __future__ import annotations

from workbench.model.results.diagnostics import DiagnosticKind, without
from workbench.model.results.timing import Timing, rates
from workbench.support.text import count, duration
from workbench.views.charts.timing import samples
from workbench.views.markup import Html, facts, join, note, timed_on, warning
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.panels.bounds import BoundsView
from workbench.widgets.panels.comparison import PortabilityView
from workbench.widgets.panels.occupancy import OccupancyView
from workbench.widgets.panels.packet import PacketView


class Titled(Part):
    def __init__(
        self, kind: str, view: PacketView | BoundsView | OccupancyView | PortabilityView
    ) -> None:
        super().__init__()
        self._kind, self._view = kind, view

    def render(self, page: Page) -> Html:
        return join([title(self._kind, self._view.summary), page.embed(self._view)])


class TimingView(Part):
    def __init__(self, timing: Timing) -> None:
        super().__init__()
        self._timing = timing

    def render(self, page: Page) -> Html:
        timing = self._timing
        low, high = map(duration, timing.interval)
        shown = [
            (
                f"median {'emulation' if timing.emulated else 'device'} time",
                duration(timing.median),
            ),
            ("95% interval", f"{low} to {high}"),
            *[("host time", duration(timing.host))] * (not timing.emulated),
            *[
                (share or "emulation rate" * timing.emulated or "rate", value)
                for value, share in rates(timing)
            ],
        ]
        where = timed_on("", emulated=True) if timing.emulated else ""
        return join(
            [
                title(
                    "Timing", duration(timing.median), count(len(timing.samples), "sample"), where
                ),
                facts(shown),
                *map(warning, without(DiagnosticKind.EMULATED, timing.warnings)),
                page.plot("samples", [samples(timing)]),
                note(f"Method: {timing.method}."),
            ]
        )
