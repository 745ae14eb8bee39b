"""Collects hardware counters with CUPTI's range profiler, for each kernel that is launched.

We run the passes ourselves. CUPTI's own replay saves all of the GPU's memory, at 7 times the cost.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.cuda.profiling.metric_catalog import CollectionPlan
from workbench.devices.interfaces.profiler import CounterReader, KernelCounters
from workbench.support import interrupts

_RANGE_PER_KERNEL, _OUR_OWN_REPLAY = 1, 3


@contextmanager
def counter_reader(cupti: Cupti, context: Context, plan: CollectionPlan) -> Iterator[CounterReader]:
    """The first read is the slow one. The metrics cannot change: CUPTI would then give NaN."""
    # A timeline may have had to reset CUPTI since the last time.
    cupti.call("ProfilerInitialize")
    profiler = cupti.call("RangeProfilerEnable", ctx=context.address).pRangeProfilerObject
    try:
        yield _Reader(cupti, context, plan, profiler).read
    finally:
        # It fails after a fault, whose own error is the one to raise.
        with suppress(CuptiError):
            cupti.call("RangeProfilerDisable", pRangeProfilerObject=profiler)


class _Reader:
    def __init__(self, cupti: Cupti, context: Context, plan: CollectionPlan, profiler: int) -> None:
        self._cupti, self._context, self._plan = cupti, context, plan
        self._call = partial(cupti.call, pRangeProfilerObject=profiler)

    def read(
        self, prepare: Callable[[], None], run: Callable[[], None], most: int
    ) -> list[KernelCounters]:
        self._configure(most)
        finished = False
        while not finished:
            interrupts.check()
            prepare()
            self._context.wait()
            finished = self._one_pass(run)
        self._call("RangeProfilerDecodeData")
        image = {"pCounterDataImage": self._data, "counterDataImageSize": len(self._data)}
        total = self._cupti.call("RangeProfilerGetCounterDataInfo", **image).numTotalRanges
        return [self._plan.evaluate(self._data, position) for position in range(total)]

    def _configure(self, most: int) -> None:
        plan = self._plan
        size = self._call(
            "RangeProfilerGetCounterDataSize",
            pMetricNames=plan.name_array,
            numMetrics=len(plan.names),
            maxNumOfRanges=most,
            maxNumRangeTreeNodes=most,
        ).counterDataSize
        # CUPTI writes to it until it is given another, or is disabled.
        self._data = data = (ctypes.c_uint8 * size)()
        self._call(
            "RangeProfilerCounterDataImageInitialize", counterDataSize=size, pCounterData=data
        )
        self._call(
            "RangeProfilerSetConfig",
            configSize=len(plan.image),
            pConfig=plan.image,
            counterDataImageSize=size,
            pCounterDataImage=data,
            range=_RANGE_PER_KERNEL,
            replayMode=_OUR_OWN_REPLAY,
            maxRangesPerPass=most,
            numNestingLevels=1,
            minNestingLevel=1,
            targetNestingLevel=1,
        )

    def _one_pass(self, run: Callable[[], None]) -> bool:
        """Return whether it was the last."""
        try:
            self._call("RangeProfilerStart")
            # CUDA 12's CUPTI gives a kernel a range only inside one of ours, which is not counted.
            self._call("RangeProfilerPushRange", pRangeName="pass")
            run()
            self._context.wait()
            self._call("RangeProfilerPopRange")
        except BaseException:
            with suppress(CuptiError):
                self._call("RangeProfilerStop")
            raise
        return bool(self._call("RangeProfilerStop").isAllPassSubmitted)
