"""What panels need to know of the notebook around them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from workbench.interop.ipykernel_internals import on_interrupt_while_idle
from workbench.support.notebook import running_cell, shell
from workbench.widgets.core.tasks import stop_current_task


def has_kernel() -> bool:
    """Tell whether this process is a Jupyter kernel."""
    return hasattr(shell(), "kernel")


class Cells:
    """Tracks which cell is running. A panel's events may arrive meanwhile, on another thread."""

    def __init__(self) -> None:
        self.idle = threading.Event()
        self.after_each: list[Callable[[], object]] = []
        self._after_this: list[Callable[[], object]] = []
        self._cleanups: dict[str, list[Callable[[], object]]] = {}
        if notebook := shell():
            notebook.events.register("pre_run_cell", self._before)
            notebook.events.register("post_run_cell", self._after)
        if has_kernel():
            on_interrupt_while_idle(notebook.kernel, stop_current_task)
        if running_cell() is None:
            self.idle.set()

    def when_run_again(self, cleanup: Callable[[], object]) -> None:
        """Call `cleanup` when the running cell is next run, which clears its output."""
        # Two cells may have the same code, so a cell that is known only by that does not count.
        if (now := running_cell()) and now.is_named:
            self._cleanups.setdefault(now.cell, []).append(cleanup)

    def once_run_again(self, cleanup: Callable[[], object]) -> None:
        """As `when_run_again`, but at the end of that run."""
        self.when_run_again(partial(self._after_this.append, cleanup))

    def _before(self, _: object) -> None:
        self.idle.clear()
        now = running_cell()
        for cleanup in self._cleanups.pop(now.cell, ()) if now else ():
            cleanup()

    def _after(self, result: Any) -> None:
        if isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt):
            stop_current_task()
        self.idle.set()
        while self._after_this:
            self._after_this.pop()()
        for listener in self.after_each:
            listener()


cells = cache(Cells)
