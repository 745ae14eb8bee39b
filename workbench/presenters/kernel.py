"""Presents a `Kernel`, and the `Registry` of kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.presenters.presenter import Presenter, live_entries, panel_of, register
from workbench.runtime.kernel import Kernel
from workbench.runtime.registry import Registry

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Kernel)
class KernelPresenter(Presenter[Kernel]):
    kind, is_result = "kernel", False

    def panel(self) -> Part:
        from workbench.widgets.panels.kernel import KernelView

        return KernelView(self.subject, panel_of, live_entries)


@register(Registry)
class RegistryPresenter(Presenter[Registry]):
    kind, is_result = "registry", False

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = []
        for kernel in self.subject.values():
            known = kernel.definition.known_signature
            signature = None if known is None else str(known)
            rows.append(
                [kernel.name, signature, kernel.grid_stride, kernel.adjoint, kernel.language]
            )
        columns = ["name", "signature", "grid_stride", "adjoint", "language"]
        return pd.DataFrame(rows, columns=columns)

    def panel(self) -> Part:
        from workbench.widgets.panels.kernel import RegistryView

        return RegistryView(self.subject, panel_of, live_entries)
