"""Measures the energy of work by NVML's counter, which covers the whole board.

The counter moves only every 100 ms or so. So the work runs in a loop, and the power is taken from
one of its steps to a later one. Reading it only at the start and the end would be off by a fifth.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

import cupy

from workbench.errors import DeviceError
from workbench.support import interrupts

# The power settles during the first span, and is measured over the second.
_SETTLING_SECONDS, _MEASURED_SECONDS, _LONGEST_WAIT = 0.15, 0.39, 5.0
_IN_FLIGHT = 3


def energy_of_batch(queue: Callable[[], None], joules: Callable[[], float]) -> float:
    """Return the joules of one call of `queue`, which must keep the GPU busy for about 10 ms."""
    stream, start = cupy.cuda.get_current_stream(), time.perf_counter()
    in_flight: deque[cupy.cuda.Event] = deque()
    # When the counter moved and to what, and the end of each batch from its first move on.
    steps: list[tuple[float, float]] = []
    ends: list[cupy.cuda.Event] = []
    last = joules()
    while len(ends) < 2 or len(steps) < 2 or steps[-1][0] - steps[0][0] < _MEASURED_SECONDS:
        interrupts.check()
        while in_flight and in_flight[0].done:
            end = in_flight.popleft()
            ends += [end] if steps else []
        while len(in_flight) < _IN_FLIGHT:
            queue()
            in_flight.append(stream.record())
        reading, now = joules(), time.perf_counter()
        if reading != last and now > start + _SETTLING_SECONDS:
            steps.append((now, reading))
        elif not steps and now > start + _LONGEST_WAIT:
            raise DeviceError("Energy cannot be measured: this GPU's energy counter does not move.")
        last = reading
    stream.synchronize()
    watts = (steps[-1][1] - steps[0][1]) / (steps[-1][0] - steps[0][0])
    seconds = 1e-3 * float(cupy.cuda.get_elapsed_time(ends[0], ends[-1])) / (len(ends) - 1)
    return watts * seconds
