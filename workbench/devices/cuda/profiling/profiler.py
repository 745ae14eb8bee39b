"""CUPTI as a device's profiler, and the reasons why it may be unable to work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_uint8
from functools import cache, cached_property, lru_cache

from cuda import pathfinder

from workbench.devices.cuda.context import Context
from workbench.devices.cuda.probe import cuda_major
from workbench.devices.cuda.profiling.activity import launched_by
from workbench.devices.cuda.profiling.counters import counter_reader
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.cuda.profiling.instruction_counts import CountingProcess
from workbench.devices.cuda.profiling.metric_catalog import MetricCatalog
from workbench.devices.cuda.profiling.stall_sampling import sample_stalls
from workbench.devices.cuda.profiling.unavailable import explained
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.profiler import (
    CounterReader,
    InstructionCounter,
    LaunchedKernel,
    NoCountersError,
    Profiler,
    StallSamples,
)
from workbench.interop import torch_internals

# CUPTI's state belongs to the whole process.
_lock = threading.RLock()


@cache
def _library() -> Cupti:
    """Use the one that is loaded already, as PyTorch's is."""
    install = f'pip install "cuda-toolkit[cupti]=={cuda_major()}.*"'
    try:
        cupti = Cupti(str(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path))
    except (RuntimeError, OSError):
        raise NoCountersError(
            f"CUPTI, which reads the counters, did not load. Run: {install}"
        ) from None
    if not cupti.has("RangeProfilerEnable"):
        raise NoCountersError(
            f"The CUPTI in this process, '{cupti.path}', is older than CUDA 12.6. Update the "
            f"package that loaded it, such as PyTorch, or run: {install} --upgrade"
        )
    return cupti


class CudaProfiler(Profiler):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._plan = lru_cache(maxsize=8)(lambda names: self._catalog.plan(names))

    @contextmanager
    def _in_use(self) -> Iterator[Cupti]:
        if torch_internals.is_profiling():
            raise NoCountersError(
                "torch.profiler is recording, and each profiler would spoil the other's results. "
                "Call this before or after it."
            )
        with _lock, self._context.current():
            try:
                yield _library()
            except CuptiError as error:
                # A kernel's fault shows in CUPTI as an unknown error.
                self._context.wait()
                raise NoCountersError(explained(error)) from None

    @cached_property
    def _catalog(self) -> MetricCatalog:
        cupti, context = _library(), self._context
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
        with self._in_use() as cupti:
            return launched_by(cupti, self._context, run)

    def sample_stalls(
        self, call: Call, image: bytes, prepare: Callable[[], None], seconds: float
    ) -> StallSamples:
        with self._in_use() as cupti:
            return sample_stalls(cupti, self._context, call, image, prepare, seconds)

    def instruction_counter(self) -> InstructionCounter:
        return CountingProcess(self._context, _library().path)
