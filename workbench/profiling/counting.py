"""Runs work under the profiler. The profiles that come of it have no causes yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.profiler import KernelCounters, LaunchedKernel, Profiler
from workbench.errors import ArgumentValueError, DeviceError
from workbench.model.results import metrics
from workbench.model.results.profile import Profile
from workbench.profiling.by_line import ByInstruction, LineCollector, warned
from workbench.profiling.launch_facts import described
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import memory_of, preserved
from workbench.runtime.work import Work
from workbench.support.text import count
from workbench.timing import sampling

# Each takes some 40 ms.
MAX_KERNELS = 500


class Request(NamedTuple):
    """`names` are full names of metrics, and `cache` is as for `wb.measure`."""

    profiler: Profiler
    names: Sequence[str]
    cache: str

    @classmethod
    def of(cls, profiler: Profiler, extra: Sequence[str], cache: str) -> Request:
        """Add the user's metrics to the usual ones. Asking which exist uses the counters too."""
        counted = [name for name in extra if name not in metrics.OF_THE_LAUNCH]
        return cls(profiler, profiler.metric_names(counted, metrics.COLLECTED), cache)


class Counted(NamedTuple):
    """The profiles with their counters, and the figures of the one in focus."""

    kernels: dict[int, Profile]
    figures: ByInstruction | None


def count_steps(
    request: Request,
    work: Work,
    kernels: dict[int, Profile],
    focus: int,
    image: Callable[[], bytes | None],
) -> Counted:
    """Add counters to the profiles of some of the work's steps, which are known by position.

    They must be all the kernels from the first of them to the last. The `focus` gets figures by
    instruction too, if `image` gives its code with line information.
    """
    device, steps, memory = work.device, work.steps(), memory_of(work, "wb.profile")
    first, last = min(kernels), max(kernels)
    with ExitStack() as stack:
        lines, launch = None, steps[focus]
        if isinstance(launch, LaunchState):
            started = LineCollector.started(request.profiler, launch, bool(memory.reached))
            lines = stack.enter_context(started)
        snapshot = stack.enter_context(preserved(device, memory.buffers))
        hook, runners = sampling.steps(work)[0], work.step_runners()
        set_cache = device.timer.cache_setter(request.cache)

        def run(start: int, stop: int) -> None:
            for each in runners[start:stop]:
                each()

        hook()
        # Stall sampling stops after the focus, whose changes a later step may undo.
        run(0, focus + 1)
        changed = snapshot.changed()
        if focus < last:
            run(focus + 1, last + 1)
            changed = list({r.saved.address: r for r in (*changed, *snapshot.changed())}.values())
        # A hook may change an array that the kernel then changes back.
        restores = snapshot.restores if work.hook() else changed

        def prepare(position: int) -> None:
            device.memory.restore(restores)
            hook()
            set_cache()
            run(0, position)

        found = _read(request, lambda: prepare(first), lambda: run(first, last + 1), len(kernels))
        if len(found) != len(kernels):
            raise DeviceError(
                f"The profiler saw {'more' if len(found) > len(kernels) else 'fewer'} kernels than "
                f"the {len(kernels):,} that were launched. Let no other thread use the GPU now."
            )
        pairs = zip(kernels.items(), found, strict=True)
        counted = {n: _with_counters(request, profile, each) for (n, profile), each in pairs}
        if lines and (code := image()):
            return Counted(counted, lines.collect(counted[focus], code, lambda: prepare(focus)))
        return Counted(counted, None)


def count_callable(
    request: Request, device: Device, function: Callable[[], object]
) -> list[Profile]:
    """Return a profile for each kernel that the function launches."""

    def run() -> None:
        function()

    with device.executor.use_stream(None):
        # The first call may compile, tune or allocate.
        run()
        first = request.profiler.launched_by(run)
        if not first:
            raise ArgumentValueError(
                f"The function launched no kernel on {device.name}, so there is nothing to profile."
            )
        if len(first) > MAX_KERNELS:
            raise ArgumentValueError(
                f"The function launches more than the limit of {MAX_KERNELS:,} kernels. "
                "Profile a part of it."
            )
        _require_the_same(request, run, first)
        found = _read(request, device.timer.cache_setter(request.cache), run, len(first))
        _require_the_same(request, run, first)
    if len(found) != len(first):
        raise DeviceError(
            f"The function launches {count(len(first), 'kernel')}, but there are counters for "
            f"{len(found):,}. Let no other thread use the GPU now."
        )
    pairs = zip(first, found, strict=True)
    return [_with_counters(request, described(device, kernel), each) for kernel, each in pairs]


def _require_the_same(
    request: Request, run: Callable[[], None], first: list[LaunchedKernel]
) -> None:
    if request.profiler.launched_by(run) != first:
        raise ArgumentValueError(
            f"The function launched {count(len(first), 'kernel')} at first, and other ones or "
            "other grids later. Counters take many calls, so each call must do the same work."
        )


def _read(
    request: Request, prepare: Callable[[], None], run: Callable[[], None], expected: int
) -> list[KernelCounters]:
    """There is room for one more kernel than `expected`, so that the caller can notice it."""
    profiler = request.profiler
    tensor_cores = metrics.COMPUTE_UNITS["tensor cores"] + metrics.ELAPSED
    with profiler.counters(request.names) as read:
        found = read(prepare, run, expected + 1)
    uses_them = any(each.get(tensor_cores) for each in found)
    if uses_them and (names := profiler.metric_names((), metrics.TENSOR_OPERATIONS)):
        with profiler.counters(names) as read:
            for each, more in zip(found, read(prepare, run, expected + 1), strict=False):
                each.update(more)
    return found


def _with_counters(request: Request, profile: Profile, counters: KernelCounters) -> Profile:
    if metrics.TIME not in counters:
        raise DeviceError(f"The profiler gave no values for '{profile.kernel_name}'.")
    method = f"hardware counters, with {request.cache} L2"
    time = profile.time or 1e-9 * counters[metrics.TIME]
    values = {**profile.metrics, **counters}
    profile = replace(profile, measured=True, time=time, metrics=values, method=method)
    missing = [
        name for name in request.names if name not in values and name not in metrics.COLLECTED
    ]
    return (
        warned(profile, f"These were not collected: {', '.join(missing)}.") if missing else profile
    )
