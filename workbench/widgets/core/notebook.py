"""What panels need to know of the notebook around them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from workbench.views.live_entries import shell


def has_kernel() -> bool:
    """Tell whether this process is a Jupyter kernel."""
    return hasattr(shell(), "kernel")


class Cells:
    """Tracks which cell is running. A panel's events may arrive meanwhile, on another thread."""

    def __init__(self) -> None:
        self.idle = threading.Event()
        self.after_each: list[Callable[[], object]] = []
        self._running: str | None = None
        self._cleanups: dict[str | None, list[Callable[[], object]]] = {}
        notebook = shell()
        request = getattr(notebook, "parent_header", None) or {}
        if notebook:
            notebook.events.register("pre_run_cell", self._before)
            notebook.events.register("post_run_cell", self._after)
        if request.get("msg_type") == "execute_request":
            self._running = request.get("metadata", {}).get("cellId")
        else:
            self.idle.set()

    def when_run_again(self, cleanup: Callable[[], object]) -> None:
        """Call `cleanup` when the running cell is next run, which clears its output."""
        if self._running:
            self._cleanups.setdefault(self._running, []).append(cleanup)

    def _before(self, info: Any) -> None:
        self.idle.clear()
        self._running = getattr(info, "cell_id", None)
        for cleanup in self._cleanups.pop(self._running, ()):
            cleanup()

    def _after(self, _: object) -> None:
        self._running = None
        self.idle.set()
        for listener in self.after_each:
            listener()


cells = cache(Cells)
