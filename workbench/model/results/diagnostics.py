"""Warnings of a result that code has to recognize, whatever their wording."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any


class DiagnosticKind(Enum):
    EMULATED = auto()
    HOOK_NOT_STORED = auto()
    # Worth knowing, but it puts no doubt on the result.
    REMARK = auto()


class Diagnostic(str):
    """To users it is the sentence. Code tests its `kind`, and never its text."""

    kind: DiagnosticKind

    def __new__(cls, kind: DiagnosticKind, text: str) -> Diagnostic:
        made = super().__new__(cls, text)
        made.kind = kind
        return made

    def __getnewargs__(self) -> Any:
        return self.kind, str(self)


def remark(text: str) -> Diagnostic:
    return Diagnostic(DiagnosticKind.REMARK, text)


def casts_doubt(warning: str) -> bool:
    """Tell whether a warning may change what the reader makes of a result."""
    return not isinstance(warning, Diagnostic)


def to_pairs(warnings: Iterable[str]) -> list[tuple[str, bool]]:
    """Return warnings as files hold them: each with whether it casts doubt."""
    return [(each, casts_doubt(each)) for each in warnings]


def from_pairs(pairs: Iterable[Any]) -> tuple[str, ...]:
    return tuple(str(text) if doubt else remark(str(text)) for text, doubt in pairs)


def without(kind: DiagnosticKind, warnings: Iterable[str]) -> tuple[str, ...]:
    return tuple(w for w in warnings if not (isinstance(w, Diagnostic) and w.kind is kind))
