"""The stages that a compiler takes a kernel through, for this GPU or any architecture."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.errors import WorkbenchError
from workbench.model.launch.occupancy import ARCHITECTURES, multiprocessor
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.views.listings import highlighted
from workbench.views.markup import Html, join, note
from workbench.views.resources import NOT_COMPILED
from workbench.widgets.core.part import Page, Part

_LEXERS = {"cu": "cuda", "ttir": "llvm", "ttgir": "llvm", "llir": "llvm", "ptx": "ptx"}
_TITLES = {"source": "Source", "cu": "CUDA C++", "llir": "LLVM IR"}

# The text of each stage by its name, or why there is none.
Stages = Mapping[str, str] | str


class Staged(Part):
    """Has a tab for a kernel's source and for each stage, and a choice of architecture."""

    _tab = "source"
    _arch: str | None = None

    def on_tab(self, name: str) -> None:
        self._tab = name

    def on_arch(self, arch: str) -> None:
        multiprocessor(arch)
        self._arch = arch

    def _tabs(self, page: Page, stages: Stages, **more: str) -> Html:
        names = ("source", *(() if isinstance(stages, str) else stages), "ptx")
        tabs = {name: _TITLES.get(name, name.upper()) for name in names}
        return page.tabs("tab", tabs | more, self._tab)

    def _listing(self, page: Page, kernel: Kernel, stages: Stages, arch: str) -> Html:
        if self._tab == "source":
            return highlighted(kernel.source, kernel.definition.lexer)
        choice = page.bar(page.choice("architecture", "arch", list(ARCHITECTURES), arch))
        if isinstance(stages, str) or self._tab not in stages:
            why_not = stages if isinstance(stages, str) else "This code has no PTX."
            return join([choice, note(why_not)])
        return join([choice, highlighted(stages[self._tab], _LEXERS[self._tab])])


class CodeView(Staged):
    """A launch's source, and what it is compiled to for its own arguments and config."""

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch

    @property
    def summary(self) -> str:
        return f"{self._launch.kernel.language}, and what it compiles to"

    def render(self, page: Page) -> Html:
        launch, arch = self._launch, self._arch or self._launch.device.arch
        stages: Stages = NOT_COMPILED
        if not launch.state.build.pending:
            try:
                stages = launch.state.definition.stages(
                    launch.device, arch, launch.state.settled, launch.adjoint
                )
            except WorkbenchError as reason:
                stages = str(reason)
        return join([self._tabs(page, stages), self._listing(page, launch.kernel, stages, arch)])
