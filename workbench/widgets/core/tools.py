"""Tools, such as Replay and Tune, and the row of buttons that runs them.

A result is tied to the state that it came from. It says what has changed since, and nothing runs
on another state than the one that the page shows.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple

from workbench.errors import ArgumentValueError
from workbench.views.markup import Html, div, error, join, tag
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Refusal, Verdict
from workbench.widgets.core.tasks import Task, TaskPart, require_no_task


class Progress(NamedTuple):
    """With no `total`, it is not known how far the work has come."""

    words: str
    done: int = 0
    total: int | None = None


class Tool(TaskPart):
    """A button called `label`, whose result goes in the tab called `tab`.

    `noun` names one run of it, and `hint` says what it does.
    """

    label: ClassVar[str]
    noun: ClassVar[str]
    tab: ClassVar[str]
    hint: ClassVar[str]

    @abstractmethod
    def job(self) -> Callable[[], object]:
        """Drop the last result, and return the work. Edits made meanwhile are for the next run."""

    @property
    @abstractmethod
    def outcome(self) -> Verdict | None:
        """The verdict on its last run, if it has one."""

    @abstractmethod
    def changes(self) -> str:
        """Describe what has changed since its last run, if anything has."""

    @abstractmethod
    def details(self, page: Page) -> Fragments:
        """Draw the result of its last run."""

    @property
    def options(self) -> Part | None:
        """The controls that say how it runs. A tool that has some always has its tab."""
        return None

    @property
    def unavailable(self) -> str:
        """Why its button is off, if it is."""
        return ""

    @property
    def has_tab(self) -> bool:
        return bool(self.options or self.task or self.outcome)

    def progress(self) -> Progress:
        return Progress("Running")

    @property
    def is_outdated(self) -> bool:
        return bool(not self.running and (self.outcome or self.problem) and self.changes())

    @property
    def verdict(self) -> Verdict | None:
        if self.is_outdated:
            return Verdict(f"Out of date ({self.changes()}). Press {self.label} again.", "grey")
        return Verdict(f"{self.label} failed.", "red") if self.problem else self.outcome

    def render(self, page: Page) -> Fragments:
        yield div("wb-outdated" if self.is_outdated else "", page.messages(), *self.details(page))


class ToolHost(Part):
    """A part with a button for each of its tools."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_state: object = None
        # The label of the tool that a refused value has kept from running.
        self._blocked = ""

    @abstractmethod
    def tools(self) -> Sequence[Tool]: ...

    def editors(self) -> Iterable[Part]:
        """Return the parts whose boxes edit what the tools run."""
        return ()

    def state(self) -> object:
        """Return a value that changes whenever what the tools would run does."""
        return None

    def on_run(self, label: str) -> Task | None:
        tool = next(each for each in self.tools() if each.label == label)
        if tool.running or tool.unavailable:
            return None
        if self._first_refusal(tool):
            self._blocked = tool.label
            return None
        if self.state() != self._shown_state:
            raise ArgumentValueError(
                "Nothing ran, since other code had changed what this panel showed. It is up to "
                f"date now: press {label} again to run this."
            )
        require_no_task()
        tool.task = Task(tool.noun, tool.job(), tool)
        return tool.task

    def _first_refusal(self, tool: Tool) -> Refusal | None:
        parts = filter(None, (*self.editors(), tool.options))
        return next((each for part in parts for each in part.refused.values()), None)

    def _why_nothing_ran(self) -> Html:
        tool = next((each for each in self.tools() if each.label == self._blocked), None)
        if refusal := tool and self._first_refusal(tool):
            name, text, _ = refusal
            return error(
                f"Nothing ran, since {text!r} was refused for {name}. Fix it, or discard it."
            )
        self._blocked = ""
        return Html()

    def on_stop(self) -> None:
        for tool in self.tools():
            tool.on_stop()

    def _buttons(self, page: Page, *more: object) -> Html:
        """Return the row of buttons, and the progress of the tool that is running."""
        if not page.live:
            return Html()
        tools, self._shown_state = self.tools(), self.state()
        running = next((each for each in tools if each.running), None)
        buttons = [
            page.button(
                tool.label,
                "run",
                tool.label,
                "wb-run" if place else "wb-run wb-primary wb-play",
                off=bool(running or tool.unavailable),
                hint=tool.unavailable or tool.hint,
            )
            for place, tool in enumerate(tools)
        ]
        if running:
            return page.bar(*buttons, page.button("Stop", "stop"), _progress(running))
        reason = tag("span", "wb-dim wb-why", tools[0].unavailable) if tools else ""
        return join([page.bar(*buttons, *(more or [reason])), self._why_nothing_ran()])


def _progress(tool: Tool) -> Html:
    assert tool.task
    words, done, total = tool.progress()
    value = None if total is None else done
    meter = tag("progress", "", max=total or 1, value=value, aria_label=f"{tool.label} progress")
    status = tag("span", "", f"{words}. {rough_duration(tool.task.seconds)} so far.")
    return div("wb-progress", meter, status)


def rough_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
