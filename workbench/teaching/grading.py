"""`first_mistake`: grades a reader's kernel by checking and running a launch of it."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from workbench.debug.checking import check
from workbench.debug.tracing import trace
from workbench.errors import ArgumentValueError, UnknownNameError, WorkbenchError
from workbench.model.launch.bounds import Dim3
from workbench.model.results.findings import Finding, Report
from workbench.runtime.launch.launch import Launch
from workbench.runtime.memory.transfers import to_numpy
from workbench.support import interrupts
from workbench.support.context_variables import set_to
from workbench.support.text import brief
from workbench.tuning.verify.float_tolerances import float_lanes, precision_of

_NOTED: ContextVar[list[str] | None] = ContextVar("noted", default=None)


class _Deadline(threading.Event):
    """Is set after some CPU time of this thread, so compiling and a busy machine do not count."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._end = time.thread_time() + seconds

    def is_set(self) -> bool:
        return time.thread_time() > self._end


@contextmanager
def noting_mistakes() -> Iterator[list[str]]:
    """Give a list that collects what `first_mistake` finds meanwhile."""
    noted: list[str] = []
    with set_to(_NOTED, noted):
        yield noted


def first_mistake(
    cmd: Launch,
    expected: Mapping[str, Any],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    timeout: float = 5.0,
) -> str | None:
    """Return what `wb.check` finds, else the first output that is not as `expected`, else None.

    The text quotes the kernel's lines that it means. Threads that use one element of an argument
    usually have a wrong index, so there the wrong output comes first.

    On a GPU the launch is run, on its own arrays, only if the check finds nothing within `timeout`
    seconds. So neither a stray access nor an endless loop reaches it. Integers must be equal.
    Floats get `rtol=1e-4` and `atol=1e-6` by default, or more if they have 16 bits or fewer.
    """
    if not isinstance(expected, Mapping) or not expected:
        raise ArgumentValueError(
            f"expected must map at least one argument's name to its right value, but got "
            f"{brief(expected)}. To look only for bad accesses and races, use wb.check."
        )
    mistake = _first_mistake(cmd, expected, rtol, atol, timeout)
    if mistake and (noted := _NOTED.get()) is not None:
        noted.append(mistake)
    return mistake


def _first_mistake(
    cmd: Launch, expected: Mapping[str, Any], rtol: float | None, atol: float | None, timeout: float
) -> str | None:
    deadline = _Deadline(timeout)
    try:
        with interrupts.stopped_by(deadline):
            report = check(cmd)
    except KeyboardInterrupt as stop:
        if not deadline.is_set():
            raise
        return f"It was still running after {timeout:g} s. Does a loop never end? {stop}"
    for finding in report.findings:
        if not _is_shared_element(finding, cmd):
            return finding.message + _lines_of(finding, report)
    if missing := [name for name in expected if name not in cmd.args]:
        raise missing_parameter(cmd, missing[0])
    if not report.findings:
        name, wrong = _wrong_output(cmd, expected, rtol, atol)
        return wrong and wrong + _where_written(cmd, name)
    wrong = _wrong_output(cmd, expected, rtol, atol)[1] if cmd.device.emulated else None
    return "\n".join(filter(None, (wrong, _shared_element(report.findings[0], report, cmd))))


def missing_parameter(cmd: Launch, name: object) -> UnknownNameError:
    return UnknownNameError(
        f"Kernel '{cmd.kernel.name}' needs a parameter named {name!r}. Its parameters are "
        f"{', '.join(cmd.args)}."
    )


def quoted_lines(source: str, numbers: Iterable[int]) -> str:
    """Return these lines of the source, each on a new line and after its number."""
    lines = source.split("\n")
    return "".join(f"\n    {n}: `{lines[n - 1].strip()}`" for n in numbers if 0 < n <= len(lines))


def _lines_of(finding: Finding, report: Report) -> str:
    numbers = {place.line for place in finding.places if place.file == report.filename}
    return quoted_lines(report.source, sorted(numbers))


def _is_shared_element(finding: Finding, cmd: Launch) -> bool:
    """Tell whether it is a race of two threads for one element of an argument."""
    return (
        (finding.kind, finding.space, len(finding.places)) == ("race", "global", 2)
        and finding.name in cmd.args
        and finding.places[0].block + finding.places[0].thread
        != finding.places[1].block + finding.places[1].thread
    )


def _shared_element(finding: Finding, report: Report, cmd: Launch) -> str:
    def position(index: Dim3, extent: Dim3) -> str:
        axes = 3 if extent[2] > 1 else 2 if extent[1] > 1 else 1
        return str(index[0] if axes == 1 else tuple(index[:axes]))

    first, second = (
        f"thread {position(each.thread, cmd.bounds.block)} of block "
        f"{position(each.block, cmd.bounds.grid)}"
        for each in sorted(finding.places, key=lambda each: (each.block[::-1], each.thread[::-1]))
    )
    return (
        f"{first.capitalize()} and {second} both use element {finding.index} of `{finding.name}`, "
        f"and at least one of them changes it.{_lines_of(finding, report)}"
    )


def _wrong_output(
    cmd: Launch, expected: Mapping[str, Any], rtol: float | None, atol: float | None
) -> tuple[str, str | None]:
    """Run the launch. Returns the name of the first wrong output, and what is wrong or None."""
    # Copy them first, since they may be the launch's own arrays.
    right = {name: to_numpy(value) for name, value in expected.items()}
    cmd.launch()
    for name in right:
        if wrong := _difference(name, to_numpy(cmd.args[name]), right[name], rtol, atol):
            return name, wrong
    return "", None


def _where_written(cmd: Launch, name: str) -> str:
    """Quote the lines at which the first block writes an argument."""
    try:
        # The arrays have changed since the check, so its loops may no longer end.
        with interrupts.stopped_by(deadline := _Deadline(1.0)):
            patterns = trace(cmd).patterns
    except WorkbenchError:
        return ""
    except KeyboardInterrupt:
        if not deadline.is_set():
            raise
        return ""
    writes = (each for each in patterns if each.array == name and each.access != "read")
    lines = {each.line_in(cmd.kernel.definition.filename) or 0 for each in writes}
    quote = quoted_lines(cmd.kernel.source, sorted(lines))
    return quote and f" `{name}` is written here:{quote}"


def _is_close(got: Any, right: Any, rtol: float | None, atol: float | None) -> Any:
    if (lane := next(float_lanes(got.dtype), None)) is None or got.dtype.names:
        return got == right
    usual = 1e-4, 1e-6
    if lane.width <= 2:
        got, right, precision = got.astype(float), right.astype(float), precision_of(lane)
        typical = np.abs(np.nan_to_num(right, posinf=0, neginf=0)).sum() / max(right.size, 1)
        usual = precision.rtol, precision.epsilon * typical
    rtol, atol = usual[0] if rtol is None else rtol, usual[1] if atol is None else atol
    return np.isclose(got, right, rtol, atol, equal_nan=True)


def _difference(
    name: str, got: Any, right: Any, rtol: float | None, atol: float | None
) -> str | None:
    if got.size != right.size:
        raise ArgumentValueError(f"'{name}' has shape {got.shape}, but {right.shape} is expected.")
    right = right.reshape(got.shape)
    wrong = ~_is_close(got, right, rtol, atol)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0])
    return (
        f"`{name}[{', '.join(map(str, first))}]` is {got[first]!s}, but should be "
        f"{right[first]!s}. Wrong elements: {wrong.sum():,} of {wrong.size:,}."
    )
