"""All that a capture does for other libraries, from before it begins until it ends."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.graphs.libraries import default_stream, pytorch, uncaptured_work
from workbench.devices.cuda.graphs.libraries.arrays import live_memory
from workbench.devices.cuda.tracing.callbacks import own_work
from workbench.interop.patches import once_imported
from workbench.interop.warp import capture as warp_capture
from workbench.model.launch.buffer import Buffer


class LibraryCapture:
    """`thread_state` must be closed by the thread that made this. Any thread may close the rest.

    `pools` and `kept` must outlive the graph.
    """

    def __init__(self, context: Context, stream: Any, allocate: Callable[[int], Any]) -> None:
        self._context, self._stream, self._allocate = context, stream, allocate
        self._thread, self._begun = threading.current_thread(), False
        self.thread_state, self._process_state = ExitStack(), ExitStack()
        self._memory: list[Buffer] | None = None
        self.pools = pytorch.Pools(context.index)
        self.kept: list[Any] = []
        self.guard = default_stream.DefaultStreamGuard(context)
        # It names the work that ran in place of being captured.
        self.escaped: Callable[[], list[str]] = list

    def before_beginning(self) -> None:
        warp_capture.prepare()
        self._process_state.enter_context(once_imported("torch", self._join_torch))
        self.escaped = self._process_state.enter_context(uncaptured_work.watched(self._list))

    def after_beginning(self) -> None:
        self._begun = True
        self._process_state.enter_context(once_imported("warp", self._join_warp))
        self._process_state.callback(self.guard.stop)
        self.guard.start()

    def _join_torch(self) -> None:
        if threading.current_thread() is self._thread and pytorch.has_gpu():
            with self._context.relaxed(), self.guard.paused(), own_work():
                joined = pytorch.joined(self._context.index, self._stream, self._begun)
                self.thread_state.enter_context(joined)
                self._process_state.enter_context(self.pools.taking())

    def _join_warp(self) -> None:
        with self._context.relaxed(), self.guard.paused(), own_work():
            joined = warp_capture.joined(
                self._context.index, self._stream, self._allocate, self.kept
            )
            self._process_state.enter_context(joined)

    def _list(self) -> None:
        if self._memory is None:
            self._memory = live_memory(self._context)

    def memory(self) -> list[Buffer]:
        """Return what arrays held at the first node of another library's.

        Some may have been dropped since. Listing takes milliseconds, so it waits for such a node.
        """
        self._list()
        return self._memory or []

    def forget_memory(self) -> None:
        self._memory = []

    def before_ending(self) -> None:
        self._process_state.close()
