"""The figures by line of one launch: its instructions, their stall samples and their counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from workbench.analysis import metrics
from workbench.analysis.accesses import accesses_of, active_lanes_of
from workbench.devices.interfaces.profiler import InstructionCounter, Profiler
from workbench.errors import CompileError, DeviceError, KernelFaultError
from workbench.languages.stages import Disassembly
from workbench.model.launch.types import pointer_depth
from workbench.model.results.instructions import InstructionCounts
from workbench.model.results.profile import Profile
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.relocation import Regions
from workbench.runtime.memory.snapshot import arrays_of, handles_of

# Counting makes a kernel run up to this many times as long. The process has time to start, too.
_SLOWDOWN, _START_SECONDS = 1000, 60
_NOT_COUNTED = InstructionCounts(0, 0, 0, 0, 0, 0)
INEXACT = (
    "Line information changes this kernel's instructions, so the figures by line are of slightly "
    "other code than was timed."
)


def disassembling(launch: LaunchState, arch: str) -> Future[Disassembly]:
    """Compile with line information and disassemble, in the background."""
    threads = ThreadPoolExecutor(1, "workbench-disassemble")
    future = threads.submit(launch.definition.sass, arch, launch.settled, launch.adjoint)
    threads.shutdown(wait=False)
    return future


def with_code(profile: Profile, code: Future[Disassembly]) -> Profile:
    """Add the instructions, or else say why there are none."""
    try:
        found = code.result()
    except (CompileError, DeviceError) as error:
        return warned(profile, f"There is no SASS. {error}")
    profile = replace(profile, instructions=found.instructions)
    return profile if found.code.exact else warned(profile, INEXACT)


def warned(profile: Profile, warning: str) -> Profile:
    return replace(profile, warnings=(*profile.warnings, warning))


class LineCollector(NamedTuple):
    """Gets the figures by line of one launch. Its slow parts begin when it is made."""

    profiler: Profiler
    launch: LaunchState
    code: Future[Disassembly]
    counter: InstructionCounter | None

    @classmethod
    @contextmanager
    def started(
        cls, profiler: Profiler, launch: LaunchState, follows_pointers: bool
    ) -> Iterator[LineCollector]:
        code = disassembling(launch, launch.device.arch)
        declared = launch.call.function.declarations.values()
        has_addresses = handles_of(launch) or any(pointer_depth(each.type) for each in declared)
        with ExitStack() as stack:
            counter = None
            if not (follows_pointers or has_addresses):
                counter = stack.enter_context(closing(profiler.instruction_counter()))
            yield cls(profiler, launch, code, counter)

    def add_to(self, profile: Profile, prepare: Callable[[], None]) -> Profile:
        """`prepare` puts memory in the state that the launch starts from."""
        if self.counter:
            self.counter.open_device()
        profile = with_code(profile, self.code)
        if not profile.instructions:
            return profile
        seconds = profile.time or 1e-9 * profile.metrics[metrics.TIME]
        for add in (self._with_samples, self._with_counts):
            profile = add(profile, prepare, seconds)
        return profile

    def _with_samples(
        self, profile: Profile, prepare: Callable[[], None], seconds: float
    ) -> Profile:
        image = self.code.result().code.image
        try:
            stalls = self.profiler.sample_stalls(self.launch.call, image, prepare, seconds)
        except KernelFaultError:
            raise
        except DeviceError as error:
            return warned(profile, f"Stalls were not sampled by line. {error}")
        if not stalls:
            return warned(profile, "Stalls were not sampled by line: CUPTI gave no sample.")
        code = (each._replace(stalls=stalls.get(each.offset, {})) for each in profile.instructions)
        return replace(profile, instructions=tuple(code))

    def _with_counts(
        self, profile: Profile, prepare: Callable[[], None], seconds: float
    ) -> Profile:
        start = "Sectors, bank conflicts and active lanes are for the whole kernel and not by line"
        if self.counter is None:
            return warned(
                profile, f"{start}, since it follows addresses that are stored in memory."
            )
        call, image = self.launch.call, self.code.result().code.image
        arrays = [*arrays_of(self.launch, "wb.profile cannot copy"), call.scratch]
        prepare()
        try:
            regions = Regions([each for each in arrays if each]).buffers
            counts = self.counter.count(call, image, regions, _START_SECONDS + _SLOWDOWN * seconds)
        except KernelFaultError:
            raise
        except DeviceError as error:
            return warned(profile, f"{start}, since counting failed: {str(error).rstrip('.')}.")
        code = tuple(
            each._replace(counts=counts.get(each.offset, _NOT_COUNTED))
            for each in profile.instructions
        )
        by_line = {"accesses": accesses_of(code), "active_lanes": active_lanes_of(code)}
        return replace(profile, instructions=code, **by_line)  # type: ignore[arg-type]
