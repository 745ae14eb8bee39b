"""Which plots each object has. `wb.plot` draws the same charts as the panels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from workbench.debug.tracing import Trace
from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.occupancy import Occupancy
from workbench.model.launch.packet import Packet
from workbench.model.results.comparison import Comparison
from workbench.model.results.sweep import Sweep
from workbench.model.results.timing import Timing
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.support.text import brief, suggestion
from workbench.views.charts import bounds, graph, occupancy, packet, parameters, timing, trials
from workbench.views.charts.chart import Chart
from workbench.views.charts.comparison import against, side_by_side
from workbench.views.charts.elements import elements
from workbench.views.charts.shares import shares
from workbench.views.resources import occupancy_on, waves_of
from workbench.views.study import Study
from workbench.views.zoom import Zoom

Plots = dict[str, Callable[[], list[Chart]]]

SWEEP_PLOTS: dict[str, Callable[..., list[Chart]]] = {
    "ranking": trials.ranking,
    "heatmap": parameters.heatmap,
    "importance": parameters.importance,
    "effects": parameters.effects,
    "registers": trials.registers,
    "occupancy": trials.occupancy,
    "progress": trials.progress,
    "samples": trials.samples,
    "metrics": trials.metrics,
    "roofline": trials.roofline,
}
TWO_AXES = ("heatmap", "metrics")


def _bounds_plots(shape: Bounds) -> Plots:
    if not shape.threads:
        raise ArgumentValueError("These bounds have no threads to draw.")
    return {
        "bounds": lambda: bounds.panes(Zoom.of(shape)),
        "passes": lambda: [bounds.passes(shape)],
    }


def plots_of(obj: object, x: str | None = None, y: str | None = None) -> Plots:
    """The first plot is the default."""
    match obj:
        case Sweep():
            study, rows = Study(obj), range(len(obj.trials))
            plots: Plots = {kind: partial(make, study, rows) for kind, make in SWEEP_PLOTS.items()}
            return plots | {k: partial(SWEEP_PLOTS[k], study, rows, x=x, y=y) for k in TWO_AXES}
        case Comparison() if obj.portability:
            return {"times": partial(against, obj, range(len(obj.differences)))}
        case Comparison():
            return {"samples": partial(side_by_side, obj)}
        case Timing():
            return {"samples": lambda: [timing.samples(obj)]}
        case Trace():
            return {"elements": lambda: elements(obj.memories, obj.chosen_events(None, None, 0))}
        case Packet():
            return {"packet": lambda: [packet.byte_map(obj)]}
        case Bounds():
            return _bounds_plots(obj)
        case Occupancy():
            return {"occupancy": partial(occupancy.curves, obj)}
        case Graph():
            return {"graph": lambda: [graph.flow(obj)], "times": lambda: [shares(obj)]}
        case Launch():
            return {
                "bounds": lambda: _bounds_plots(obj.bounds)["bounds"](),
                "passes": lambda: _bounds_plots(obj.bounds)["passes"](),
                "waves": lambda: [waves_of(obj)],
                **plots_of(obj.packet),
                "occupancy": lambda: occupancy.curves(occupancy_on(obj)[0]),
            }
    raise ArgumentTypeError(
        f"There is no plot for {brief(obj)}. There is for a launch, packet, bounds, occupancy, "
        "graph, timing, sweep, comparison, trace and panel."
    )


def charts_of(obj: object, kind: str | None, x: str | None, y: str | None) -> list[Chart]:
    if x is not None or y is not None:
        if not isinstance(obj, Sweep) or kind not in (None, *TWO_AXES):
            raise ArgumentValueError("x and y are for a sweep's heat map or metrics.")
        kind = kind or "heatmap"
    # A panel knows what it is showing.
    plots: Plots = obj._plots() if hasattr(obj, "_plots") else plots_of(obj, x, y)
    if not plots:
        raise ArgumentValueError("This panel is showing no plot.")
    if kind is not None and kind not in list(plots):
        raise UnknownNameError(
            f"There is no plot {kind!r} here.{suggestion(kind, plots)} "
            f"There are: {', '.join(plots)}."
        )
    return plots[kind or next(iter(plots))]()
