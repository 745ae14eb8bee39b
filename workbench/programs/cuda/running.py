"""Runs a program on a GPU, from its build to its result."""

from __future__ import annotations

import os
import re
import socket
from contextlib import closing
from pathlib import Path

from workbench.devices.interfaces.device import Device
from workbench.errors import ArgumentValueError
from workbench.model.results.run import Run
from workbench.programs.connection import Connection
from workbench.programs.cuda import nvcc
from workbench.programs.cuda.recording import GpuRecorder
from workbench.programs.process import ProgramProcess, RunOptions
from workbench.programs.recording import LaunchRecorder
from workbench.programs.running import run_of, serve
from workbench.programs.sources import Sources

_READS_A_CLOCK = re.compile(r"ElapsedTime|chrono|clock|gettimeofday|[tT]imer|wtime")
_TIMES_ARE_LONG = (
    "Any times that this program measures include the recording of its launches. For true times, "
    "run it with record_bytes=0, %%cuda --no-record, or workbench run without --save."
)


def _visible_devices(device: Device) -> dict[str, str]:
    """Make the chosen GPU the program's device 0. It sees them all if that is the first."""
    if not (ordinal := int(device.name.partition(":")[2] or 0)):
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {"CUDA_VISIBLE_DEVICES": visible.split(",")[ordinal] if visible else str(ordinal)}


def run_program(sources: Sources, device: Device, options: RunOptions, folder: Path) -> Run:
    if options.check:
        raise ArgumentValueError(
            'Only the CPU device checks a program as it runs. Add device="cpu", or pass one of '
            "its launches to wb.check."
        )
    executable = nvcc.build(sources, device.arch, folder, records=options.record_bytes > 0)
    recorder = LaunchRecorder(device, options.record_bytes, checks=False)
    ours, theirs = socket.socketpair()
    with ours, theirs, closing(GpuRecorder(sources, device, recorder)) as gpu:
        descriptors, name = (theirs.fileno(), gpu.copies), sources.command_name
        environment = {"WORKBENCH_RECORDER": " ".join(map(str, descriptors))}
        environment |= _visible_devices(device)
        with ProgramProcess(executable, name, options, environment, descriptors) as process:
            theirs.close()
            gpu.host = Connection(ours, process, gpu.answer)
            timeouts = serve(gpu.host, process, options.timeout)
    warnings = list(gpu.warnings)
    if recorder.has_launches and any(map(_READS_A_CLOCK.search, sources.texts)):
        warnings.insert(0, _TIMES_ARE_LONG)
    return run_of(
        sources,
        device,
        options,
        process,
        recorder,
        findings=timeouts,
        warnings=warnings,
        kernels=gpu.kernel_names,
    )
