"""A part of a panel: its state, and the events that all parts take."""

from __future__ import annotations

import itertools
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.widgets.core.page import Page

# A page may also hold the panels of other processes, and saved ones.
_PROCESS, _numbers = secrets.token_hex(4), itertools.count()

# Pieces of a page, in order. Any that is not `Html` is escaped.
Fragments = Iterable[object]
# A text box is known by its event, and by that event's argument if it has one.
BoxKey = tuple[str, ...]


class Verdict(NamedTuple):
    """The answer of a part, in a sentence or two. A `tone` marks it as good or bad news."""

    text: str
    tone: str = ""


class Problem(NamedTuple):
    """Why an event failed. `remedy` stops whatever stood in its way."""

    message: str
    remedy: Callable[[], object] | None = None


class Refusal(NamedTuple):
    """What was typed in the box called `name`, and why it was not taken."""

    name: str
    text: str
    message: str


class Download(NamedTuple):
    """A file for the browser to save."""

    name: str
    data: bytes


def explained(failure: BaseException) -> str:
    ours = isinstance(failure, WorkbenchError)
    return str(failure) if ours else f"{type(failure).__name__}: {failure}"


class Part(ABC):
    """A region of a panel, which renders itself and handles its events.

    An event named "x" calls `on_x` with text arguments. A handler returns None to redraw the whole
    panel, a `Part` to redraw only that, a `Task` to start, or a `Download`.

    A box keeps a value that its handler refused until it is typed in again, or that is discarded.
    """

    def __init__(self) -> None:
        self.id = f"{_PROCESS}-{next(_numbers)}"
        self.problem: Problem | None = None
        self.warnings: list[str] = []
        self.folded: set[str] = set()
        # The name of each box that it has drawn.
        self.boxes: dict[BoxKey, str] = {}
        self.refused: dict[BoxKey, Refusal] = {}

    @abstractmethod
    def render(self, page: Page) -> Fragments: ...

    @property
    def verdict(self) -> Verdict | None:
        """What its owner shows above it, in the largest type."""
        return None

    @property
    def result(self) -> object:
        """The result that it shows, if that is one to save, or to give to the user's code."""
        return None

    @property
    def polling(self) -> bool:
        """Whether `poll` is to be called periodically."""
        return False

    def poll(self) -> None:
        """Read what has changed outside this process. This is called in a thread of its own."""
        return

    def on_discard(self, *box: str) -> None:
        self.refused.pop(box, None)

    def on_remedy(self) -> None:
        if self.problem and self.problem.remedy:
            self.problem.remedy()

    def on_fold(self, name: str) -> None:
        self.folded ^= {name}
