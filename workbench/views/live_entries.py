"""An object that is alive in this process, as the workbench lists it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from workbench.support.notebook import shell

_MAX_ITEMS = 256


class LiveEntry(NamedTuple):
    """`name` is the user's variable, if the subject has one. `kernels` are names."""

    subject: object
    kind: str
    group: str
    name: str
    summary: str
    kernels: frozenset[str]


LiveEntries = Callable[[], list[LiveEntry]]


def variable_names() -> dict[int, str]:
    """Return, by its id, an expression for each object that the user's variables hold.

    That is a variable's name, or else an item of a short list or dict, such as `launches[0]`.
    """
    every = dict(getattr(shell(), "user_ns", {}))
    variables = {n: v for n, v in every.items() if not n.startswith("_") and n not in ("In", "Out")}
    names: dict[int, str] = {}
    for name, value in reversed(variables.items()):
        if type(value) in (list, tuple, dict) and len(value) <= _MAX_ITEMS:
            items = value.copy().items() if type(value) is dict else enumerate(value)
            names |= {id(v): f"{name}[{key!r}]" for key, v in items if type(key) in (int, str)}
    return names | {id(value): name for name, value in reversed(variables.items())}
