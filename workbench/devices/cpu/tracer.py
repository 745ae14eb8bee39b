"""Records the CPU device's launches, copies and fills, for a timeline."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from workbench.devices.interfaces.tracer import RecordedEvents, Tracer
from workbench.errors import DeviceError
from workbench.model.results.events import MAX_EVENTS, EventKind, Events, Texts, new_rows
from workbench.support.users_code import users_line


class _Log:
    def __init__(self, lines: bool) -> None:
        self.lines, self.thread = lines, threading.get_ident()
        self.began, self.texts = time.perf_counter_ns(), Texts()
        self.rows: list[bytes] = []

    @contextmanager
    def noting(self, kind: EventKind, name: str, facts: dict[str, Any]) -> Iterator[None]:
        if len(self.rows) >= MAX_EVENTS:
            raise DeviceError(f"There were more than the limit of {MAX_EVENTS:,} events.")
        file, line = (self.lines and users_line(self.thread)) or ("", 0)
        names = dict.fromkeys(("name", "full_name"), self.texts.number(name))
        row = new_rows(kind, 1, file=self.texts.number(file), line=line, **names, **facts)
        row["start"] = time.perf_counter_ns() - self.began
        try:
            yield
        finally:
            row["end"] = time.perf_counter_ns() - self.began
            self.rows.append(row.tobytes())


class CpuTracer(Tracer):
    def __init__(self) -> None:
        self._log: _Log | None = None

    def event(self, kind: EventKind, name: str, **facts: Any) -> AbstractContextManager[None]:
        """Time a `with` block as one event, if a recording is under way."""
        return self._log.noting(kind, name, facts) if self._log else nullcontext()

    @contextmanager
    def recording(self, lines: bool, tool: str) -> Iterator[RecordedEvents]:
        result = RecordedEvents()
        self._log = log = _Log(lines)
        try:
            yield result
        finally:
            self._log = None
        rows = np.frombuffer(b"".join(log.rows), result.events.rows.dtype).copy()
        result.events = Events(rows, log.texts.as_list())
        result.began, result.duration = log.began, time.perf_counter_ns() - log.began
