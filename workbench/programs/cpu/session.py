"""The state of CUDA's runtime for one program: its errors, handles, and work under way."""

from __future__ import annotations

import mmap
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, NoReturn, TypeVar

from workbench.programs.connection import Backtrace, Connection, Request
from workbench.programs.cpu.errors import ApiError, Code
from workbench.programs.cpu.kernels import Kernels
from workbench.programs.cpu.memory import Allocation, DeviceMemory
from workbench.programs.cpu.mistakes import Mistakes
from workbench.programs.recording import LaunchRecorder
from workbench.support.numbers import round_up

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., "int | None"])
Work = Callable[[], None]

# By the name in a program's request. Each takes the session and the request's words.
HANDLERS: dict[str, Callable[..., int | None]] = {}

# These calls work after a kernel's fault.
_NOT_STICKY = {"start", "signal", "free", "kernel", "variable", "cudaDeviceReset"}
_NOT_STICKY |= {"cudaGetDevice", "cudaGetDeviceCount", "cudaGetDeviceProperties"}
_NOT_STICKY |= {"cudaGetLastError", "cudaPeekAtLastError"}
# The legacy and per-thread default streams.
DEFAULT_STREAMS = (0, 1, 2)
# Linux's default limit is 65,530 mappings, and the program needs some of its own.
_MOST_MAPPINGS, _COUNT_MAPPINGS_EVERY = 50_000, 4_000


