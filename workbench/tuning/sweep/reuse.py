"""What one sweep leaves for the next, when several run in a row."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from workbench.tuning.worker.channels import Worker


class Reuse:
    """`compiled` has each compile's result. The worker process goes on with the next job."""

    def __init__(self) -> None:
        self.compiled: dict[Hashable, Any] = {}
        self._worker: _KeptWorker | None = None

    def worker(self, device: str) -> Worker:
        if not (self._worker and self._worker.is_ready and self._worker.device == device):
            self.close()
            self._worker = _KeptWorker(device)
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.process.close()
        self._worker = None


class _KeptWorker(Worker):
    def close(self) -> None:
        if not self.is_ready:
            super().close()
