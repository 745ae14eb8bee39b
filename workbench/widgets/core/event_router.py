"""Routes a panel's events to its parts, and finds the parts that changed.

Nothing is sent unasked from another thread, since Colab would drop it. While a task runs or a file
is followed, each reply tells the page when to ask again.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Any

from workbench.errors import collecting_warnings
from workbench.interop.fork_safety import new_lock
from workbench.views.markup import Html
from workbench.widgets.core.page import Rendering
from workbench.widgets.core.part import Download, Part, Problem, Refusal, explained
from workbench.widgets.core.tasks import BusyError, Task

# A task that ends within this many seconds is never drawn as running.
_INSTANT_SECONDS = 0.12
# Progress is drawn this often at most, and takes at most this share of the time.
_PROGRESS_SECONDS, _DRAWING_SHARE = 0.3, 0.04
# A growing file is read this often at most, for at most this share of the time.
_FOLLOW_SECONDS, _READING_SHARE = 1.0, 0.1

Message = dict[str, Any]


class EventRouter:
    """The state of one open panel. Events come from several threads, and are handled in turn."""

    def __init__(self, root: Part) -> None:
        self.root, self._lock = root, new_lock()
        self._parts: dict[str, Part] = {}
        self._sent: dict[str, Html] = {}
        self._task: Task | None = None
        self._reader: threading.Thread | None = None

    def snapshot(self) -> Rendering:
        """Draw the panel as it is now, without its controls."""
        with self._lock:
            rendering = Rendering(live=False)
            rendering.embed(self.root)
            return rendering

    @property
    def has_running_task(self) -> bool:
        return bool(self._task and self._task.running)

    def changes(self, part: Part | None = None, whole: bool = False) -> Message:
        """Return what has changed in a part or in all of them. `whole` is for a new view."""
        with self._lock:
            # It is asked first, so that a task that ends meanwhile is drawn once more.
            running, began = self.has_running_task, time.perf_counter()
            rendering = Rendering(live=True)
            rendering.embed(part or self.root)
            changed = {k: v for k, v in rendering.html.items() if whole or self._sent.get(k) != v}
            gone = [] if part else [each for each in self._sent if each not in rendering.html]
            if part is None:
                self._parts, self._sent = {}, {}
            self._parts |= rendering.parts
            self._sent |= rendering.html
            message: Message = {"parts": changed, "gone": gone, "running": running}
            if whole:
                message["root"] = self.root.id
            if running and part is None:
                drawing = time.perf_counter() - began
                message["poll"] = max(_PROGRESS_SECONDS, drawing / _DRAWING_SHARE)
            elif self._follow_files():
                message["poll"] = _FOLLOW_SECONDS
            return message

    def _follow_files(self) -> bool:
        """Start reading what parts follow, unless that is under way. Tell if there is any."""
        parts = [each for each in self._parts.values() if each.polling]
        if parts and not (self._reader and self._reader.is_alive()):
            self._reader = threading.Thread(target=_read, args=(parts,), daemon=True)
            self._reader.start()
        return bool(parts)

    def act(
        self, part_id: str, action: str, args: Sequence[str], ready: threading.Event
    ) -> Part | Download | None:
        """Run an event's handler. Its error goes in the panel, since Jupyter would only log it."""
        with self._lock, collecting_warnings() as warnings:
            part = self._parts.get(part_id)
            handler = getattr(part, f"on_{action}", None)
            if part is None or handler is None:
                return None
            outcome, problem, box = None, None, (action, *args[:-1])
            typed = bool(args) and box in part.boxes
            if typed:
                part.refused.pop(box, None)
            try:
                outcome = handler(*args)
            except (Exception, KeyboardInterrupt) as failure:
                if typed:
                    part.refused[box] = Refusal(part.boxes[box], args[-1], explained(failure))
                else:
                    remedy = failure.stop if isinstance(failure, BusyError) else None
                    problem = Problem(explained(failure), remedy)
            if not isinstance(outcome, Part):
                part.problem, part.warnings = problem, warnings
            if not isinstance(outcome, Task):
                return outcome
            self._task = outcome
            outcome.start(ready)
        outcome.wait(_INSTANT_SECONDS)
        return None

    def wait(self, timeout: float | None) -> bool:
        try:
            return self._task is None or self._task.wait(timeout)
        except KeyboardInterrupt:
            self.stop()
            raise

    def stop(self) -> None:
        if self._task:
            self._task.stop()


def _read(parts: list[Part]) -> None:
    began = time.perf_counter()
    while parts:
        parts.pop().poll()
    # The next reading starts only once this thread has ended.
    time.sleep((time.perf_counter() - began) / _READING_SHARE)
