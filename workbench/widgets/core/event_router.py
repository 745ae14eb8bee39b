"""Routes a panel's events to its parts, and sends the browser the parts that changed."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from workbench.errors import ArgumentValueError, collecting_warnings
from workbench.interop.fork_safety import new_lock
from workbench.views.markup import Html
from workbench.widgets.core.part import Part, Problem, Rendering, explained
from workbench.widgets.core.tasks import BusyError, Task

# A task that ends within this many seconds is never drawn as running.
_INSTANT_SECONDS = 0.12
# A growing file is polled this often at most, for at most this share of the time.
_POLL_SECONDS, _POLLING_SHARE = 1.0, 0.1

Message = dict[str, Any]


class EventRouter:
    """The state of one open panel. Events come from several threads, and are handled in turn."""

    def __init__(self, root: Part, send: Callable[[Message], object]) -> None:
        self.root, self.send, self._lock = root, send, new_lock()
        self._parts: dict[str, Part] = {}
        self._sent: dict[str, Html] = {}
        self._task: Task | None = None
        self._closed, self._has_poller = False, False

    def snapshot(self) -> Rendering:
        """Draw the panel as it is now, without its controls."""
        with self._lock:
            rendering = Rendering(live=False)
            rendering.embed(self.root)
            return rendering

    def redraw(self, part: Part | None = None, whole: bool = False) -> None:
        """Send what has changed in a part or in all of them. `whole` is for a new view."""
        with self._lock:
            if self._closed or (part and part.id not in self._parts):
                return
            rendering = Rendering(live=True)
            rendering.embed(part or self.root)
            changed = {k: v for k, v in rendering.html.items() if whole or self._sent.get(k) != v}
            gone = [] if part else [each for each in self._sent if each not in rendering.html]
            if part is None:
                self._parts, self._sent = {}, {}
            self._parts |= rendering.parts
            self._sent |= rendering.html
            if not self._has_poller and any(each.polling for each in self._parts.values()):
                self._has_poller = True
                threading.Thread(
                    target=_keep_polling, args=(weakref.ref(self),), daemon=True
                ).start()
            if changed:
                self.send({"parts": changed, "gone": gone, "root": self.root.id if whole else None})

    def poll(self) -> bool:
        """Return whether there is still something to poll. Reading must not block events."""
        with self._lock:
            parts = [each for each in self._parts.values() if each.polling]
            self._has_poller = bool(parts)
        if [each for each in parts if each.poll()]:
            self.redraw()
        return bool(parts)

    def act(self, part_id: str, action: str, args: Sequence[str], ready: threading.Event) -> None:
        """Run an event's handler. Its error goes in the panel, since Jupyter would only log it."""
        with self._lock, collecting_warnings() as warnings:
            part = self._parts.get(part_id)
            handler = getattr(part, f"on_{action}", None)
            if part is None or handler is None:
                return
            outcome, problem = None, None
            try:
                if action in part.launching:
                    if part.holds_refused_text:
                        return
                    self._require_no_refused_edit()
                outcome = handler(*args)
            except (Exception, KeyboardInterrupt) as failure:
                remedy = failure.stop if isinstance(failure, BusyError) else None
                problem = Problem(action, tuple(args), explained(failure), remedy)
            if not isinstance(outcome, Part):
                part.problem, part.warnings = problem, warnings
            if isinstance(outcome, Task):
                self._task = outcome
                outcome.start(ready, self.redraw)
        if not (isinstance(outcome, Task) and outcome.wait(_INSTANT_SECONDS)):
            self.redraw(outcome if isinstance(outcome, Part) else None)

    def _require_no_refused_edit(self) -> None:
        if any(part.edits and part.holds_refused_text for part in self._parts.values()):
            raise ArgumentValueError(
                "Nothing ran, since a box holds a value that was refused. "
                "Fix it, or press Escape in it."
            )

    def refresh(self) -> None:
        """Redraw after the user's code has run, and drop any text that was refused."""
        with self._lock:
            for part in self._parts.values():
                if part.edits:
                    part.problem = None
            self.redraw()

    def wait(self, timeout: float | None) -> bool:
        return self._task is None or self._task.wait(timeout)

    def close(self) -> None:
        with self._lock:
            self._closed, self._parts, self._sent = True, {}, {}
            if self._task:
                self._task.stop()


def _keep_polling(router: weakref.ref[EventRouter]) -> None:
    pause = _POLL_SECONDS
    while True:
        time.sleep(pause)
        began, alive = time.perf_counter(), router()
        if alive is None or not alive.poll():
            return
        del alive
        pause = max(_POLL_SECONDS, (time.perf_counter() - began) / _POLLING_SHARE)
