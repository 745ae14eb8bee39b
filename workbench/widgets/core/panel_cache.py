"""A cache of the panels that were opened last, so that they keep their history and their tasks."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from workbench.views.live_entries import variable_names
from workbench.widgets.core.part import Part

_MAX_PANELS = 16

PanelFactory = Callable[[object], Part]


class _Cached(NamedTuple):
    subject: object
    panel: Part
    had_variable: bool


class PanelCache:
    """Panels by the identity of their subjects, which it keeps alive."""

    def __init__(self, panel_of: PanelFactory) -> None:
        self._panel_of = panel_of
        self._panels: OrderedDict[int, _Cached] = OrderedDict()

    def get(self, subject: object) -> Part:
        if (key := id(subject)) not in self._panels:
            self._panels[key] = _Cached(subject, self._panel_of(subject), key in variable_names())
            if len(self._panels) > _MAX_PANELS:
                self._panels.popitem(last=False)
        self._panels.move_to_end(key)
        return self._panels[key].panel

    def drop_deleted(self) -> set[int]:
        """Let go of each subject whose variable is deleted or reassigned, and return their ids."""
        names = variable_names()
        keys = {key for key, each in self._panels.items() if each.had_variable} - names.keys()
        for key in keys:
            del self._panels[key]
        return keys
