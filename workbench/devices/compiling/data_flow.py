"""Tells which variables a kernel may read and write, from where their addresses go in its code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable


class DataFlow:
    """Its nodes are variables and the code's values. The order of instructions is ignored.

    `read` and `written` are the values that are used as addresses. One that is stored, or is passed
    to unknown code, belongs in both.
    """

    def __init__(self) -> None:
        self.sources: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        self.read: set[Hashable] = set()
        self.written: set[Hashable] = set()

    def escape(self, values: Iterable[Hashable]) -> None:
        listed = list(values)
        self.read.update(listed)
        self.written.update(listed)

    def origins(self, values: Iterable[Hashable]) -> set[Hashable]:
        """Return the values, and all that they are computed from."""
        found = set(values)
        pending = list(found)
        while pending:
            new = self.sources[pending.pop()] - found
            found |= new
            pending += new
        return found
