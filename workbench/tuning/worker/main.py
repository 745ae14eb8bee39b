"""The program of a worker process: it keeps one `TrialRunner`, and answers requests for it."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.devices.selection import set_device
from workbench.errors import DeviceError, WorkbenchError
from workbench.subprocesses.child_side import Parent
from workbench.tuning.worker.pickling import unpack
from workbench.tuning.worker.trial_runner import TrialError, TrialRunner


def serve(parent: Parent, device_name: str) -> None:
    """The first message is the job. Each gets any number of `StepStatus`, and then its answer."""
    with _errors_sent(parent):
        device = set_device(device_name)
        runner = TrialRunner(device, unpack(parent.receive(), None), parent.send)
        parent.send(None)
    while True:
        with _errors_sent(parent):
            method, arguments = unpack(parent.receive(), runner.array_at)
            parent.send(getattr(runner, method)(*arguments))


@contextmanager
def _errors_sent(parent: Parent) -> Iterator[None]:
    try:
        yield
    except (TrialError, WorkbenchError, KeyboardInterrupt) as error:
        parent.send(error)
    except Exception:
        parent.send(DeviceError(f"The worker process failed.\n{traceback.format_exc()}"))
