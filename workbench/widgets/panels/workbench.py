"""The whole workbench: everything alive in this process, beside the panel of what is chosen."""

from __future__ import annotations

import weakref
from collections import Counter

from workbench.debug.tracing import Trace
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.occupancy import Occupancy
from workbench.model.launch.packet import Packet
from workbench.model.results.comparison import Comparison
from workbench.model.results.findings import Report
from workbench.model.results.portability import Portability
from workbench.model.results.sweep import Sweep
from workbench.model.results.timing import Timing
from workbench.runtime.graph.graph import Graph
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.runtime.registry import Registry, registry
from workbench.support.text import brief, count, shortened
from workbench.tuning.sweep.driver import recipes
from workbench.views.markup import Html, badge, div, join, note, tag
from workbench.widgets.core.panel_cache import Kept
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.panels.bounds import BoundsView
from workbench.widgets.panels.comparison import ComparisonView, PortabilityView
from workbench.widgets.panels.inspection import ReportView, TraceView
from workbench.widgets.panels.kernel import KernelView, RegistryView
from workbench.widgets.panels.launch import LaunchView
from workbench.widgets.panels.live_objects import belongings
from workbench.widgets.panels.occupancy import OccupancyView
from workbench.widgets.panels.packet import PacketView
from workbench.widgets.panels.steps import GraphView, LogView
from workbench.widgets.panels.sweep import SweepView
from workbench.widgets.panels.tuning import recipe_for
from workbench.widgets.panels.values import TimingView, Titled

_GROUPS = {
    "kernel": "Kernels",
    "launch": "Launches",
    "log": "Launch logs",
    "graph": "Graphs",
    "sweep": "Sweeps",
}
_MOST_LISTED, _MOST_OPENED = 12, 200


def view_of(obj: object) -> Part:
    match obj:
        case Launch():
            return LaunchView(obj, SweepView(None, obj, recipe_for(obj, None, {})))
        case Sweep():
            recipe = recipes.get(obj)
            return SweepView(obj, obj.launch, recipe)
        case Graph():
            return GraphView(obj)
        case LaunchLog():
            return LogView(obj)
        case Kernel():
            return KernelView(obj, view_of)
        case Registry():
            return RegistryView(obj, view_of)
        case Comparison():
            return ComparisonView(obj)
        case Portability():
            return Titled("Portability", PortabilityView(obj))
        case Report():
            return ReportView(obj)
        case Trace():
            return TraceView(obj)
        case Timing():
            return TimingView(obj)
        case Packet():
            return Titled("Packet", PacketView(obj))
        case Bounds():
            return Titled("Bounds", BoundsView(obj))
        case Occupancy():
            return Titled("Occupancy", OccupancyView(obj))
    raise ArgumentTypeError(
        f"There is no panel for {brief(obj)}. There is for a kernel, launch, packet, bounds, "
        "occupancy, log, graph, timing, sweep, comparison, check, trace and the registry."
    )


class Workbench(Part):
    """Choosing a kernel narrows the lists to its uses. Choosing a use marks its kernels."""

    def __init__(self) -> None:
        super().__init__()
        self._chosen: object = registry
        self._narrowed: str | None = None
        self._kept = Kept(view_of)
        self._listed: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()

    def on_choose(self, key: str) -> None:
        self._chosen = self._listed.get(key, registry)
        if isinstance(self._chosen, Kernel | Registry):
            self._narrowed = getattr(self._chosen, "name", None)

    def render(self, page: Page) -> Html:
        if isinstance(self._chosen, Kernel):
            self._chosen = registry.get(self._chosen.name, registry)
        main = page.embed(self._kept.view_of(self._chosen))
        heading = title("Kernel Workbench", "", badge(f"running on {get_device().description}"))
        if not page.live:
            return join([heading, main])
        return join(
            [
                heading,
                div(
                    "wb-bench",
                    tag("nav", "", self._lists(page), aria_label="Workbench"),
                    div("wb-main", main),
                ),
            ]
        )

    def _lists(self, page: Page) -> Html:
        everything = belongings()
        related = next(
            (each.kernels for each in everything if each.subject is self._chosen), frozenset()
        )
        groups: dict[str, list[tuple[object, str, str, bool]]] = {kind: [] for kind in _GROUPS}
        uses = Counter(name for each in everything for name in each.kernels)
        for name, kernel in registry.items():
            marked = name in related or name == self._narrowed
            groups["kernel"].append((kernel, name, count(uses[name], "use"), marked))
        for subject, kind, name, summary, kernels in everything:
            if self._narrowed in (None, *kernels):
                groups[kind].append((subject, name, summary, False))
        narrowed = (
            note(f"Showing the uses of {shortened(self._narrowed, 40)}.") if self._narrowed else ""
        )
        lists = [div("wb-group", self._entry(page, registry, "Everything", ""), narrowed)]
        for kind, listed in groups.items():
            opened, more = kind in self.folded, min(len(listed), _MOST_OPENED) - _MOST_LISTED
            button = page.button("Fewer" if opened else f"{more:,} earlier", "fold", kind)
            shown = listed[-(_MOST_OPENED if opened else _MOST_LISTED) :]
            heading = [tag("span", "wb-kind", _GROUPS[kind]), button if more > 0 else ""]
            if listed:
                lists.append(div("wb-group", *heading, *(self._entry(page, *e) for e in shown)))
        return join(lists)

    def _entry(
        self, page: Page, subject: object, name: str, summary: str, marked: bool = False
    ) -> Html:
        key = str(id(subject))
        self._listed[key] = subject
        current = "true" if subject is self._chosen else None
        words = tag("b", "", shortened(name, 60)), tag("span", "", summary) if summary else ""
        return tag(
            "button",
            f"wb-entry{' wb-related' * marked}",
            *words,
            type="button",
            aria_current=current,
            **page.target("choose", key),
        )
