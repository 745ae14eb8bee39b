"""Questions and exercises that say whether an answer is right, and why."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

import numpy as np

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.support.text import brief
from workbench.teaching.function_code import require_judge
from workbench.teaching.judging import mistake_in

_HEADINGS = {"right": "✓ Right.", "wrong": "✗ Not yet.", "unanswered": "… No answer yet."}
_COLOURS = {"right": "#009e73", "wrong": "#d55e00", "unanswered": "#999"}


@dataclass(frozen=True, repr=False)
class Feedback:
    """The result of checking an answer. It is true if the answer was right."""

    status: Literal["right", "wrong", "unanswered"]
    text: str

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{_HEADINGS[self.status]} {self.text}"

    def _repr_html_(self) -> str:
        text = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(self.text))
        style = (
            f"border-left:4px solid {_COLOURS[self.status]};padding:.3em .8em;white-space:pre-wrap"
        )
        return f'<div style="{style}"><b>{_HEADINGS[self.status]}</b> {text}</div>'


_UNANSWERED = Feedback("unanswered", "Put yours in place of `...`, and run the cell again.")


def _normalized(value: Any) -> Any:
    """Make answers that differ only in spelling equal."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum):
        value = value.name
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    return tuple(map(_normalized, value)) if isinstance(value, list | tuple) else value


def _kind(value: Any) -> str | None:
    """Describe the type of an answer to the reader. Returns None if no answer has that type."""
    if isinstance(value, tuple):
        return f"a tuple of {len(value)} values" if all(map(_kind, value)) else None
    kinds = ((bool, "True or False"), (int | float, "a number"), (str, "text in quotes"))
    return next((words for types, words in kinds if isinstance(value, types)), None)


def _is_blank(value: Any) -> bool:
    return value is ... or (isinstance(value, list | tuple) and any(v is ... for v in value))


class Question:
    """A question with one right `answer`: a number, a bool, text, or a tuple of those.

    `why` is shown after a right answer. `mistakes` maps likely wrong ones to what went wrong, and
    `hint` is for the rest. A number may be off by the fraction `rtol`.

    >>> blocks = Question(4, why="It rounds up.", mistakes={3: "That leaves some out."})
    >>> blocks.check(3)
    ✗ Not yet. That leaves some out.
    """

    def __init__(
        self,
        answer: Any,
        *,
        why: str,
        mistakes: Mapping[Any, str] | None = None,
        hint: str = "",
        rtol: float = 0.0,
    ) -> None:
        if not isinstance(mistakes, Mapping | None):
            raise ArgumentTypeError(f"mistakes must be a dict, but got {brief(mistakes)}.")
        self._answer, self._why, self._hint, self._rtol = _normalized(answer), why, hint, rtol
        self._mistakes = {_normalized(wrong): text for wrong, text in (mistakes or {}).items()}
        if _kind(self._answer) is None:
            raise ArgumentTypeError(
                f"The answer must be a number, a bool, text or a tuple, but got {brief(answer)}."
            )
        if any(self._same(wrong, self._answer) for wrong in self._mistakes):
            raise ArgumentValueError(f"The answer, {answer!r}, is also among the mistakes.")

    def _same(self, given: Any, known: Any) -> bool:
        if isinstance(known, tuple):
            return _kind(given) == _kind(known) and all(map(self._same, given, known))
        if self._rtol and _kind(given) == _kind(known) == "a number":
            return abs(given) < 1e300 and math.isclose(given, known, rel_tol=self._rtol)
        return bool(given == known)

    def check(self, answer: Any = ..., *more: Any) -> Feedback:
        """Judge an answer. Several values are a tuple, and `...` stands for none."""
        answer = (answer, *more) if more else answer
        if _is_blank(answer):
            return _UNANSWERED
        given, kind = _normalized(answer), _kind(self._answer)
        if _kind(given) != kind:
            return Feedback("wrong", f"The answer is {kind}, but you gave {brief(answer)}.")
        if self._same(given, self._answer):
            return Feedback("right", self._why)
        reasons = (text for wrong, text in self._mistakes.items() if self._same(given, wrong))
        return Feedback("wrong", next(reasons, self._hint or self._choices() or "Try again."))

    def _choices(self) -> str:
        if not (isinstance(self._answer, str) and self._mistakes):
            return ""
        return f"Choose one of: {', '.join(sorted(map(repr, [self._answer, *self._mistakes])))}."

    def __repr__(self) -> str:
        return "<Question: pass your answer to its check()>"


class Exercise:
    """An exercise whose `judge` takes the reader's work, and returns what is wrong or None.

    `why` is shown once nothing is wrong. An exception in the judge is explained as the mistake.
    A judge that never uses the work, or has no way to fail it, is refused.

    >>> even = Exercise(lambda n: "It is odd." if n % 2 else None, why="Two divides it.")
    >>> even.check(4)
    ✓ Right. Two divides it.
    """

    def __init__(self, judge: Callable[..., str | None], *, why: str) -> None:
        require_judge(judge)
        self._judge, self._why = judge, why

    def check(self, *work: Any) -> Feedback:
        """Judge the work. `...` stands for none."""
        if any(map(_is_blank, work)):
            return _UNANSWERED
        mistake = mistake_in(self._judge, work)
        return Feedback("wrong", mistake) if mistake else Feedback("right", self._why)

    def __repr__(self) -> str:
        return "<Exercise: pass your work to its check()>"
