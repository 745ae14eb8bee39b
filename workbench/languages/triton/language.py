"""Registers Triton, without importing it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from workbench.languages.definition import Definition
from workbench.languages.foreign_launches import Listener
from workbench.languages.language import LibraryLanguage, register


@register
class Triton(LibraryLanguage):
    library, sources = "triton", "a Triton kernel"

    def adopt(self, source: Any, name: str | None) -> Definition:
        from workbench.languages.triton.definition import adopt

        return adopt(source, name)

    def wrap_launches(self, listener: Listener) -> AbstractContextManager[object]:
        from workbench.languages.triton.calls import watched

        return watched(listener)
