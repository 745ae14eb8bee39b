"""What devices a machine has, told in plain values, and compilers for those that are not open."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.devices.cuda import probe
from workbench.devices.interfaces.compiler import Compiler
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import DeviceError, WorkbenchError
from workbench.version import VERSION

_PROGRAM = (
    "import sys; names, *sys.path[:] = sys.argv[1:]; "
    "from workbench.devices.inventory import report; report(names.split())"
)
# Python's start-up files may print too.
_MARK = "workbench inventory: "
_PATIENCE = 120


class DeviceInfo(NamedTuple):
    """`identity` is the same for one GPU in every process, and None for the CPU device."""

    name: str
    identity: str | None
    description: str
    arch: str
    emulated: bool
    method: str
    versions: dict[str, str]

    @classmethod
    def of(cls, device: Device) -> DeviceInfo:
        ours = {"workbench": VERSION, "python": platform.python_version(), "numpy": np.__version__}
        about = device.description, device.arch, device.emulated, device.timer.method
        return cls(
            device.name, device.executor.identity(), *about, device.executor.versions() | ours
        )


class Inventory(NamedTuple):
    """`faults` says why each other device could not be opened."""

    devices: list[DeviceInfo]
    faults: list[str]


def every_device() -> list[str]:
    """Name each GPU, or the CPU device if there is none."""
    driver = probe.driver()
    return [f"cuda:{n}" for n in range(driver.gpus or bool(driver.broken))] or ["cpu"]


def inventory(names: Sequence[str] = ()) -> Inventory:
    """Describe these devices, else the one that WORKBENCH_DEVICE names, else `every_device`.

    GPUs are opened in another process, so that this one is left with no context on them.
    """
    names = names or os.environ.get("WORKBENCH_DEVICE", "").split()
    if set(names) == {"cpu"}:
        return _opened(names)
    home = str(Path(__file__).absolute().parents[2])
    try:
        done = subprocess.run(
            [sys.executable, "-c", _PROGRAM, " ".join(names), *map(str, sys.path), home],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return Inventory([], [f"Its devices did not open within {_PATIENCE} s."])
    _, found, rest = done.stdout.rpartition(_MARK)
    if not found:
        last = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        return Inventory([], [f"Its devices could not be opened ({last})."])
    devices, faults = json.loads(rest.partition("\n")[0])
    return Inventory([DeviceInfo(*each) for each in devices], faults)


def report(names: Sequence[str]) -> None:
    print(_MARK + json.dumps(_opened(names or every_device())), flush=True)


def _opened(names: Sequence[str]) -> Inventory:
    found = Inventory([], [])
    for name in names:
        try:
            found.devices.append(DeviceInfo.of(get_device(name)))
        except WorkbenchError as error:
            found.faults.append(str(error))
    return found


def compiler_for(facts: DeviceInfo) -> Compiler:
    """Return that device's compiler, without opening it."""
    if facts.emulated:
        from workbench.devices.cpu.device import CpuCompiler

        return CpuCompiler()
    try:
        from workbench.devices.cuda.compiling.compiler import CudaCompiler
    except ImportError as error:
        raise DeviceError(f"NVRTC did not load ({error}). Run: {probe.install_command()}") from None
    return CudaCompiler(facts.arch)
