"""The panels that were opened last, kept with their history, their work and their objects."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from workbench.widgets.core.part import Part

_MOST_KEPT = 16

Opener = Callable[[Any], Part]


class Kept:
    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._views: OrderedDict[int, tuple[object, Part]] = OrderedDict()

    def view_of(self, subject: object) -> Part:
        if id(subject) not in self._views:
            self._views[id(subject)] = subject, self._opener(subject)
            if len(self._views) > _MOST_KEPT:
                self._views.popitem(last=False)
        self._views.move_to_end(id(subject))
        return self._views[id(subject)][1]
