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
from workbench.support.text import count
from workbench.views.charts.occupancy import LIMITER_TONES, LIMITERS, curves
from workbench.views.markup import Html, div, facts, join, key, note, tag
from workbench.views.resources import occupancy_on
from workbench.views.summaries import occupancy_facts
from workbench.widgets.core import entries
from workbench.widgets.core.part import Page, Part

_SUPPOSABLE = {
    "threads": ("threads", 1, 1024),
    "registers": ("registers", 1, 255),
    "shared_mem": ("shared bytes", 0, 1 << 20),
}


class OccupancyView(Part):
    """What is supposed here changes the curves, and never the launch."""

    def __init__(self, subject: Launch | Occupancy, origin: str = "") -> None:
        super().__init__()
        self._subject, self._origin, self._supposed = subject, origin, dict[str, int]()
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
        share, limiter = (text for _, text in occupancy_facts(now)[:2])
        return f"{share} on {now.arch}, limited by {limiter}"

    def on_arch(self, arch: str) -> None:
        multiprocessor(arch)
        self._arch = arch

    def on_suppose(self, name: str, text: str) -> None:
        label, least, most = _SUPPOSABLE[name]
        if text.strip():
            self._supposed[name] = entries.count(label, text, least, most)
        else:
            self._supposed.pop(name, None)

    def render(self, page: Page) -> Html:
        actual, origin = self._actual()
        values = {name: getattr(actual, name) for name in _SUPPOSABLE}
        now = occupancy(actual.arch, **values | self._supposed)
        boxes = [
            page.field(
                label,
                "suppose",
                str(self._supposed.get(name, "")),
                7,
                str("unknown" if values[name] is None else values[name]),
                name,
            )
            for name, (label, _, _) in _SUPPOSABLE.items()
        ]
        choice = page.choice("architecture", "arch", list(ARCHITECTURES), now.arch.rstrip("af"))
        room = blocks_allowed(multiprocessor(now.arch), now.threads, now.registers, now.shared_mem)
        keys = (
            key(
                f"{LIMITERS[n]}: {count(room[n], 'block') if n in room else 'no limit known'}", tone
            )
            for n, tone in LIMITER_TONES.items()
        )
        supposing = "These are supposed values. The launch is as it was." * bool(self._supposed)
        return join(
            [
                page.bar(choice, tag("span", "wb-dim", "Suppose:"), *boxes),
                facts(occupancy_facts(now)),
                page.plot("occupancy", curves(now), css="wb-small"),
                div("wb-chart-title", "An SM has room by", *keys),
                note(
                    " ".join(
                        filter(
                            None, ["Worked out from the architecture's limits.", origin, supposing]
                        )
                    )
                ),
            ]
        )
