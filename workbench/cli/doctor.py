"""`workbench doctor`: what is installed, whether each device works, and how to fix it."""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import sys
from pathlib import Path
from typing import Any

from workbench.devices.cuda import probe
from workbench.devices.cuda.launching import native
from workbench.devices.interfaces.profiler import NoCountersError
from workbench.devices.selection import set_device
from workbench.errors import DeviceError, WorkbenchError
from workbench.runtime.memory.transfers import to_numpy
from workbench.runtime.registration import kernel
from workbench.version import VERSION

_NOTEBOOK = ("jupyterlab", "ipywidgets", "pandas", "matplotlib")
_OTHERS = ("numpy", "pyelftools", "ziglang", "cuda-bindings")
_CUPY = ("cupy", "cupy-cuda12x", "cupy-cuda13x")


def add_command(commands: Any) -> None:
    about = "list devices and versions, and run a kernel on each device"
    commands.add_parser("doctor", help=about).set_defaults(run=_run)


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _try_device(name: str) -> bool:
    try:
        device = set_device(name)
        total = device.xp.zeros(1, "int32")
        kernel(Path(__file__).with_name("doctor.cu"), "doctor")[1](total, block_dim=64)
        if (got := int(to_numpy(total)[0])) != sum(range(64)):
            raise DeviceError(f"The test kernel gave {got}, not {sum(range(64))}.")
    except (WorkbenchError, RuntimeError, OSError) as error:
        print(f"  {name}: FAILED. {error}")
        # The command is printed only once.
        if name != "cpu" and (install := probe.install_command()) not in str(error):
            print(f"    If CUDA's libraries are missing or too new, run: {install}")
        return False
    print(f"  {name}: ok. {device.description}, {device.arch}")
    try:
        if device.profiler:
            device.profiler.metric_names(())
    except NoCountersError as reason:
        print(f"    wb.profile has no hardware counters here. {reason}")
    return True


def _run(arguments: argparse.Namespace) -> int:
    """Return 0 if every device here works, and the notebook's packages are installed."""
    python = f"Python {platform.python_version()}"
    print(f"Kernel Workbench {VERSION}, {python}, {platform.platform()}")
    versions = {package: _version(package) for package in (*_NOTEBOOK, *_OTHERS, *_CUPY)}
    builds = [package for package in _CUPY if versions[package]]
    print("\nPackages")
    for package in (*_NOTEBOOK, *_OTHERS, *(builds or ["cupy"])):
        print(f"  {package}: {versions[package] or 'not installed'}")
    if missing := [package for package in _NOTEBOOK if not versions[package]]:
        print(f'  For notebooks, run: "{sys.executable}" -m pip install {" ".join(missing)}')
    if len(builds) > 1:
        print(f"  {' and '.join(builds)} overwrite each other. Uninstall all, then install one.")

    driver = probe.driver()
    print("\nDevices")
    if driver.version:
        print(f"  NVIDIA driver for CUDA {driver.version // 1000}.{driver.version % 1000 // 10}")
    gpus = [f"cuda:{index}" for index in range(max(driver.gpus, bool(driver.broken)))]
    if not gpus:
        print("  No NVIDIA GPU was found, which is fine: kernels run on the CPU device.")
    if os.environ.get("CUDA_VISIBLE_DEVICES") is not None:
        print(f"  CUDA_VISIBLE_DEVICES is {os.environ['CUDA_VISIBLE_DEVICES']!r}.")
    working = [_try_device(name) for name in ("cpu", *gpus)]
    if gpus and isinstance(reason := native.native(), str):
        print(f"  Launches cost a little more than they could: no native launcher ({reason}).")
    if chosen := os.environ.get("WORKBENCH_DEVICE"):
        print(f"  WORKBENCH_DEVICE asks for {chosen!r}.")
        working.append(_try_device(chosen.strip()))
    return 0 if all(working) and not missing and len(builds) < 2 else 1
