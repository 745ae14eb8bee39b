"""Warp as a language of `wb.kernel`. This does not import Warp."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager
from typing import Any

from workbench.errors import CaptureError
from workbench.interop.versions import require_tested, untested
from workbench.languages.definition import Definition
from workbench.languages.foreign_launches import Listener
from workbench.languages.language import KernelOptions, LibraryLanguage


class Warp(LibraryLanguage):
    library, sources = "warp", "a Warp kernel"

    def define(self, source: Any, options: KernelOptions) -> Definition:
        options.require_only_name("Warp")
        require_tested(self.library)
        from workbench.languages.warp.definition import adopt

        return adopt(source, options.name)

    def wrap_launches(self, listener: Listener) -> AbstractContextManager[object]:
        from workbench.languages.warp.calls import watched

        if listener.capturing_on():
            self.require_capturable()
        return watched(listener)

    def require_capturable(self) -> None:
        """Nothing sees the work of a Warp version that is not known."""
        if "warp" in sys.modules and (reason := untested("warp")):
            raise CaptureError(
                f"A capture would leave out Warp's work, and could not tell. {reason}"
            )
