"""The figures by line of one launch: its instructions, their stall samples and their counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from math import prod
from typing import NamedTuple

from workbench.analysis.accesses import accesses_of, active_lanes_of
from workbench.devices.compiling.program import MachineCode
from workbench.devices.interfaces.profiler import InstructionCounter, Profiler, StallSamples
from workbench.errors import CompileError, DeviceError, KernelFaultError
from workbench.languages.stages import Disassembly
from workbench.model.launch.types import pointer_depth
from workbench.model.results.instructions import InstructionCounts
from workbench.model.results.metrics import ACTIVE_CYCLES, MULTIPROCESSORS
from workbench.model.results.profile import Profile
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.relocation import Regions
from workbench.runtime.memory.snapshot import arrays_of, handles_of

# Counting makes a kernel run up to this many times as long. The process has time to start, too.
_SLOWDOWN, _START_SECONDS = 1000, 60
# On an H100 or H200, a whole set has 0.8 to 1.05 times the samples that are due.
_SAMPLING_TRIES, _LEAST_SHARE, _TOO_FEW_TO_JUDGE = 3, 0.4, 1000
_NOT_RUN = InstructionCounts(0, 0, 0, 0, 0, 0)
_NOT_COUNTED = "Sectors, bank conflicts and active lanes were not counted by line"
INEXACT = (
    "Line information changes this kernel's instructions, so the figures by line are of slightly "
    "other code than was timed."
)


class Compiling(NamedTuple):
    """A launch's code with line information, and then its instructions, made in the background."""

    code: Future[MachineCode]
    disassembly: Future[Disassembly]

    @classmethod
    def start(cls, launch: LaunchState, arch: str) -> Compiling:
        thread, definition = ThreadPoolExecutor(1, "workbench-disassemble"), launch.definition
        code = thread.submit(definition.machine_code, arch, launch.settled, launch.adjoint)
        disassembly = thread.submit(lambda: definition.disassembled(code.result()))
        thread.shutdown(wait=False)
        return cls(code, disassembly)

    def image(self) -> bytes | None:
        """Wait for the code. `with_code` says why there is none."""
        return None if self.code.exception() else self.code.result().image


def with_code(profile: Profile, compiling: Compiling) -> Profile:
    """Add the instructions, or else say why there are none."""
    try:
        found = compiling.disassembly.result()
    except (CompileError, DeviceError) as error:
        return warned(profile, f"There is no SASS. {error}")
    profile = replace(profile, instructions=found.instructions)
    return profile if found.code.exact else warned(profile, INEXACT)


def warned(profile: Profile, warning: str) -> Profile:
    return replace(profile, warnings=(*profile.warnings, warning))


class ByInstruction(NamedTuple):
    """Figures by an instruction's offset. `notes` say why any are missing."""

    stalls: StallSamples
    counts: dict[int, InstructionCounts]
    notes: list[str]


def with_figures(profile: Profile, compiling: Compiling, figures: ByInstruction | None) -> Profile:
    """Add the instructions, each with its figures."""
    profile = with_code(profile, compiling)
    if figures is None:
        return profile
    stalls, counts, notes = figures
    code = tuple(
        each._replace(
            stalls=stalls.get(each.offset, {}),
            counts=counts.get(each.offset, _NOT_RUN) if counts else None,
        )
        for each in profile.instructions
    )
    return replace(
        profile,
        instructions=code,
        accesses=accesses_of(code),
        active_lanes=active_lanes_of(code),
        warnings=(*profile.warnings, *notes),
    )


class LineCollector(NamedTuple):
    """Gets the figures by instruction of one launch. Its slow part begins when it is made."""

    profiler: Profiler
    launch: LaunchState
    counter: InstructionCounter | None

    @classmethod
    @contextmanager
    def started(
        cls, profiler: Profiler, launch: LaunchState, follows_pointers: bool
    ) -> Iterator[LineCollector]:
        declared = launch.call.function.declarations.values()
        has_addresses = handles_of(launch) or any(pointer_depth(each.type) for each in declared)
        with ExitStack() as stack:
            counter = None
            if not (follows_pointers or has_addresses):
                counter = stack.enter_context(closing(profiler.instruction_counter()))
            yield cls(profiler, launch, counter)

    def collect(self, profile: Profile, image: bytes, prepare: Callable[[], None]) -> ByInstruction:
        """`prepare` puts memory in the state that the launch starts from."""
        if self.counter:
            self.counter.open_device()
        assert profile.time
        found = ByInstruction({}, {}, [])
        with _noting("Stalls were not sampled by line", found.notes):
            found.stalls.update(self._stalls(profile, image, prepare))
        with _noting(_NOT_COUNTED, found.notes):
            prepare()
            found.counts.update(self._counts(image, profile.time))
        return found

    def _stalls(self, profile: Profile, image: bytes, prepare: Callable[[], None]) -> StallSamples:
        """CUPTI sometimes loses samples with no error. The rest may be from one part of the run."""
        assert profile.time
        cycles = prod(profile.metrics.get(each, 0) for each in (ACTIVE_CYCLES, MULTIPROCESSORS))
        for _ in range(_SAMPLING_TRIES):
            samples, rate = self.profiler.sample_stalls(
                self.launch.call, image, prepare, profile.time
            )
            got, due = sum(sum(each.values()) for each in samples.values()), rate * cycles
            if got and (got >= _LEAST_SHARE * due or due < _TOO_FEW_TO_JUDGE):
                return samples
        raise DeviceError(f"CUPTI gave only {got:,} of about {due:,.0f} samples")

    def _counts(self, image: bytes, seconds: float) -> dict[int, InstructionCounts]:
        if self.counter is None:
            raise DeviceError("the kernel follows addresses that are stored in memory")
        call = self.launch.call
        arrays = filter(None, [*arrays_of(self.launch, "wb.profile cannot copy"), call.scratch])
        timeout = _START_SECONDS + _SLOWDOWN * seconds
        return self.counter.count(call, image, Regions(list(arrays)).buffers, timeout)


@contextmanager
def _noting(consequence: str, notes: list[str]) -> Iterator[None]:
    """The counters for the whole kernel are worth having, even if a figure by line fails."""
    try:
        yield
    except KernelFaultError:
        raise
    except DeviceError as error:
        notes.append(f"{consequence}: {str(error).rstrip('.')}.")
