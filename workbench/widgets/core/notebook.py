"""What panels need to know of the notebook around them."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any


def shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def variable_names() -> dict[int, str]:
    """Return the user's name for each object that has one, by its id."""
    variables = dict(getattr(shell(), "user_ns", {}))
    return {id(v): name for name, v in reversed(variables.items()) if not name.startswith("_")}


class Cells:
    """Follows the running of cells. A panel's events may come meanwhile, on another thread."""

    def __init__(self) -> None:
        self.idle = threading.Event()
        self.after_each: list[Callable[[], object]] = []
        self._running: str | None = None
        self._undoers: dict[str | None, list[Callable[[], object]]] = {}
        notebook = shell()
        request = getattr(notebook, "parent_header", None) or {}
        if notebook:
            notebook.events.register("pre_run_cell", self._before)
            notebook.events.register("post_run_cell", self._after)
        if request.get("msg_type") == "execute_request":
            self._running = request.get("metadata", {}).get("cellId")
        else:
            self.idle.set()

    def when_run_again(self, undo: Callable[[], object]) -> None:
        """Call `undo` when the running cell is next run, which clears its output."""
        if self._running:
            self._undoers.setdefault(self._running, []).append(undo)

    def _before(self, info: Any) -> None:
        self.idle.clear()
        self._running = getattr(info, "cell_id", None)
        for undo in self._undoers.pop(self._running, ()):
            undo()

    def _after(self, _: object) -> None:
        self._running = None
        self.idle.set()
        for listener in self.after_each:
            listener()


cells = cache(Cells)
