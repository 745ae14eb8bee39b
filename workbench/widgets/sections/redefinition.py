"""The notice that a launch's kernel has newer code, with a button that switches to it."""

from __future__ import annotations

from collections.abc import Iterable

from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.call_arguments import with_kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.registry import registry
from workbench.support.text import listed
from workbench.views.markup import div, tag
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.sections.edit_checks import require_editable


class Redefinition(Part):
    def __init__(self) -> None:
        super().__init__()
        self._by_kernel: dict[Kernel, list[Launch]] = {}

    def watch(self, launches: Iterable[Launch]) -> None:
        self._by_kernel = {}
        for launch in launches:
            self._by_kernel.setdefault(launch.kernel, []).append(launch)

    def state(self) -> tuple[list[str], list[str]]:
        """Return the kernels that were redefined, and those whose newest code did not compile."""
        failed = [each.name for each in self._by_kernel if registry.latest_source_failed(each)]
        return [each.name for each in self._by_kernel if registry.successor(each)], failed

    def on_switch(self) -> None:
        """Bind every launch before changing any, since the new code may not take its arguments."""
        changes = [
            (launch, with_kernel(launch.state, newer.definition))
            for kernel, launches in self._by_kernel.items()
            if (newer := registry.successor(kernel))
            for launch in launches
        ]
        for launch, state in changes:
            require_editable(launch)
            launch.state = state

    def render(self, page: Page) -> Fragments:
        redefined, failed = self.state()
        if failed:
            text = f"The newest code of {listed(failed)} did not compile. This has earlier code."
            yield div("wb-callout wb-amber wb-notice", text, role="note")
        elif redefined:
            verb = "was" if len(redefined) == 1 else "were"
            text = f"{listed(redefined)} {verb} redefined. This still has the earlier code."
            if any(not each.definition.variable_set.is_empty for each in self._by_kernel):
                text += " The new code has its own variables, so set any that it needs."
            button = page.button("Use the new code", "switch")
            yield div("wb-callout wb-amber wb-notice", tag("span", "", text), button, role="note")
