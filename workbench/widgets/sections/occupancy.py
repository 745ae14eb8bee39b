"""Occupancy and waves, for this GPU or any architecture, and for what-if values."""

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
from workbench.views.launch.resources import multiprocessors_of, shown_occupancy, waves_of
from workbench.views.markup import (
    div,
    key,
    key_values,
    note,
    tag,
)
from workbench.views.summaries import occupancy_sentence, occupancy_summary
from workbench.widgets.core import entries
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict

_MAX_SMS = 1024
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
        self._multiprocessors: int | None = None

    def _actual(self) -> tuple[Occupancy, str]:
        given = self._subject
        if isinstance(given, Launch):
            return shown_occupancy(given, self._arch)
        arch = self._arch or given.arch
        return occupancy(arch, given.threads, given.registers, given.shared_mem), self._origin

    def _supposed(self) -> Occupancy:
        actual = self._actual()[0]
        values = {name: getattr(actual, name) for name in _WHAT_IF_FIELDS}
        return occupancy(actual.arch, **values | self._what_if)

    @property
    def verdict(self) -> Verdict:
        sentence = occupancy_sentence(self._supposed())
        return Verdict(f"With these what-if values: {sentence}" if self._what_if else sentence)

    def on_multiprocessors(self, text: str) -> None:
        self._multiprocessors = entries.count("SMs", text, 1, _MAX_SMS) if text.strip() else None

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
        (actual, origin), now, launch = self._actual(), self._supposed(), self._subject
        boxes = []
        for name, (label, _, most) in _WHAT_IF_FIELDS.items():
            value, typed = getattr(actual, name), str(self._what_if.get(name, ""))
            hint = "unknown" if value is None else str(value)
            boxes.append(
                page.field(label, "what_if", typed, len(max(hint, str(most), key=len)), hint, name)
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
        if isinstance(launch, Launch):
            sms = self._multiprocessors or multiprocessors_of(launch)
            yield page.plot_or_reason("waves", lambda: [waves_of(launch, sms, now)])
            yield page.bar(page.field("SMs", "multiprocessors", str(sms), 4))
        remarks = f"Calculated from the architecture's limits. {origin}".strip()
        if self._what_if:
            remarks += " These are what-if values. The launch is unchanged."
        yield note(remarks)
