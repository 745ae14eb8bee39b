"""Triton as a language of `wb.kernel`. This does not import Triton."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from workbench.interop.versions import require_tested
from workbench.languages.definition import Definition
from workbench.languages.foreign_launches import Listener
from workbench.languages.language import KernelOptions, LibraryLanguage


class Triton(LibraryLanguage):
    library, sources = "triton", "a Triton kernel"

    def define(self, source: Any, options: KernelOptions) -> Definition:
        options.require_only_name("Triton")
        require_tested(self.library)
        from workbench.languages.triton.definition import adopt

        return adopt(source, options.name)

    def wrap_launches(self, listener: Listener) -> AbstractContextManager[object]:
        from workbench.languages.triton.calls import watched

        return watched(listener)
