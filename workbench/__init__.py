"""Kernel Workbench: record a launch, see its packet and bounds, sweep its configs, replay it.

Importing this loads no CUDA, compiler, pandas, matplotlib or widget code.
The names in `__all__`, and those of `errors` and `teaching`, are the public API.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from workbench import errors, teaching
from workbench.benchmarking.bench import bench
from workbench.debug.checking import check
from workbench.debug.tracing import Trace, trace
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device, set_device
from workbench.errors import WorkbenchError, WorkbenchWarning
from workbench.formats.loading import load
from workbench.formats.saving import save
from workbench.languages import builtin as _languages  # noqa: F401
from workbench.lifting.lift import lift
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.capture_mode import CaptureMode
from workbench.model.launch.config import Config
from workbench.model.launch.occupancy import Occupancy, occupancy
from workbench.model.launch.packet import Packet
from workbench.model.launch.tensor_map import TensorMap
from workbench.model.launch.texture import Surface, Texture
from workbench.model.results.benchmark import Benchmark
from workbench.model.results.benchmark_comparison import BenchmarkComparison
from workbench.model.results.comparison import Comparison, compare
from workbench.model.results.dispatch import Dispatch
from workbench.model.results.findings import Finding, Report
from workbench.model.results.profile import Cause, Profile
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.model.results.run import Run
from workbench.model.results.run_comparison import RunComparison
from workbench.model.results.sweep import Sweep, Trial
from workbench.model.results.timeline import Timeline
from workbench.model.results.timeline_comparison import TimelineComparison
from workbench.model.results.timing import Timing
from workbench.profiling.profile import profile
from workbench.profiling.timelines.timeline import timeline
from workbench.programs.run import run
from workbench.runtime.graph.capture import capture, capture_begin, capture_end
from workbench.runtime.graph.graph import Graph
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.launch_function import launch
from workbench.runtime.memory.transfers import copy, fill, to_numpy
from workbench.runtime.recorder import record
from workbench.runtime.registration import kernel
from workbench.runtime.registry import registry
from workbench.teaching.library import library
from workbench.timing.measure import measure
from workbench.tuning.autotune.autotuned import Autotuned, autotune
from workbench.tuning.dispatch.tune_over import tune_over
from workbench.tuning.search.simulate import simulate
from workbench.tuning.search.space import Space
from workbench.tuning.tune import tune
from workbench.version import VERSION

if TYPE_CHECKING:
    from collections.abc import Iterable

    from matplotlib.figure import Figure

    from workbench.widgets.core.panel import Panel

__version__ = VERSION

__all__ = [
    "Autotuned",
    "Benchmark",
    "BenchmarkComparison",
    "Bounds",
    "CaptureMode",
    "Cause",
    "Comparison",
    "Config",
    "Device",
    "Dispatch",
    "Finding",
    "Graph",
    "Kernel",
    "Launch",
    "Occupancy",
    "Packet",
    "Profile",
    "ProfileComparison",
    "Report",
    "Run",
    "RunComparison",
    "Space",
    "Surface",
    "Sweep",
    "TensorMap",
    "Texture",
    "Timeline",
    "TimelineComparison",
    "Timing",
    "Trace",
    "Trial",
    "WorkbenchError",
    "WorkbenchWarning",
    "autotune",
    "bench",
    "capture",
    "capture_begin",
    "capture_end",
    "check",
    "compare",
    "copy",
    "errors",
    "fill",
    "get_device",
    "kernel",
    "launch",
    "library",
    "lift",
    "load",
    "measure",
    "occupancy",
    "plot",
    "profile",
    "record",
    "registry",
    "run",
    "save",
    "set_device",
    "show",
    "simulate",
    "teaching",
    "timeline",
    "to_numpy",
    "trace",
    "tune",
    "tune_over",
]


def plot(
    obj: object, kind: str | None = None, *, x: str | None = None, y: str | None = None
) -> Figure:
    """Return one of an object's plots, or one that a panel is showing, as a matplotlib figure.

    A sweep has "ranking", "heatmap" (of the parameters `x` and `y`), "importance", "effects",
    "registers", "occupancy", "progress", "samples", "metrics" (`y` against `x`), "energy" and
    "roofline". A profile has "limits", "lines", "stalls", "instructions", "memory" and "roofline".
    A benchmark has "time", "bandwidth", "flops" and "speedup", against the axis `x`.
    A dispatch has "configs" and "gains".
    A timeline has "events", "kernels" and "idle".
    A launch has "bounds", "passes", "waves", "packet" and "occupancy". A graph has "graph" and
    "times". A trace has "elements", of its first warp. The first is the default. Raises
    `ArgumentValueError`, with the reason, for one that cannot be drawn.
    """
    from workbench.presenters.presenter import charts_of
    from workbench.views.charts.figure import figure_of

    return figure_of(charts_of(obj, kind, x, y))


def show(
    obj: object = None, configs: Space | Iterable[Config] | None = None, **options: Any
) -> Panel:
    """Return the panel of one of our objects or, with none, the whole workbench.

    For a launch, `configs` and `wb.tune`'s keywords are what its Tune button runs.

        panel = wb.show(cmd, wb.Space(num_warps=[2, 4, 8]), rtol=1e-6)
    """
    from workbench.presenters.presenter import open_panel

    return open_panel(obj, configs, options)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext workbench` calls this."""
    from workbench.widgets import magics

    magics.load(shell)
