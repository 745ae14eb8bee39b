"""Reads counters in a helper process where the GPU is shared.

While a process reads them, a fault in any other process's kernel ends its use of CUDA too. So the
one that holds the user's data reads them only if it is alone, or if its work cannot be copied.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from workbench.devices.interfaces.profiler import NoCountersError, Profiler
from workbench.devices.selection import set_device
from workbench.errors import DeviceError, KernelFaultError, UnknownNameError, WorkbenchError
from workbench.formats.loading import load
from workbench.formats.saving import save
from workbench.model.results.profile import Profile
from workbench.profiling import counting
from workbench.profiling.counting import Counted, Request
from workbench.runtime.work import Runnable, as_work
from workbench.subprocesses.child_side import Parent
from workbench.subprocesses.parent_side import ProcessEndedError, Subprocess

TRIES = 3
_PROGRAM = f"{__name__}:serve"
_OTHERS = "While counters are read, a fault in any other process on this GPU has that effect."


def count_steps(
    profiler: Profiler,
    extra: Sequence[str],
    cache: str,
    runnable: Runnable,
    kernels: dict[int, Profile],
    focus: int,
    image: Callable[[], bytes | None],
) -> Counted:
    """As `Request.of` and `counting.count_steps`. The work must have just run without a fault."""
    if profiler.is_shared():
        with tempfile.TemporaryDirectory(prefix="workbench-profile-") as folder:
            if _saves(runnable, path := Path(folder, "work.wbl")):
                task = extra, cache, kernels, focus, image()
                return _in_a_helper(runnable.device.name, path, task)
    with in_this_process(profiler):
        request = Request.of(profiler, extra, cache)
        return counting.count_steps(request, as_work(runnable), kernels, focus, image)


@contextmanager
def in_this_process(profiler: Profiler) -> Iterator[None]:
    """Say of a fault in the block that the user's kernel may not be its cause."""
    try:
        yield
    except KernelFaultError as fault:
        if not profiler.is_shared():
            raise
        raise KernelFaultError(f"{fault} It may also have no bug. {_OTHERS}") from None


def _saves(runnable: Runnable, path: Path) -> bool:
    try:
        save(runnable, path)
    except WorkbenchError:
        return False
    return True


def _in_a_helper(device: str, path: Path, task: object) -> Counted:
    for _ in range(TRIES):
        with closing(Subprocess(_PROGRAM, device, str(path))) as helper:
            helper.send(task)
            try:
                answer = helper.receive()
            except ProcessEndedError as ended:
                answer = DeviceError(f"It {ended}. {helper.last_message()}")
        if isinstance(answer, Counted):
            return answer
        if isinstance(answer, NoCountersError | UnknownNameError):
            raise answer
        if not isinstance(answer, KernelFaultError):
            raise NoCountersError(
                "Since another process uses this GPU, counters are read in a helper process, on a "
                f"copy of the arrays. That failed. {answer}"
            )
    raise NoCountersError(
        f"The GPU faulted each of the {TRIES} times that counters were read, though the kernel "
        f"runs well without them. {_OTHERS} Try again once such programs have finished."
    )


def serve(parent: Parent, device_name: str, path: str) -> None:
    """The helper's program. It answers one task with a `Counted`, or with an error."""
    extra, cache, kernels, focus, image = parent.receive()
    try:
        device = set_device(device_name)
        assert device.profiler
        request, work = Request.of(device.profiler, extra, cache), as_work(load(path))
        work.compile()
        parent.send(counting.count_steps(request, work, kernels, focus, lambda: image))
    except WorkbenchError as error:
        parent.send(error)
