"""`wb.lift`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TypeVar

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError, LiftError, WorkbenchError, warn
from workbench.lifting.from_binary import from_binary
from workbench.lifting.from_source import from_source
from workbench.lifting.lifted_launch import LiftedLaunch
from workbench.lifting.recording import Recorded, Recorder
from workbench.lifting.replay_process import ReplayProcess
from workbench.model import live_objects
from workbench.runtime import listeners
from workbench.runtime.interception import intercepting
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import memory_of, preserved
from workbench.runtime.work import Runnable, as_work, require_plain_function
from workbench.support.numbers import whole_number
from workbench.support.text import brief

W = TypeVar("W", bound=Runnable)


def lift(
    work: Runnable | Callable[[], object], name: str = "", occurrence: int = 0
) -> LiftedLaunch:
    """Run code once, and return one of its kernels as a `Launch`, whatever library launched it.

    `work` is a function with no arguments, or a launch or a graph, whose arrays are put back
    afterwards. Of the launches whose name has the text `name`, this takes the one at `occurrence`,
    counted from 0. `wb.timeline(work).kernels` has the names.

    The launch owns a copy of the memory that the kernel was given, as it was just before. It is
    replayed, and raises `LiftError` with the reason unless it gives the original's output.

        cmd = wb.lift(step, "layer_norm")
        wb.profile(cmd), wb.save(cmd, "layer_norm.wbl")
    """
    if not isinstance(name, str):
        raise ArgumentTypeError(f"name must be part of a kernel's name, but got {brief(name)}.")
    occurrence = whole_number("occurrence", occurrence)
    return live_objects.note(_lifted(work, name, occurrence))


def with_own_code(work: W) -> W | LiftedLaunch:
    """Lift a graph's node that borrows another library's code. Anything else stays as it is."""
    is_borrowed = isinstance(work, Launch) and work.state.definition.is_borrowed
    return _lifted(work, "", 0) if is_borrowed else work


def _lifted(work: Runnable | Callable[[], object], name: str, occurrence: int) -> LiftedLaunch:
    if not isinstance(work, Runnable):
        require_plain_function(work, "wb.lift", "wb.lift(step, name)")
    if any(isinstance(each, Recorder) for each in listeners.recorders):
        raise DeviceError("Another wb.lift is running its code. Call this one before or after it.")
    device = work.device if isinstance(work, Runnable) else get_device()
    # The code itself may capture, so this is only a check.
    with capture_rules.outside_captures("wb.lift"):
        process = ReplayProcess(device)
    with closing(process):
        recorded = _record(device, work, Recorder(device, name, occurrence, process.start))
        with (
            capture_rules.outside_captures("wb.lift"),
            listeners.unrecorded(),
            device.executor.use_stream(None),
        ):
            try:
                lifted = _verified(recorded, process)
            except LiftError as reason:
                raise LiftError(f"Kernel '{recorded.name}' cannot be lifted. {reason}") from None
    if not lifted.deterministic:
        warn(
            f"Kernel '{lifted.kernel.name}' is not deterministic: its replays differ from each "
            "other, and from the original by no more than that."
        )
    return lifted


def _record(device: Device, work: Runnable | Callable[[], object], recorder: Recorder) -> Recorded:
    assert device.lifter
    with _runner(work, recorder) as run, _listening(recorder):
        with device.lifter.watching(recorder) as unseen_graphs:
            # What it returns is often the kernel's output, whose size and type it tells.
            result = run()
            graphs = unseen_graphs()
        recorded = recorder.result(graphs)
        del result
    return recorded


@contextmanager
def _runner(
    work: Runnable | Callable[[], object], recorder: Recorder
) -> Iterator[Callable[[], object]]:
    """A graph's nodes run one at a time, since a graph that runs cannot be stopped."""
    if not isinstance(work, Runnable):
        yield work
        return
    steps = as_work(work)
    with capture_rules.outside_captures("wb.lift"):
        steps.compile()
        with preserved(steps.device, memory_of(steps, "wb.lift").buffers):
            hook = steps.hook()
            runners: Sequence[Callable[[], None]] = steps.step_runners()

            def run() -> None:
                if hook:
                    hook()
                for step, runner in zip(steps.steps(), runners, strict=True):
                    if isinstance(step, LaunchState):
                        recorder.add(step)
                    runner()

            yield run


@contextmanager
def _listening(recorder: Recorder) -> Iterator[None]:
    with ExitStack() as stack:
        for each in (listeners.recorders, listeners.active):
            each.append(recorder)
            stack.callback(each.remove, recorder)
        stack.enter_context(intercepting())
        yield


def _verified(recorded: Recorded, process: ReplayProcess) -> LiftedLaunch:
    """A launch with its source is worth more, since it can be compiled again."""
    if recorded.with_source:
        try:
            return from_source(recorded, recorded.with_source())
        except WorkbenchError as reason:
            if recorded.binary is None:
                raise LiftError(str(reason)) from None
            lifted = from_binary(recorded, process)
            warn(f"Kernel '{recorded.name}' was lifted without its source. {reason}")
            return lifted
    return from_binary(recorded, process)
