"""Kernel Workbench: record a launch, see its packet and bounds, sweep its configs, replay it.

Importing this loads no CUDA, compiler, pandas, matplotlib or widget code.
The names in `__all__`, and those of `workbench.errors`, are the public API.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from workbench import errors
from workbench.devices.base import Device
from workbench.devices.selection import get_device, set_device
from workbench.errors import WorkbenchError, WorkbenchWarning
from workbench.formats.loading import load
from workbench.kernels.kernel import Kernel
from workbench.kernels.registration import kernel
from workbench.kernels.registry import registry
from workbench.model.bounds import Bounds
from workbench.model.capture_mode import CaptureMode
from workbench.model.config import Config
from workbench.model.occupancy import Occupancy, occupancy
from workbench.model.packet import Packet
from workbench.model.sweep import Sweep, Trial
from workbench.model.timing import Timing
from workbench.model.version import VERSION
from workbench.runtime.capture import capture, capture_begin, capture_end
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch
from workbench.runtime.launching import launch
from workbench.runtime.recorder import record
from workbench.runtime.timer import measure
from workbench.runtime.transfers import copy, fill, to_numpy
from workbench.tuning.autotune import Autotuned, autotune
from workbench.tuning.simulate import simulate
from workbench.tuning.space import Space
from workbench.tuning.tune import tune

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__version__ = VERSION

__all__ = [
    "Autotuned",
    "Bounds",
    "CaptureMode",
    "Config",
    "Device",
    "Graph",
    "Kernel",
    "Launch",
    "Occupancy",
    "Packet",
    "Space",
    "Sweep",
    "Timing",
    "Trial",
    "WorkbenchError",
    "WorkbenchWarning",
    "autotune",
    "capture",
    "capture_begin",
    "capture_end",
    "copy",
    "errors",
    "fill",
    "get_device",
    "kernel",
    "launch",
    "load",
    "measure",
    "occupancy",
    "plot",
    "record",
    "registry",
    "set_device",
    "show",
    "simulate",
    "to_numpy",
    "tune",
]


def plot(obj: Sweep | Timing, kind: str | None = None) -> Figure:
    """Return a matplotlib figure: "ranking" for a sweep, or "samples" for a timing."""
    from workbench.views.figures import figure_of

    return figure_of(obj, kind)


def show(obj: object = None) -> Any:
    """Return the widget for one of our objects or, with none, for the registry."""
    from workbench.widgets.display import panel_for

    return panel_for(obj)
