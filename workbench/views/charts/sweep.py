"""The kinds of plot that a sweep has. Each takes its data, the rows to draw and those picked."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from workbench.views.charts import parameters, trials
from workbench.views.charts.chart import Chart

SWEEP_PLOTS: dict[str, Callable[..., list[Chart]]] = {
    "ranking": trials.ranking,
    "heatmap": parameters.heatmap,
    "importance": parameters.importance,
    "effects": parameters.effects,
    "registers": partial(trials.by_resource, "registers"),
    "occupancy": partial(trials.by_resource, "occupancy"),
    "progress": trials.progress,
    "samples": trials.samples,
    "metrics": trials.metrics,
    "energy": partial(trials.metrics, x="time", y="energy"),
    "roofline": trials.roofline,
}
# Those that also take `x` and `y`.
TWO_AXES = ("heatmap", "metrics")
