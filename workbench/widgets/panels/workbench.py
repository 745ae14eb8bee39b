"""The whole workbench: everything alive in this process, beside the panel of what is chosen."""

from __future__ import annotations

import weakref
from collections import Counter, defaultdict

from workbench.devices.selection import get_device
from workbench.runtime.kernel import Kernel
from workbench.runtime.registry import Registry, registry
from workbench.support.text import count, shortened
from workbench.views.live_entries import LiveEntries, LiveEntry
from workbench.views.markup import (
    Html,
    badge,
    div,
    note,
    tag,
)
from workbench.widgets.core.page import Page, title
from workbench.widgets.core.panel_cache import PanelCache, PanelFactory
from workbench.widgets.core.part import Fragments, Part

# How many of a group's entries are shown, and how many once it is expanded.
_MAX_SHOWN, _MAX_EXPANDED = 12, 200


class Workbench(Part):
    """Choosing a kernel narrows the lists to its uses. Choosing a use marks its kernels."""

    def __init__(self, panel_of: PanelFactory, live_entries: LiveEntries) -> None:
        super().__init__()
        self._panels, self._live_entries = PanelCache(panel_of), live_entries
        self._chosen: object = registry
        self._narrowed: str | None = None
        self._known_as: tuple[str, str] | None = None
        self._listed: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()

    def on_choose(self, key: str) -> None:
        self._chosen, self._known_as = self._listed.get(key, registry), None
        if isinstance(self._chosen, Kernel | Registry):
            self._narrowed = getattr(self._chosen, "name", None)

    def render(self, page: Page) -> Fragments:
        if isinstance(self._chosen, Kernel):
            self._chosen = registry.get(self._chosen.name, registry)
        deleted = self._panels.drop_deleted()
        entries = self._live_entries()
        chosen = None if id(self._chosen) in deleted else self._chosen
        self._chosen = self._follow_variable(chosen, entries)
        main = page.embed(self._panels.get(self._chosen))
        yield title("Kernel Workbench", "", badge(f"running on {get_device().description}"))
        if page.live:
            lists = tag("nav", "", *self._lists(page, entries), aria_label="Workbench")
            yield div("wb-workbench", lists, div("wb-main", main))
        else:
            yield main

    def _follow_variable(self, chosen: object, entries: list[LiveEntry]) -> object:
        """Once a cell has replaced what was chosen, return what took its name."""
        if isinstance(chosen, Kernel | Registry):
            return chosen
        named = [each for each in entries if (each.kind, each.name) == self._known_as]
        same = [each for each in named or entries if each.subject is chosen] or named[-1:]
        self._known_as = (same[0].kind, same[0].name) if same else None
        return same[0].subject if same else registry

    def _lists(self, page: Page, entries: list[LiveEntry]) -> Fragments:
        narrowed = self._narrowed
        uses = Counter(name for each in entries for name in each.kernels)
        marked = {narrowed}.union(
            *(each.kernels for each in entries if each.subject is self._chosen)
        )
        groups: defaultdict[str, list[tuple[object, str, str, bool]]] = defaultdict(list)
        for name, kernel in registry.items():
            groups["Kernels"].append((kernel, name, count(uses[name], "use"), name in marked))
        for each in entries:
            if narrowed is None or narrowed in each.kernels:
                groups[each.group].append((each.subject, each.name, each.summary, False))
        remark = note(f"Showing the uses of {shortened(narrowed, 40)}.") if narrowed else ""
        yield div("wb-group", self._entry(page, registry, "Everything", "", False), remark)
        for group, listed in groups.items():
            # A group starts collapsed, so here `folded` holds those that were expanded.
            expanded, more = group in self.folded, min(len(listed), _MAX_EXPANDED) - _MAX_SHOWN
            button = page.button("Fewer" if expanded else f"{more:,} earlier", "fold", group)
            shown = listed[-(_MAX_EXPANDED if expanded else _MAX_SHOWN) :]
            heading = tag("span", "wb-kind", group), button if more > 0 else ""
            yield div("wb-group", *heading, *(self._entry(page, *each) for each in shown))

    def _entry(self, page: Page, subject: object, name: str, summary: str, marked: bool) -> Html:
        key = str(id(subject))
        self._listed[key] = subject
        css = "wb-entry wb-related" if marked else "wb-entry"
        current, target = "true" if subject is self._chosen else None, page.target("choose", key)
        words = tag("b", "", shortened(name, 60)), tag("span", "", summary) if summary else ""
        return tag("button", css, *words, type="button", aria_current=current, **target)
