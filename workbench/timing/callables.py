"""Times a function on its device, whatever library it uses and whether or not it can be captured.

One traced call shows what it does. Work that only queues on the current stream is then timed as a
launch is, with no profiler. Any other is traced each time.
"""

from __future__ import annotations

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.timer import MAX_REPEATS
from workbench.errors import ArgumentValueError
from workbench.model.results.events import EventKind, copy_name
from workbench.model.results.timeline import Track
from workbench.runtime import listeners

ON_THE_HOST = "the host's clock around each call"
QUEUED = "the GPU's clock before and after each call's work"
TRACED = "CUPTI's times of each call's kernels, copies and fills, without the gaps between them"

# The driver queues about a thousand launches, and a gate holds them for a tenth of a second.
_MOST_QUEUED, _LONGEST_QUEUEING = 400, 0.03
_SAMPLE_SECONDS = {ON_THE_HOST: 200e-6, QUEUED: 300e-6, TRACED: 2e-3}
_FEWEST_PLAIN_CALLS, _MOST_PLAIN_CALLS, _PLAIN_SECONDS = 3, 9, 0.005
_BATCH_SECONDS = 0.01


class NoDeviceWorkError(ArgumentValueError):
    """A function queued nothing on the GPU."""


class _Trace(NamedTuple):
    """One call's events on the GPU, and whether it did nothing but queue them on our stream."""

    work: np.ndarray
    only_queues: bool


class CallTimer:
    """The function must have been called twice before, as by `warm_up`.

    `host` is the time until a call returns, and `elapsed` until its work is done too. Both start
    from an idle device. `output` is what the latest call returned.
    """

    def __init__(self, device: Device, call: Callable[[], object], cache: str, tool: str) -> None:
        self._device, self._call, self._tool = device, call, tool
        self._set_cache = device.timer.cache_setter(cache)
        self.output: object = None
        self.host, self.elapsed = self._plain_calls()
        self.method, most = ON_THE_HOST, MAX_REPEATS
        if not device.emulated:
            work, only_queues = self._traces(1)[0]
            if not len(work):
                raise NoDeviceWorkError(
                    f"It ran no kernel, copy or fill on {device.name}, so it has no device time. "
                    "Its arrays may be on the host, or its result may be lazy or cached."
                )
            can_queue = only_queues and len(work) <= _MOST_QUEUED and self.host < _LONGEST_QUEUEING
            self.method = QUEUED if can_queue else TRACED
            most = min(most, _MOST_QUEUED // len(work)) if can_queue else most
        self._repeats = min(max(round(_SAMPLE_SECONDS[self.method] / self.elapsed), 1), most)
        if self.method == QUEUED:
            self._queued = device.timer.queued(cache, self._repeats)

    def sample(self) -> float:
        """Return the mean device time of a few calls."""
        if self.method == TRACED:
            return statistics.fmean(_busy(each.work) for each in self._traces(self._repeats))
        if self.method == ON_THE_HOST:
            return statistics.fmean(self._plain_call()[1] for _ in range(self._repeats))
        if (seconds := self._queued(self.run)) is None:
            # It waits for the GPU in a way that a trace does not show, such as by polling.
            self.method = TRACED
            return self.sample()
        return seconds

    def energy(self) -> float:
        """Return the joules of one call in a loop, with those of any wait for the host."""
        calls = math.ceil(_BATCH_SECONDS / self.elapsed)

        def batch() -> None:
            for _ in range(calls):
                self.run()
            if self.method != QUEUED:
                self.wait()

        return self._device.timer.energy_of_calls(batch) / calls

    def run(self) -> None:
        # Its memory is free for the next output to take, as it would be in a loop.
        self.output = None
        with listeners.unrecorded():
            self.output = self._call()

    def wait(self) -> None:
        wait_for(self._device, self.output)

    def _plain_call(self) -> tuple[float, float]:
        self.output = None
        self._set_cache()
        self._device.synchronize()
        with listeners.unrecorded():
            began = time.perf_counter()
            self.output = self._call()
            returned = time.perf_counter()
        self.wait()
        return returned - began, time.perf_counter() - began

    def _plain_calls(self) -> tuple[float, float]:
        pairs, deadline = list[tuple[float, float]](), time.perf_counter() + _PLAIN_SECONDS
        while len(pairs) < _FEWEST_PLAIN_CALLS or (
            len(pairs) < _MOST_PLAIN_CALLS and time.perf_counter() < deadline
        ):
            pairs.append(self._plain_call())
        hosts, elapsed = zip(*pairs, strict=True)
        return statistics.median(hosts), statistics.median(elapsed)

    def _traces(self, calls: int) -> list[_Trace]:
        device, spans = self._device, []
        assert device.tracer
        with device.tracer.recording(False, self._tool) as recording:
            # Its kernels show which stream is ours.
            device.timer.once(lambda: None)
            for _ in range(calls):
                self._set_cache()
                device.synchronize()
                began = time.monotonic_ns()
                self.run()
                returned = time.monotonic_ns()
                self.wait()
                spans.append(np.array([began, returned, time.monotonic_ns()]) - recording.began)
        (rows, texts), on_gpu = recording.events, recording.events.on_gpu()
        ours, api = on_gpu[np.argmin(on_gpu["correlation"])], rows[rows["kind"] == EventKind.CALL]
        found = []
        for began, returned, ended in spans:
            own = api[(api["start"] >= began) & (api["start"] <= ended)]
            work = on_gpu[np.isin(on_gpu["correlation"], own["correlation"])]
            inside, copies = own[own["start"] <= returned], work[work["kind"] == EventKind.COPY]
            only_queues = (
                (work[["device", "track"]] == ours[["device", "track"]]).all()
                and set(inside["correlation"]) == set(work["correlation"])
                and not any(texts[name].endswith("GraphLaunch") for name in inside["name"])
                and all(texts[name] == copy_name("device", "device") for name in copies["name"])
            )
            found.append(_Trace(work, bool(only_queues)))
        return found


def warm_up(device: Device, call: Callable[[], object]) -> None:
    """A first call may compile or autotune, and a second one capture a graph."""
    with listeners.unrecorded():
        for _ in range(2):
            wait_for(device, call())


def wait_for(device: Device, output: object) -> None:
    """JAX launches from threads of its own, so its work may not even be queued yet."""
    if jax := sys.modules.get("jax"):
        jax.block_until_ready(output)
    device.synchronize()


def _busy(work: np.ndarray) -> float:
    """Return the seconds in which any of these events was running."""
    track = Track.of("", EventKind.KERNEL, work, np.argsort(work["start"]))
    return 1e-9 * float(track.covered[-1])
