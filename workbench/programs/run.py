"""`wb.run`: compiles and runs a whole CUDA program."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import IO, Any

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, ArgumentValueError, DeviceError
from workbench.model import live_objects
from workbench.model.results.run import Run
from workbench.programs.named_texts import write_files
from workbench.programs.process import RunOptions
from workbench.programs.sources import Given, Sources
from workbench.support.numbers import whole_number
from workbench.support.text import brief

RECORD_BYTES = 512 << 20
_MAX_KEPT_INPUT = 1 << 20


def run(
    source: Given | Sequence[Given] | Mapping[str, str],
    args: Sequence[object] = (),
    stdin: str | bytes | IO[Any] = "",
    *,
    options: Sequence[str] = (),
    check: bool = False,
    timeout: float | None = None,
    echo: bool = False,
    record_bytes: int = RECORD_BYTES,
    device: str | Device | None = None,
) -> Run:
    """Compile a program that has a main(), and run it in a process of its own.

    `source` is CUDA C++ text, a path, a list of those, or texts by file name, as in `Run.sources`.
    `options` are nvcc's, such as `-I` and `-D`. `check` runs `wb.check` on each launch. `timeout`
    is in seconds, and does not count building the host code. With `echo`, output is also printed as
    it comes. The recorded launches' arrays take at most `record_bytes`. Raises `CompileError` if it
    does not build, but a crash or a failure is in the result.

        result = wb.run("vector_add.cu", args=["1024"])
        print(result.stdout, result.findings)
        wb.profile(result.launches[0])
    """
    if sys.platform != "linux":
        raise DeviceError(
            "wb.run needs Linux, since it links programs with that system's C library. Use WSL on "
            "Windows, or a container on macOS. wb.kernel runs such files' kernels anywhere."
        )
    target = get_device(device)
    chosen = RunOptions(
        args=_arguments(args),
        stdin=(given := _input(stdin)),
        kept_stdin=_input_text(given),
        check=bool(check),
        echo=bool(echo),
        record_bytes=whole_number("record_bytes", record_bytes),
        timeout=_seconds(timeout),
    )
    if target.emulated:
        from workbench.programs.cpu.running import run_program
    else:
        from workbench.programs.cuda.running import run_program
    with (
        capture_rules.outside_captures("wb.run"),
        tempfile.TemporaryDirectory(prefix="workbench-") as folder,
    ):
        if isinstance(source, Mapping):
            source = write_files(source, Path(folder, "texts"))
        sources = Sources.of(source, options)
        return live_objects.note(run_program(sources, target, chosen, Path(folder)))


def _arguments(args: object) -> list[str]:
    if not isinstance(args, list | tuple):
        raise ArgumentTypeError(f"args must be a list, as in args=['1024'], but got {brief(args)}.")
    for each in args:
        if not isinstance(each, str | Real | os.PathLike) or "\0" in str(each):
            raise ArgumentTypeError(
                f"Each of args must be text, a number or a path, but got {brief(each)}."
            )
    return [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in args]


def _input(stdin: Any) -> bytes | IO[Any]:
    if isinstance(stdin, str | bytes):
        return stdin.encode() if isinstance(stdin, str) else stdin
    try:
        stdin.fileno()
    except (AttributeError, OSError, ValueError):
        raise ArgumentTypeError(
            f"stdin must be text, bytes or an open file, but got {brief(stdin)}."
        ) from None
    opened: IO[Any] = stdin
    return opened


def _input_text(stdin: bytes | IO[Any]) -> str | None:
    """Return the input for the run to keep, unless it is large, or a pipe or a terminal."""
    if not isinstance(stdin, bytes):
        try:
            start = os.lseek(stdin.fileno(), 0, os.SEEK_CUR)
            stdin = os.pread(stdin.fileno(), _MAX_KEPT_INPUT + 1, start)
        except OSError:
            return None
    return stdin.decode(errors="backslashreplace") if len(stdin) <= _MAX_KEPT_INPUT else None


def _seconds(timeout: object) -> float | None:
    if timeout is None:
        return None
    if not isinstance(timeout, Real) or not 0 < float(timeout) < 1e9:
        raise ArgumentValueError(
            f"timeout must be a positive number of seconds, not {brief(timeout)}."
        )
    return float(timeout)
