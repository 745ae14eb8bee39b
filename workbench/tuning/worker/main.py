"""The program of a worker process: it keeps one bench, and answers requests until told no more."""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO, Any

from workbench.devices.selection import set_device
from workbench.errors import DeviceError, WorkbenchError
from workbench.tuning.worker.pickling import Parcel, unpack
from workbench.tuning.worker.trial_runner import TrialError, TrialRunner

# Python's start-up files may print, so replies begin after this.
GREETING = b"workbench worker ready\n"


def serve(device_name: str) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What kernels and hooks print must not get into the replies.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    inbox: queue.SimpleQueue[Parcel] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def send(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    def answer(work: Any) -> None:
        try:
            send(("result", work()))
        except (TrialError, WorkbenchError, KeyboardInterrupt) as error:
            send(("error", error))
        except Exception:
            send(("error", DeviceError(f"The worker process failed.\n{traceback.format_exc()}")))

    bench: TrialRunner

    def set_up() -> None:
        nonlocal bench
        device = set_device(device_name)
        job = unpack(inbox.get(), None)
        bench = TrialRunner(device, job, lambda status: send(("status", status)))

    def next_request() -> Any:
        method, arguments = unpack(inbox.get(), bench.array_at)
        return getattr(bench, method)(*arguments)

    replies.write(GREETING)
    answer(set_up)
    while True:
        answer(next_request)


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Parcel]) -> None:
    """When the parent goes, so does this process, even in the middle of an endless kernel."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except (EOFError, pickle.UnpicklingError):
        pass
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    os._exit(1)
