"""`wb.profile`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from workbench.analysis.diagnosis import diagnosed, of_several
from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.profiler import NoCountersError, Profiler
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.lifting.lift import with_own_code
from workbench.model import live_objects
from workbench.model.results.diagnostics import remark
from workbench.model.results.profile import Profile
from workbench.profiling import counting, isolation
from workbench.profiling.by_line import Compiling, warned, with_figures
from workbench.profiling.experiments import with_experiments
from workbench.profiling.history import with_previous
from workbench.profiling.launch_facts import described
from workbench.profiling.modelling import all_modelled
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.work import Runnable, as_work
from workbench.support.text import brief, listed
from workbench.timing.measure import measure
from workbench.timing.sampling import check_cache, metric_list

NO_GPU = "The CPU device has no hardware counters. Profile on a GPU to measure."


@capture_rules.outside_captures("wb.profile")
def profile(
    work: Runnable | Callable[[], object],
    metrics: Iterable[str] = (),
    *,
    cache: str = "hot",
    kernel: int | str | None = None,
    experiments: bool = True,
) -> Profile:
    """Say why a kernel is slow, and on which lines. The work's arrays are left as they were.

    `work` is a launch, a graph, or a function with no arguments, which is simply called many times.
    Where it has several kernels, the result is about the slowest, or else about `kernel`: a name,
    or a position in a graph's nodes or among a function's kernels. Its `kernels` has them all.

    `metrics` adds any of Nsight Compute's metrics, by name. `cache` is as for `wb.measure`.
    Where a launch's remedy is a setting, that is tried as by `wb.tune` if `experiments` is on.

    With no GPU or no permission to read counters, the result is from a model, and is not
    `measured`. Then a function, or any `metrics`, raises `DeviceError` with the reason.

        p = wb.profile(cmd)
        p.verdict, p.causes[0].lines, p.causes[0].gain
    """
    check_cache(cache)
    if not isinstance(experiments, bool):
        raise ArgumentTypeError(f"experiments must be True or False, but got {brief(experiments)}.")
    extra = metric_list(metrics)
    if callable(work) and not hasattr(work, "launch") and not hasattr(work, "definition"):
        device = get_device()
        with isolation.in_this_process(profiler := _profiler_of(device)):
            request = counting.Request.of(profiler, extra, cache)
            found = counting.count_callable(request, device, work)
        kernels = dict(enumerate(map(diagnosed, found)))
        return live_objects.note(of_several(kernels[_chosen(kernels, kernel)], kernels.values()))
    if not isinstance(work, Runnable):
        raise ArgumentTypeError(
            "wb.profile needs a Launch, a Graph or a function with no arguments, but got "
            f"{brief(work)}. Record a launch with wb.launch(..., record_cmd=True)."
        )
    work = with_own_code(work)
    kernels, focus = _of_steps(work, extra, cache, kernel)
    result = kernels[focus]
    if isinstance(work, Launch):
        if experiments and not work.device.emulated:
            result = with_experiments(result, Launch(work.state), cache)
        result = with_previous(result, work)
    return live_objects.note(of_several(result, kernels.values()))


@capture_rules.outside_captures("wb.profile")
def profile_aside(launch: Launch) -> Profile:
    """Profile a launch that is not the user's own, such as a trial's, and try no other settings."""
    kernels, focus = _of_steps(launch, (), launch.state.definition.usual_cache, None)
    return kernels[focus]


def _profiler_of(device: Device) -> Profiler:
    if device.profiler is None:
        raise NoCountersError(NO_GPU)
    return device.profiler


def _of_steps(
    runnable: Runnable, extra: Sequence[str], cache: str, wanted: int | str | None
) -> tuple[dict[int, Profile], int]:
    """Return the profile of each kernel by its position, and the position of the chosen one."""
    work = as_work(runnable)
    work.compile()
    device, steps = work.device, work.steps()
    kernels = {
        position: described(device, step)
        for position, step in enumerate(steps)
        if isinstance(step, ForeignKernel)
        or (isinstance(step, LaunchState) and step.call.bounds.blocks)
    }
    if not kernels:
        raise ArgumentValueError(
            "There is nothing to profile: this work runs no block of a kernel."
        )
    if not device.emulated:
        timing = measure(runnable, cache)
        times = timing.nodes or ([timing.median] if len(steps) == 1 else [])
        for position, each in kernels.items():
            time = times[position] if times else None
            kernels[position] = replace(each, time=time, warnings=timing.warnings)
    focus = _chosen(kernels, wanted)
    if (total := len(kernels)) > counting.MAX_KERNELS:
        alone = f"Only this kernel of {total:,} was profiled. The limit is {counting.MAX_KERNELS}."
        kernels = {focus: warned(kernels[focus], remark(alone))}
    try:
        kernels = _counted(runnable, extra, cache, kernels, focus)
    except NoCountersError as reason:
        if extra:
            raise NoCountersError(f"metrics= needs hardware counters. {reason}") from None
        kernels = {n: replace(each, why_not_measured=str(reason)) for n, each in kernels.items()}
        kernels = all_modelled(kernels, steps, focus)
        if wanted is None and device.emulated:
            focus = max(kernels, key=lambda position: len(kernels[position].causes))
        return kernels, focus
    return {position: diagnosed(each) for position, each in kernels.items()}, focus


def _counted(
    runnable: Runnable, extra: Sequence[str], cache: str, kernels: dict[int, Profile], focus: int
) -> dict[int, Profile]:
    """Add the counters and, for a kernel of ours that is in focus, its instructions."""
    profiler, launch = _profiler_of(runnable.device), as_work(runnable).steps()[focus]
    count = partial(isolation.count_steps, profiler, extra, cache, runnable, kernels, focus)
    if not isinstance(launch, LaunchState):
        return count(lambda: None).kernels
    compiling = Compiling.start(launch, launch.device.arch)
    kernels, figures = count(compiling.image)
    return kernels | {focus: with_figures(kernels[focus], compiling, figures)}


def _chosen(kernels: dict[int, Profile], wanted: object) -> int:
    """Return the position of the slowest kernel that is as `wanted`."""
    fitting = [
        position
        for position, each in kernels.items()
        if wanted is None or wanted == (each.kernel_name if isinstance(wanted, str) else position)
    ]
    if not fitting or isinstance(wanted, bool):
        every = listed(f"{position} ({each.kernel_name})" for position, each in kernels.items())
        raise ArgumentValueError(f"kernel is {brief(wanted)}, but the kernels are: {every}.")
    return max(fitting, key=lambda position: kernels[position].time or 0)
