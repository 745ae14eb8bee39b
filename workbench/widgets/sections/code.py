"""A kernel's source and each stage of compiling it, for this GPU or any architecture."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.errors import WorkbenchError
from workbench.languages.stages import SASS
from workbench.model.launch.occupancy import ARCHITECTURES, multiprocessor
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.occupancy import NOT_COMPILED
from workbench.views.markup import Html, code, div, note
from workbench.views.source_code import highlighted
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part

_LEXERS = {
    "cu": "cuda",
    "ttir": "llvm",
    "ttgir": "llvm",
    "llir": "llvm",
    "ptx": "ptx",
    "sass": "text",
}
_TITLES = {"source": "Source", "cu": "CUDA C++", "llir": "LLVM IR"}

# The text of each stage by its name, or why there is none.
Stages = Mapping[str, str] | str


class CodeTabs(Part):
    """A part with a tab for a kernel's source and for each stage, and a choice of architecture."""

    _tab = "source"
    _arch: str | None = None

    def on_tab(self, name: str) -> None:
        self._tab = name

    def on_arch(self, arch: str) -> None:
        multiprocessor(arch)
        self._arch = arch

    def _tabs(self, page: Page, stages: Stages, **more: str) -> Html:
        names = ("source", *(() if isinstance(stages, str) else stages), "ptx", SASS)
        tabs = {name: _TITLES.get(name, name.upper()) for name in names}
        return page.bar(page.tabs("tab", tabs | more, self._tab, "wb-steps"))

    def _listing(self, page: Page, kernel: Kernel, stages: Stages, arch: str) -> Fragments:
        if self._tab == "source" and not kernel.source:
            yield note("There is only machine code, under SASS. The kernel's whole name is:")
            yield div("", code(kernel.definition.declaration))
            return
        if self._tab == "source":
            yield highlighted(kernel.source, kernel.definition.lexer)
            return
        yield page.bar(page.choice("architecture", "arch", list(ARCHITECTURES), arch))
        if isinstance(stages, str):
            yield note(stages)
        elif self._tab in stages:
            try:
                yield highlighted(stages[self._tab], _LEXERS[self._tab])
            except WorkbenchError as reason:
                yield note(str(reason))
        else:
            yield note("This code has no PTX.")


class CodeView(CodeTabs):
    """A launch's source, and what it is compiled to for its own arguments and config."""

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch

    def render(self, page: Page) -> Fragments:
        launch, fixed = self._launch, self._launch.state.definition.runs_on
        arch, is_pending = self._arch or fixed or launch.device.arch, launch.state.build.pending
        try:
            stages: Stages = NOT_COMPILED if is_pending and not fixed else launch.ir(arch)
        except WorkbenchError as reason:
            stages = str(reason)
        yield self._tabs(page, stages)
        yield from self._listing(page, launch.kernel, stages, arch)
