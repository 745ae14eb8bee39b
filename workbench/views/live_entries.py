"""An object that is alive in this process, as the workbench lists it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class LiveEntry(NamedTuple):
    """`name` is the user's variable, if the subject has one. `kernels` are names."""

    subject: object
    kind: str
    group: str
    name: str
    summary: str
    kernels: frozenset[str]


LiveEntries = Callable[[], list[LiveEntry]]


def shell() -> Any:
    """Return the running IPython shell, or None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def variable_names() -> dict[int, str]:
    """Return the user's name for each object that has one, by its id."""
    variables = dict(getattr(shell(), "user_ns", {}))
    return {id(v): name for name, v in reversed(variables.items()) if not name.startswith("_")}
