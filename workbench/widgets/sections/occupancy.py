"""Occupancy, for this GPU or any architecture, and for other values than the launch has."""

from __future__ import annotations

from workbench.model.launch.occupancy import (
    ARCHITECTURES,
    Occupancy,
    blocks_allowed,
    multiprocessor,
    occupancy,
)
from workbench.runtime.launch.launch import Launch
from workbench.views.charts.occupancy import LIMITER_TONES, LIMITERS, curves
from workbench.views.launch.resources import occupancy_on
from workbench.views.markup import (
    div,
    key,
    key_values,
    note,
    tag,
)
from workbench.views.summaries import occupancy_summary
from workbench.widgets.core import entries
from workbench.widgets.core.part import Fragments, Page, Part

# The label, the minimum and the maximum of each.
_WHAT_IF_FIELDS = {
    "threads": ("threads", 1, 1024),
    "registers": ("registers", 1, 255),
    "shared_mem": ("shared bytes", 0, 1 << 20),
}


class OccupancyView(Part):
    """An occupancy calculator. Its what-if values change the curves, and never the launch."""

    def __init__(self, subject: Launch | Occupancy, origin: str = "") -> None:
        super().__init__()
        self._subject, self._origin, self._what_if = subject, origin, dict[str, int]()
        self._arch: str | None = None

    def _actual(self) -> tuple[Occupancy, str]:
        given = self._subject
        if isinstance(given, Launch):
            return occupancy_on(given, self._arch)
        arch = self._arch or given.arch
        return occupancy(arch, given.threads, given.registers, given.shared_mem), self._origin

    @property
    def summary(self) -> str:
        now = self._actual()[0]
        share, limiter = (text for _, text in occupancy_summary(now)[:2])
        return f"{share} on {now.arch}, limited by {limiter}"

    def on_arch(self, arch: str) -> None:
        multiprocessor(arch)
        self._arch = arch

    def on_what_if(self, name: str, text: str) -> None:
        label, least, most = _WHAT_IF_FIELDS[name]
        if text.strip():
            self._what_if[name] = entries.count(label, text, least, most)
        else:
            self._what_if.pop(name, None)

    def render(self, page: Page) -> Fragments:
        actual, origin = self._actual()
        values = {name: getattr(actual, name) for name in _WHAT_IF_FIELDS}
        now = occupancy(actual.arch, **values | self._what_if)
        boxes = []
        for name, (label, _, _) in _WHAT_IF_FIELDS.items():
            hint = "unknown" if values[name] is None else str(values[name])
            boxes.append(
                page.field(label, "what_if", str(self._what_if.get(name, "")), 7, hint, name)
            )
        choice = page.choice("architecture", "arch", list(ARCHITECTURES), now.arch.rstrip("af"))
        yield page.bar(choice, tag("span", "wb-dim", "What if:"), *boxes)
        yield key_values(occupancy_summary(now))
        yield page.plot("occupancy", curves(now), css="wb-small")
        blocks = blocks_allowed(
            multiprocessor(now.arch), now.threads, now.registers, now.shared_mem
        )
        keys = (
            key(f"{LIMITERS[name]}: {blocks.get(name, 'no known limit')}", tone)
            for name, tone in LIMITER_TONES.items()
        )
        yield div("wb-chart-title", "Blocks per SM allowed by", *keys)
        remarks = f"Calculated from the architecture's limits. {origin}".strip()
        if self._what_if:
            remarks += " These are what-if values. The launch is unchanged."
        yield note(remarks)
