"""`wb.measure`."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.timer import Restore, Timer
from workbench.devices.selection import get_device
from workbench.errors import ArgumentValueError
from workbench.model.launch.config import Meta
from workbench.model.results.timing import EMULATION_NOTE, HOST_TIME_NOTE, TENSOR_CORES, Timing
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import Snapshot, memory_of, preserved
from workbench.runtime.work import Runnable, Work, as_work, require_plain_function
from workbench.support.text import brief
from workbench.timing import sampling, stopping_rule
from workbench.timing.callables import CallTimer, warm_up
from workbench.timing.energy import energy_of

_WARM_UP_RUNS, _WARM_UP_SECONDS = 7, 0.02
_PEAK_TOLERANCE = 1.05
_FEWEST_NODE_RUNS, _MOST_NODE_RUNS, _NODE_SECONDS = 4, 32, 0.05


def measure(
    work: Runnable | Callable[[], object],
    cache: str = "hot",
    *,
    restore: bool = True,
    energy: bool = False,
) -> Timing:
    """Time a launch or a graph on its device, in seconds, and leave its arrays as they were.

    A function with no arguments is simply called many times, whatever library it uses. Its timing
    has its work's device time on all streams, and apart from that its `host` and `elapsed` times.

    A launch's runs start from the same data. With `restore=False`, each goes on from what the last
    left. With `cache="cold"`, a GPU's L2 cache is emptied before each run, and with "dirty" it
    is filled with other writes. That, restoring and hooks are outside the timed span.

    A graph's nodes are also timed one by one, for `timing.nodes` and the graph's table.
    With `energy`, the work then runs in a loop for about a second, and `timing.energy` is the
    joules that the GPU's board uses in one run. That is with a hot cache, and needs a GPU.

        timing = wb.measure(cmd)
        timing.median, timing.interval, timing.warnings
    """
    sampling.check_cache(cache)
    with capture_rules.outside_captures("wb.measure"):
        if isinstance(work, Runnable):
            return _measure(as_work(work), cache, restore, energy)
    require_plain_function(work, "wb.measure", "wb.measure(step)")
    return _measure_calls(get_device(), work, cache, energy)


def _measure_calls(device: Device, call: Callable[[], object], cache: str, energy: bool) -> Timing:
    if energy:
        device.timer.require_energy()
    warm_up(device, call)
    seen = [device.timer.conditions()]
    timer = CallTimer(device, call, cache, "wb.measure")
    samples = _samples(timer.sample)
    seen.append(device.timer.conditions())
    return Timing(
        samples,
        timer.host,
        timer.method if device.emulated else f"{timer.method}, with {cache} L2",
        device.emulated,
        (
            *(sampling.emulation_warnings(HOST_TIME_NOTE, cache) if device.emulated else ()),
            *sampling.condition_warnings(seen),
            *(() if device.emulated else stopping_rule.sample_warnings(samples)),
        ),
        energy=timer.energy() if energy else None,
        elapsed=timer.elapsed,
    )


def _measure(work: Work, cache: str, restore: bool, energy: bool) -> Timing:
    work.require_steps()
    device = work.device
    timer = device.timer
    if energy:
        timer.require_energy()
    moved, computed = _declared(work, "bytes"), _declared(work, "flops")
    with preserved(device, memory_of(work, "wb.measure").buffers) as snapshot:
        seen = [timer.conditions()]
        estimate, host = _warm_up(work, snapshot, restore)
        # A hook may change an array that the kernel then changes back.
        restores = snapshot.restores if work.hook() else snapshot.changed()
        restores = restores if restore else []
        samples = _samples(sampling.sampler(work, restores, estimate, cache))
        nodes, untimed = _node_times(work, restores, cache)
        seen.append(timer.conditions())
        joules = energy_of(work, restores, statistics.median(samples)) if energy else None

    method = timer.method + (", from restored data" if restore else "")
    timing = Timing(
        samples,
        host,
        method,
        device.emulated,
        bytes=moved,
        flops=computed,
        nodes=nodes,
        energy=joules,
    )
    if device.emulated:
        work.keep_times(nodes, ())
        return replace(timing, warnings=sampling.emulation_warnings(EMULATION_NOTE, cache))
    precision = precision_of(work)
    warnings = (
        *sampling.condition_warnings(seen),
        *stopping_rule.sample_warnings(samples),
        *untimed,
    )
    work.keep_times(nodes, warnings)
    return replace(
        timing,
        method=f"{method}, with {cache} L2",
        warnings=warnings,
        peak_bytes_per_second=None if moved is None else timer.peak_bandwidth(),
        peak_flops_per_second=None
        if computed is None
        else peak_above(timer, precision, timing.flops_per_second),
        precision=precision,
    )


def _warm_up(work: Work, snapshot: Snapshot, restore: bool) -> tuple[float, float]:
    """Launch directly a few times. Return a rough device time, and the host's time."""
    hook, run = sampling.steps(work)
    pairs: list[tuple[float, float]] = []
    deadline = time.perf_counter() + _WARM_UP_SECONDS
    # The first run pays for loading code and touching memory.
    while len(pairs) < 2 or (len(pairs) < _WARM_UP_RUNS and time.perf_counter() < deadline):
        if restore:
            snapshot.restore()
        hook()
        pairs.append(work.device.timer.once(run))
    times, hosts = zip(*pairs[1:], strict=True)
    return min(times), statistics.median(hosts)


