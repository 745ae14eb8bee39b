"""A cache of the panels that were opened last, so that they keep their history and their tasks."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable

from workbench.widgets.core.part import Part

_MAX_PANELS = 16

PanelFactory = Callable[[object], Part]


class PanelCache:
    """Panels by the identity of their subjects, which it keeps alive."""

    def __init__(self, panel_of: PanelFactory) -> None:
        self._panel_of = panel_of
        self._panels: OrderedDict[int, tuple[object, Part]] = OrderedDict()

    def get(self, subject: object) -> Part:
        if id(subject) not in self._panels:
            self._panels[id(subject)] = subject, self._panel_of(subject)
            if len(self._panels) > _MAX_PANELS:
                self._panels.popitem(last=False)
        self._panels.move_to_end(id(subject))
        return self._panels[id(subject)][1]

    def keep_only(self, subjects: Iterable[object]) -> None:
        for key in self._panels.keys() - set(map(id, subjects)):
            del self._panels[key]
