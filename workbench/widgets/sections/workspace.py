"""The layout of anything that can be run: buttons, arguments and shape, and one tab of detail."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from workbench.runtime.graph.nodes import Node
from workbench.runtime.launch.launch import Launch
from workbench.views.markup import Html, div, folded_tab, tag
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part
from workbench.widgets.core.tasks import Task
from workbench.widgets.core.tools import Tool, ToolHost
from workbench.widgets.sections.redefinition import Redefinition
from workbench.widgets.sections.step import StepParts, parts_of
from workbench.widgets.tools.replay import ReplayTool

# It is long, and costs a compile.
_LIVE_ONLY = ("Code",)


class Workspace(ToolHost):
    """Shows the step that was last given to `open`.

    A subclass may put `first_tabs` before the step's own, and `last_tools` after its tools.
    """

    def __init__(self, replay: ReplayTool) -> None:
        super().__init__()
        self.replay, self._notice = replay, Redefinition()
        self._first_tabs: dict[str, Part] = {}
        self._last_tools: list[Tool] = []
        self._step: Launch | Node | None = None
        self._parts, self._tab = StepParts(), ""
        self._opened: dict[Hashable, tuple[Launch | Node | None, StepParts]] = {}

    def open(self, key: Hashable, make: Callable[[], Launch | Node | None]) -> Launch | Node | None:
        """Show a step. One that was open under this key before has kept its edits and results."""
        if key not in self._opened:
            step = make()
            self._opened[key] = step, parts_of(step, self._profiler(key)) if step else StepParts()
        self._step, self._parts = self._opened[key]
        return self._step

    def _profiler(self, key: Hashable) -> Tool | None:
        """Return the tool that profiles the step under this key, if it is not the usual one."""
        return None

    def launches(self) -> Sequence[Launch]:
        """Return those that its tools run."""
        return [self._step] if isinstance(self._step, Launch) else []

    def tools(self) -> Sequence[Tool]:
        return [self.replay, *self._parts.tools, *self._last_tools]

    def editors(self) -> Iterable[Part]:
        return self._parts.editors.values()

    def state(self) -> object:
        return [launch.state for launch in self.launches()], self._notice.state()

    def _tabs(self) -> dict[str, Part]:
        tools = {tool.tab: tool for tool in self.tools() if tool.has_tab}
        return self._first_tabs | self._parts.tabs | tools

    def _chosen(self) -> str:
        return self._tab if self._tab in (tabs := self._tabs()) else next(iter(tabs))

    @property
    def result(self) -> object:
        return self._tabs()[self._chosen()].result

    def on_tab(self, name: str) -> None:
        self._tab = name

    def on_run(self, label: str) -> Task | None:
        tool = next(each for each in self.tools() if each.label == label)
        if tool.options:
            # Whatever stops it may be one of these.
            self._tab = tool.tab
        if task := super().on_run(label):
            self._tab = tool.tab
        return task

    def _step_heading(self) -> Html:
        """Return what names the step, where there are several."""
        return Html()

    def render(self, page: Page) -> Fragments:
        self._notice.watch(self.launches())
        yield page.embed(self._notice)
        yield self._buttons(page)
        editors = [self._step_heading()]
        for heading, part in self._parts.editors.items():
            editors += tag("span", "wb-kind", heading), div("wb-editor", page.embed(part))
        side = div("wb-side", *editors) if self._parts.editors else ""
        yield div("wb-workspace wb-scope", side, div("wb-tabbed", *self._tab_contents(page)))

    def _tab_contents(self, page: Page) -> Fragments:
        tabs, chosen = self._tabs(), self._chosen()
        yield page.tabs("tab", {name: name for name in tabs}, chosen)
        shown = tabs[chosen]
        if page.live and isinstance(shown, Tool) and shown.options:
            yield page.embed(shown.options)
        yield page.verdict(shown)
        body = page.embed(shown)
        # A class of its own makes it a new element, which starts at its top.
        yield div(f"wb-tab-{chosen.lower()} wb-tab-body", body, role="tabpanel", aria_label=chosen)
        # With no script, the other tabs fold.
        for name, part in () if page.live else tabs.items():
            is_empty = isinstance(part, Tool) and not (part.outcome or part.task)
            if name not in (chosen, *_LIVE_ONLY) and not is_empty:
                yield folded_tab(name, page.verdict(part), page.embed(part))