def api(*names: str) -> Callable[[Handler], Handler]:
    """Decorate the function that answers these calls. It gives None for success."""

    def add(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return add


@dataclass(eq=False)
class Stream:
    """Work runs as soon as it is queued, which is one of the orders that CUDA allows."""

    is_blocking: bool = True
    capture: Capture | None = None


@dataclass(eq=False)
class Capture:
    """`waits` has, for each stream in it, how much of each stream's work it has waited for."""

    origin: Stream
    mode: int
    thread: int
    work: list[Work] = field(default_factory=list)
    waits: dict[Stream, dict[Stream, int]] = field(default_factory=dict)
    is_invalid: bool = False


class InFlight(NamedTuple):
    """Addresses that a GPU might still be writing."""

    written: range
    writer: str
    backtrace: Backtrace

    @property
    def pages(self) -> range:
        start, end = self.written.start, self.written.stop
        return range(start - start % mmap.PAGESIZE, round_up(end, mmap.PAGESIZE))


class FailedLaunch(NamedTuple):
    backtrace: Backtrace
    what: str


class Session:
    """A kernel's `fault` stays unknown to the program until it waits, and is then `sticky`."""

    host: Connection

    def __init__(
        self, memory: DeviceMemory, kernels: Kernels, recorder: LaunchRecorder, mistakes: Mistakes
    ) -> None:
        self.memory, self.kernels = memory, kernels
        self.recorder, self.mistakes = recorder, mistakes
        self.fault: Code | None = None
        self.sticky: Code | None = None
        self.starts = 0
        self.has_crashed = False
        # The seconds spent on compiling, recording and checking, which events leave out.
        self.overhead = 0.0
        self.last_errors: dict[int, int] = {}
        self.unchecked: dict[int, Counter[FailedLaunch]] = {}
        # What kernels have printed, with its descriptor and its launch.
        self.unprinted: list[tuple[int, str, Backtrace]] = []
        self.in_flight: list[InFlight] = []
        self.mirrored: list[Allocation] = []
        self.captures: list[Capture] = []
        self.limits: dict[int, int] = {}
        self.waiting: list[Request] = []
        self._objects: dict[int, Any] = {}
        self._handles = count(0x1000, 0x10)
        self._protections = count(1)

    @property
    def here(self) -> Backtrace:
        return self.waiting[-1].backtrace

    def answer(self, request: Request) -> int:
        """A call that is interrupted stays in `waiting`, to name its line."""
        self.waiting.append(request)
        try:
            if self.sticky and request.name not in _NOT_STICKY:
                raise ApiError(self.sticky)
            result = HANDLERS[request.name](self, *request.words) or 0
        except ApiError as error:
            result = self.last_errors[request.thread] = error.code
            if error.reason:
                self.mistakes.warn(self.here, f"{self.name} gave {error.code}: {error.reason}")
        self.waiting.pop()
        return result

    @property
    def name(self) -> str:
        return self.waiting[-1].name

    @property
    def thread(self) -> int:
        return self.waiting[-1].thread

    @contextmanager
    def as_overhead(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.overhead += time.perf_counter() - start

    def refuse(self, kind: str, what: str, advice: str, code: Code = Code.InvalidValue) -> NoReturn:
        """Fail the call for a mistake. `what` follows its name."""
        self.mistakes.add(kind, self.here, f"{self.name} {what}", advice)
        raise ApiError(code)

    def give(self, layout: str, address: int, *values: float) -> None:
        """Store a call's result."""
        if not address:
            raise ApiError(Code.InvalidValue, "the pointer for its result is null.")
        if (found := self.memory.find(address)) and found.freed:
            what = f"would store its result in {self.mistakes.describe_freed(found)}."
            self.refuse("use_after_free", what, "Free memory after its last use.")
        if found and not found.is_on_host:
            what = f"would store its result in {self.mistakes.describe(found)}."
            advice = "The host cannot write there. Use a host variable, and then cudaMemcpy that."
            self.refuse("device_pointer", what, advice)
        self.host.store(layout, address, *values)

    def mirror_at(self, pointer: int) -> Allocation | None:
        """Return the device's copy of the registered memory or managed variable at an address."""
        return next(
            (each for each in self.mirrored if 0 <= pointer - each.mirror < each.size), None
        )

    def mirror_near(self, pointer: int) -> Allocation | None:
        """Return the nearest one, if a pointer is no further from it than its size, or a page."""

        def distance(each: Allocation) -> int:
            return max(each.mirror - pointer, pointer - (each.mirror + each.size - 1), 0)

        near = (
            e for e in self.mirrored if distance(e) <= min(max(e.size, mmap.PAGESIZE), e.margin)
        )
        return min(near, key=distance, default=None)

    # Handles.

    def new_handle(self, made: object) -> int:
        self._objects[handle := next(self._handles)] = made
        return handle

    def get(self, kind: type[T], handle: int, code: Code = Code.InvalidResourceHandle) -> T:
        if not isinstance(found := self._objects.get(handle), kind):
            raise ApiError(code, f"its {kind.__name__.lower()} was never created, or is destroyed.")
        return found

    def find(self, handle: int) -> object:
        return self._objects.get(handle)

    def destroy(self, kind: type[T], handle: int, code: Code = Code.InvalidResourceHandle) -> T:
        found = self.get(kind, handle, code)
        del self._objects[handle]
        return found

    def forget_handles(self) -> None:
        self._objects.clear()

    # Order.

    def stream(self, handle: int) -> Stream:
        if handle not in DEFAULT_STREAMS:
            return self.get(Stream, handle)
        for capture in self.captures if handle != DEFAULT_STREAMS[-1] else ():
            if any(each.is_blocking for each in capture.waits):
                capture.is_invalid = True
                raise ApiError(
                    Code.StreamCaptureImplicit, "the default stream cannot be used in a capture."
                )
        return self._objects.setdefault(handle, Stream())  # type: ignore[no-any-return]

    def queue(self, handle: int, work: Work) -> None:
        stream = self.stream(handle)
        if (capture := stream.capture) is None:
            if not self.fault:
                work()
            return
        if capture.is_invalid:
            raise ApiError(Code.StreamCaptureInvalidated)
        capture.work.append(work)
        capture.waits[stream][stream] = len(capture.work)

    def forbid_in(self, captures: list[Capture]) -> None:
        for each in captures:
            each.is_invalid = True
        if captures:
            raise ApiError(Code.StreamCaptureUnsupported, "it is not allowed during a capture.")

    def synchronize(self) -> None:
        """Wait for the device. Waiting for any work counts as waiting for all of it."""
        self.release_pages()
        self.print_kernels_output()
        if self.fault:
            self.sticky = self.fault
            raise ApiError(self.sticky)

    def print_kernels_output(self) -> None:
        texts, self.unprinted = self.unprinted, []
        for descriptor, text, _ in texts:
            self.host.print(descriptor, text)

    def hold(self, written: range, writer: str, backtrace: Backtrace) -> None:
        """Keep the host from the addresses that the device wrote, until it waits."""
        held = InFlight(written, writer, backtrace)
        if held not in self.in_flight[-8:]:
            self.in_flight.append(held)
            self.protect(held.pages, is_accessible=False)

    def release_pages(self) -> None:
        held, self.in_flight = self.in_flight, []
        for pages in {each.pages for each in held}:
            self.protect(pages, is_accessible=True)

    def protect(self, pages: range, is_accessible: bool) -> None:
        """Each change can split a mapping in three, and Linux allows a process only so many."""
        is_due = next(self._protections) % _COUNT_MAPPINGS_EVERY == 0
        if is_due and self.host.process.mappings > _MOST_MAPPINGS:
            earlier = self.memory.given_to_host
            self.host.protect(earlier.start, len(earlier), is_accessible=True)
            self.mistakes.note(
                "The program has too many managed or pinned allocations to guard each one. On the "
                "earlier ones, a host access out of bounds or after a free was not looked for."
            )
        self.host.protect(pages.start, len(pages), is_accessible)