def _node_times(
    work: Work, restores: Sequence[Restore], cache: str
) -> tuple[tuple[float, ...], list[str]]:
    """Return each node's time, or why there is none."""
    try:
        run = work.step_timer(cache)
    except ArgumentValueError as reason:
        return (), [str(reason)]
    if run is None:
        return (), []
    hook = sampling.steps(work)[0]
    runs: list[list[float]] = []
    deadline = time.perf_counter() + _NODE_SECONDS
    while len(runs) < _FEWEST_NODE_RUNS or (
        len(runs) < _MOST_NODE_RUNS and time.perf_counter() < deadline
    ):
        work.device.memory.restore(restores)
        hook()
        runs.append(run())
    # The first run uploads the graph.
    return tuple(map(statistics.median, zip(*runs[1:], strict=True))), []


def _samples(take: Callable[[], float]) -> tuple[float, ...]:
    take()
    samples: list[float] = []
    began = time.perf_counter()
    while not stopping_rule.enough(samples, time.perf_counter() - began):
        samples.append(take())
    return tuple(samples)


def _declared(work: Work, name: str) -> float | None:
    """Return the work's flops or bytes, if every part of it declares them."""
    amounts = []
    for step in work.steps():
        if not isinstance(step, LaunchState) or step.adjoint:
            return None
        kernel = Kernel.of(step.definition)
        if getattr(kernel, name) is None:
            return None
        amounts.append(declared_by(kernel, name, step.meta()))
    return sum(amounts) if amounts else None


def declared_by(kernel: Kernel, name: str, meta: Meta) -> float:
    declared = getattr(kernel, name)
    amount = declared(meta) if callable(declared) else declared
    if not (isinstance(amount, Real) and 0 <= float(amount) < math.inf):
        raise ArgumentValueError(
            f"Kernel '{kernel.name}': {name} must be a number from 0 up, but got {brief(amount)}."
        )
    return float(amount)


def peak_above(timer: Timer, precision: str, reached: float | None) -> float | None:
    """Return the peak FLOP/s, unless it cannot be that of the arithmetic that the work does.

    Only counters give the tensor cores' peak, and work that beats a peak must use other units.
    """
    peak = None if precision == TENSOR_CORES else timer.peak_flops(precision)
    return peak if peak and (reached or 0) < _PEAK_TOLERANCE * peak else None


def precision_of(work: Work) -> str:
    launches = work.launches()
    if any(each.build.uses_tensor_cores for each in launches):
        return TENSOR_CORES
    dtypes = {r.buffer.dtype.name for each in launches for r in each.call.references if r.buffer}
    return "float64" if dtypes & {"float64", "complex128"} else "float32"
