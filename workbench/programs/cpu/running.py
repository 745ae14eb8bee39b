"""Runs a program on the CPU device, from its build to its result."""

from __future__ import annotations

import signal
import socket
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from workbench.devices.interfaces.device import Device
from workbench.model.results.run import HostLine, Run
from workbench.programs.connection import Backtrace, Connection, ProgramEndedError
from workbench.programs.cpu import api as _handlers  # noqa: F401
from workbench.programs.cpu import building
from workbench.programs.cpu.api.ending import note_unfinished_work
from workbench.programs.cpu.kernels import Kernels
from workbench.programs.cpu.memory import ARENA_BYTES, DeviceMemory
from workbench.programs.cpu.mistakes import Mistakes
from workbench.programs.cpu.session import Session
from workbench.programs.cpu.source_lines import SourceLines
from workbench.programs.process import ProgramProcess, RunOptions, time_limit
from workbench.programs.recording import LaunchRecorder
from workbench.programs.running import run_of, serve
from workbench.programs.sources import Sources


def run_program(sources: Sources, device: Device, options: RunOptions, folder: Path) -> Run:
    executable = building.build(sources, folder)
    mistakes = Mistakes(SourceLines(executable), sources)
    recorder = LaunchRecorder(device, options.record_bytes, options.check)
    ours, theirs = socket.socketpair()
    with ours, theirs, closing(DeviceMemory()) as memory:
        session = Session(memory, Kernels(sources, device, memory), recorder, mistakes)
        descriptors = theirs.fileno(), memory.descriptor
        setting = " ".join(map(str, [*descriptors, memory.base, ARENA_BYTES]))
        environment = {"WORKBENCH_DEVICE_MEMORY": setting}
        name = sources.command_name
        with ProgramProcess(executable, name, options, environment, descriptors) as process:
            theirs.close()
            session.host = Connection(ours, process, session.answer)
            current_line = partial(_current_line, session, process)
            timeouts = serve(session.host, process, options.timeout, current_line)
        note_unfinished_work(session, process.returncode)
    kernels = [each.name for each in session.kernels.by_stub.values()]
    # It is in cycles, which would keep the memory's addresses until they are collected.
    vars(session).clear()
    return run_of(
        sources,
        device,
        options,
        process,
        recorder,
        findings=[*mistakes.findings, *timeouts],
        warnings=mistakes.warnings,
        kernels=kernels,
    )


def _current_line(session: Session, process: ProgramProcess) -> tuple[HostLine | None, str]:
    backtrace = _current_call(session, process)
    return session.mistakes.place(backtrace), session.mistakes.line(backtrace)


def _current_call(session: Session, process: ProgramProcess) -> Backtrace:
    """A program that is not waiting for us answers a signal, unless it handles that itself."""
    if session.waiting:
        return session.here
    process.send_signal(signal.SIGINT)
    with time_limit(0.5), suppress(ProgramEndedError, KeyboardInterrupt, UnicodeDecodeError):
        return session.host.receive().backtrace
    return ()
