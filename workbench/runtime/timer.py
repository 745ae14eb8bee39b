"""`wb.measure`, and the timed replays behind the Replay buttons."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial

from workbench.devices import captures
from workbench.devices.base import Device
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.text import brief
from workbench.model.timing import EMULATION_NOTE, Timing
from workbench.runtime.capture import graph_of
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch, call_hook
from workbench.runtime.snapshot import Snapshot, buffers_of, preserved

MIN_SAMPLES, MAX_SAMPLES, SAMPLING_SECONDS = 5, 50, 0.1
# Below this, the fixed cost of timing one launch with events is a tenth of the result or more.
_SHORT = 50e-6


@captures.outside_captures("wb.measure")
def measure(work: Launch | Graph, cache: str = "hot") -> Timing:
    """Time a launch or a graph on its device, in seconds, and leave its arrays as they were.

    Each sample starts from the same data. With `cache="cold"`, a GPU's L2 cache is flushed before
    each. Restoring, flushing and hooks are outside the timed span.
    """
    if not isinstance(work, Launch | Graph):
        raise ArgumentTypeError(
            f"wb.measure needs a Launch or a Graph, but got {brief(work)}. "
            "Record one with wb.launch(..., record_cmd=True)."
        )
    if cache not in ("hot", "cold"):
        raise ArgumentValueError(f"cache must be 'hot' or 'cold', but got {cache!r}.")
    with preserved(work.device, buffers_of(work, "wb.measure")) as snapshot:
        return sample(work, [snapshot], cold=cache == "cold")


def steps(work: Launch | Graph) -> tuple[Callable[[], object], Callable[[], None]]:
    """Split the work into its hook and its launch, both for the current stream and unrecorded."""
    if isinstance(work, Graph):
        return partial(work._call_hook, None), partial(work._link.open().launch, None)
    hook = partial(call_hook, work.device, work.config, work._values, None)
    return hook, work.device._bind(work._call, None)


def sample(work: Launch | Graph, snapshots: list[Snapshot], cold: bool = False) -> Timing:
    device, (hook, run) = work.device, steps(work)

    def once() -> tuple[float, float]:
        for snapshot in snapshots:
            snapshot.restore()
        hook()
        return device._time(run, cold)

    # The first run pays for loading code and touching memory.
    once()
    pairs: list[tuple[float, float]] = []
    deadline = time.perf_counter() + SAMPLING_SECONDS
    while len(pairs) < MIN_SAMPLES or (len(pairs) < MAX_SAMPLES and time.perf_counter() < deadline):
        pairs.append(once())
    return _timing(device, pairs, cold)


@captures.outside_captures("Replay")
def replay(work: Launch | Graph) -> Timing:
    """Launch a graph of the work once, for real, and return how long that run took."""
    graph = work if isinstance(work, Graph) else graph_of(work)
    try:
        hook, run = steps(graph)
        with work.device._use_stream(None):
            work.device.synchronize()
            hook()
            return _timing(work.device, [work.device._time(run, False)], cold=False)
    finally:
        if graph is not work:
            graph.close()


def _timing(device: Device, pairs: list[tuple[float, float]], cold: bool) -> Timing:
    samples, hosts = zip(*pairs, strict=True)
    method, warnings = device._timing_method, []
    if device.emulated:
        warnings.append(f"This is {EMULATION_NOTE}.")
        if cold:
            warnings.append("cache='cold' has no effect: the CPU device does not model a cache.")
    else:
        method += ", L2 flushed" if cold else ""
        if statistics.median(samples) < _SHORT:
            warnings.append(
                "Each time includes a few µs of fixed cost from launching between two events, "
                "which matters for work this short."
            )
    return Timing(samples, statistics.median(hosts), method, device.emulated, tuple(warnings))
