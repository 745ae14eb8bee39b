"""What a run needs on any device: answering the program until it ends, and making the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from workbench.devices.interfaces.device import Device
from workbench.model.results.run import HostLine, ProgramFinding, Run
from workbench.programs.connection import Connection, ProgramEndedError
from workbench.programs.process import ProgramProcess, RunOptions, time_limit
from workbench.programs.recording import LaunchRecorder
from workbench.programs.sources import Sources


def serve(
    host: Connection,
    process: ProgramProcess,
    timeout: float | None,
    current_line: Callable[[], tuple[HostLine | None, str]] | None = None,
) -> list[ProgramFinding]:
    """Answer the program until it ends, or return the finding that its time ran out.

    `current_line` gives the line that it has reached, and how to name that. An interrupt is raised
    again with that name.
    """
    with time_limit(timeout) as time_is_up:
        try:
            with suppress(ProgramEndedError):
                host.serve()
            process.wait()
        except KeyboardInterrupt as interrupt:
            place, line = current_line() if current_line else (None, "")
            # An interrupted kernel adds its own line.
            where = (f" at {line}. {interrupt}" if line else f". {interrupt}").rstrip()
            if not time_is_up.is_set():
                raise KeyboardInterrupt(f"The program was interrupted{where}") from None
            message = f"The program was stopped after {timeout:g} s{where}"
            return [ProgramFinding("timeout", message, "", (), host=place)]
    return []


def run_of(
    sources: Sources,
    device: Device,
    options: RunOptions,
    process: ProgramProcess,
    recorder: LaunchRecorder,
    *,
    findings: Sequence[ProgramFinding],
    warnings: Sequence[str],
    kernels: Sequence[str],
) -> Run:
    """Return the result of a process that has ended."""
    return Run(
        name=sources.main.filename,
        device=device,
        device_name=device.description,
        emulated=device.emulated,
        sources=sources.texts_by_name,
        # Folders mean nothing on the machine where a saved run is opened.
        options=tuple(each for each in sources.options if not each.startswith(("-I", "-L"))),
        args=tuple(options.args),
        stdin=options.kept_stdin,
        checked=options.check,
        stdout=process.stdout.text,
        stderr=process.stderr.text,
        returncode=process.returncode,
        launches=recorder.log,
        findings=tuple(findings),
        warnings=(*warnings, *recorder.warnings, *process.warnings),
        kernels=tuple(kernels),
        echoed=options.echo,
    )
