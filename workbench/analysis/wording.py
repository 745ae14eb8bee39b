"""Phrases that the rules share."""

from __future__ import annotations

from collections.abc import Sequence

VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


def where(line: int | None) -> str:
    return f"Line {line}" if line else "The kernel"


def at_lines(lines: Sequence[int]) -> str:
    """Return ', at lines 3 and 7', or nothing."""
    if not lines:
        return ""
    *others, last = map(str, sorted(lines))
    return f", at lines {', '.join(others)} and {last}" if others else f", at line {last}"


def amount(value: float) -> str:
    """Spell a mean, with a decimal only where that says something."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}".removesuffix(".0")
