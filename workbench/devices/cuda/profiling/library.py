"""The one CUPTI of this process, which one profiler at a time may use."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from cuda import pathfinder
from cuda.bindings import driver

from workbench.devices.cuda import packages
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.interfaces.profiler import NoCountersError
from workbench.errors import DeviceError
from workbench.interop import torch_internals

_lock = threading.RLock()
_users: list[str] = []


@cache
def loaded() -> Cupti:
    """Use the one that is loaded already, as PyTorch's is."""
    try:
        cupti = Cupti(str(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path))
    except (RuntimeError, OSError):
        install = packages.parts_command(["cupti"])
        raise NoCountersError(
            f"CUPTI, which NVIDIA's profilers are built on, did not load. Run: {install}"
        ) from None
    if not cupti.has("RangeProfilerEnable"):
        update = packages.pip("install", "nvidia-cuda-cupti-cu12>=12.6")
        raise NoCountersError(
            f"The CUPTI in this process, '{cupti.path}', is older than CUDA 12.6. Update the "
            f"package that loaded it, such as PyTorch, or run: {update}"
        )
    return cupti


@contextmanager
def in_use(user: str) -> Iterator[Cupti]:
    """Only the same `user` may nest, or wait for another thread's use to end."""
    theirs = ["torch.profiler"] if torch_internals.is_profiling() else []
    if others := [each for each in (*_users, *theirs) if each != user]:
        raise NoCountersError(
            f"{others[0]} is recording, and each profiler would spoil the other's results. "
            f"Call {user} before or after it."
        )
    with _lock, torch_internals.profiler_refused(user):
        _users.append(user)
        try:
            yield loaded()
        finally:
            _users.pop()


def reset(cupti: Cupti) -> None:
    """Undo what torch.profiler has left. CUPTI may crash later unless it is idle by then."""
    driver.cuCtxSynchronize()
    cupti.flush()
    cupti.call_with("Finalize")


@contextmanager
def starting(what: str) -> Iterator[None]:
    """Explain CUPTI's refusal to subscribe or to record."""
    try:
        yield
    except CuptiError as error:
        raise DeviceError(
            f"{what} could not start: {error}. That happens if another profiler, such as Nsight "
            "Systems, is running, or if CUPTI is newer than the driver."
        ) from None
