"""CUPTI as a device's profiler, and the reasons why it may be unable to work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_uint8
from functools import cached_property, lru_cache

import numpy as np

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.counters import counter_reader
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError, text_at
from workbench.devices.cuda.profiling.instruction_counts import CountingProcess
from workbench.devices.cuda.profiling.metric_catalog import MetricCatalog
from workbench.devices.cuda.profiling.stall_sampling import sample_stalls
from workbench.devices.cuda.profiling.turns import turn_at
from workbench.devices.cuda.profiling.unavailable import explained
from workbench.devices.cuda.timing.monitor import Monitor
from workbench.devices.cuda.tracing import activity
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.profiler import (
    CounterReader,
    InstructionCounter,
    LaunchedKernel,
    NoCountersError,
    Profiler,
    SampledStalls,
)
from workbench.interop.patches import Shared
from workbench.model.launch.bounds import dim3


class CudaProfiler(Profiler):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._turn = Shared(lambda: turn_at(context.uuid().hex()))
        self._plan = lru_cache(maxsize=8)(lambda names: self._catalog.plan(names))

    @contextmanager
    def _in_use(self) -> Iterator[Cupti]:
        with library.in_use("wb.profile") as cupti, self._turn(), self._context.current():
            try:
                yield cupti
            except CuptiError as error:
                # A kernel's fault shows in CUPTI as an unknown error.
                self._context.wait()
                raise NoCountersError(explained(error)) from None

    @cached_property
    def _catalog(self) -> MetricCatalog:
        cupti, context = library.loaded(), self._context
        chip, ask = cupti.chip_name(context.index), "ProfilerGetCounterAvailability"
        size = cupti.call(ask, ctx=context.address).counterAvailabilityImageSize
        image = (c_uint8 * size)()
        cupti.call(
            ask,
            ctx=context.address,
            counterAvailabilityImageSize=size,
            pCounterAvailabilityImage=image,
        )
        return MetricCatalog(cupti, chip, image)

    @cached_property
    def _monitor(self) -> Monitor:
        return Monitor(self._context)

    def is_shared(self) -> bool:
        return self._monitor.processes() != 1

    def metric_names(self, required: Iterable[str], optional: Iterable[str] = ()) -> list[str]:
        with self._in_use():
            asked = [full for name in required for full in self._catalog.full_names(name)]
            return list(dict.fromkeys([*self._catalog.present(optional), *asked]))

    @contextmanager
    def counters(self, names: Sequence[str]) -> Iterator[CounterReader]:
        with (
            self._in_use() as cupti,
            counter_reader(cupti, self._context, self._plan(tuple(names))) as read,
        ):
            yield read

    def launched_by(self, run: Callable[[], None]) -> list[LaunchedKernel]:
        # This takes no subscription, so whatever torch.profiler has left behind can stay.
        context, kind = self._context, activity.KERNEL
        with self._in_use() as cupti, activity.collected(cupti, context, [kind]) as records:
            run()
        own = records[kind][records[kind]["deviceId"] == context.index]
        return [
            LaunchedKernel(
                text_at(int(each["name"])),
                dim3([int(each[f"grid{axis}"]) for axis in "XYZ"]),
                dim3([int(each[f"block{axis}"]) for axis in "XYZ"]),
                int(each["registersPerThread"]),
                int(each["staticSharedMemory"]),
                int(each["dynamicSharedMemory"]),
            )
            for each in np.sort(own, order=["correlationId", "start"])
        ]

    def sample_stalls(
        self, call: Call, image: bytes, prepare: Callable[[], None], seconds: float
    ) -> SampledStalls:
        with self._in_use() as cupti:
            return sample_stalls(cupti, self._context, call, image, prepare, seconds)

    def instruction_counter(self) -> InstructionCounter:
        return CountingProcess(self._context, library.loaded().path)
