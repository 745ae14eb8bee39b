"""Each of our objects as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from workbench.debug.tracing import Pattern, Trace
from workbench.errors import ArgumentTypeError
from workbench.formats.importers.own_table import FRAME_FACTS, FRAME_OUTCOME
from workbench.formats.importers.table import FLAGS
from workbench.model.launch.bounds import WARP_SIZE
from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import fields
from workbench.model.results.comparison import Comparison
from workbench.model.results.findings import Report
from workbench.model.results.portability import Portability
from workbench.model.results.sweep import RIGHT, Sweep, Trial
from workbench.model.results.trace import ACCESSES
from workbench.runtime.graph.graph import Graph
from workbench.runtime.graph.nodes import ForeignKernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.runtime.registry import Registry
from workbench.support.text import apart, brief
from workbench.views.comparisons import difference_table, portability_table
from workbench.views.records import launch_table, node_table

_LAUNCH_COLUMNS = ["shape", "grid", "block", "cluster", "shared_mem", "adjoint", "config"]


@singledispatch
def frame_of(obj: object) -> pd.DataFrame:
    raise ArgumentTypeError(f"There is no table for {brief(obj)}.")


@frame_of.register
def _packet(packet: Packet) -> pd.DataFrame:
    layout = packet.signature.layout
    rows = [(p.name, p.type.name, p.offset, p.size, p.half) for p in layout]
    frame = pd.DataFrame(rows, columns=["name", "type", "offset", "size", "half"])
    # As objects, so that a 64-bit address beside a float is not rounded.
    frame.insert(4, "value", pd.Series([f.value(packet) for f in fields(packet)], dtype=object))
    return frame


@frame_of.register
def _launch(launch: Launch) -> pd.DataFrame:
    return frame_of(launch.packet)


def _launch_row(launch: Launch) -> list[Any]:
    b = launch.bounds
    return [b.shape, b.grid, b.block, b.cluster, launch.shared_mem, launch.adjoint, launch.config]


@frame_of.register
def _log(log: LaunchLog) -> pd.DataFrame:
    rows = [[each.kernel.name, each.device.name, *_launch_row(each)] for each in log]
    frame = pd.DataFrame(rows, columns=["kernel", "device", *_LAUNCH_COLUMNS])
    return frame.assign(changed=launch_table(log).frame()["changed"])


@frame_of.register
def _graph(graph: Graph) -> pd.DataFrame:
    rows = [
        [node.kind, node.name, *_node_row(node), getattr(node, "nbytes", None)]
        for node in graph.nodes
    ]
    frame = pd.DataFrame(rows, columns=["kind", "name", *_LAUNCH_COLUMNS, "nbytes"])
    table = node_table(graph).frame()
    numbers = {name: table[name].astype(float) for name in ("registers", "occupancy", "time")}
    return frame.assign(after=table["after"], **numbers, emulated=graph.device.emulated)


def _node_row(node: object) -> list[Any]:
    if isinstance(node, ForeignKernel):
        b = node.bounds
        return [b.shape, b.grid, b.block, b.cluster, node.shared_mem, None, None]
    return _launch_row(node) if isinstance(node, Launch) else [None] * len(_LAUNCH_COLUMNS)


@frame_of.register
def _registry(registry: Registry) -> pd.DataFrame:
    rows = [
        [
            k.name,
            None if k.definition.known_signature is None else str(k.definition.known_signature),
            k.grid_stride,
            k.adjoint,
            k.language,
        ]
        for k in registry.values()
    ]
    return pd.DataFrame(rows, columns=["name", "signature", "grid_stride", "adjoint", "language"])


@frame_of.register
def _comparison(comparison: Comparison) -> pd.DataFrame:
    every = comparison.differences
    low, high = ([each.interval[end] for each in every] for end in (0, 1))
    frame = difference_table(comparison).frame()
    return frame.assign(ratio_low=low, ratio_high=high, broke=[each.broke for each in every])


@frame_of.register
def _portability(table: Portability) -> pd.DataFrame:
    return portability_table(table).frame().set_index("choice")


@frame_of.register
def _report(report: Report) -> pd.DataFrame:
    names = ["kind", "lines", "space", "name", "index", "count", "message", "advice"]
    return pd.DataFrame([[getattr(f, n) for n in names] for f in report.findings], columns=names)


@frame_of.register
def _trace(trace: Trace) -> pd.DataFrame:
    frame = pd.DataFrame(trace.patterns, columns=Pattern._fields)
    return frame[[*Pattern._fields[1:], "file"]].assign(modelled=True)


def accesses_of(trace: Trace, events: np.ndarray[Any, Any]) -> pd.DataFrame:
    """`index` counts an array's elements in row-major order, and `thread` a block's, x fastest."""

    def looked_up(values: Iterable[Any], positions: np.ndarray[Any, Any]) -> Any:
        return pd.Series(list(values)).to_numpy()[positions]

    (blocks, ranks), memories = trace.positions(events), trace.memories
    name, space, itemsize = (
        looked_up((each[n] for each in memories), events["memory"]) for n in range(3)
    )
    return pd.DataFrame(
        {
            "block": looked_up(trace.blocks, blocks),
            "thread": ranks,
            "warp": ranks // WARP_SIZE,
            "lane": ranks % WARP_SIZE,
            "line": looked_up((line for _, line in trace.sites), events["site"]),
            "array": name,
            "space": space,
            "access": looked_up(ACCESSES, events["access"]),
            "index": events["offset"] // itemsize,
            "bytes": events["size"].astype(np.int64),
        }
    )


def _time_range(trial: Trial) -> tuple[float, float]:
    """Where there are no samples, another tuner's spread stands in for the interval."""
    reported = trial.status in RIGHT and not trial.samples
    return trial.spread if reported and trial.spread else trial.interval


@frame_of.register
def _sweep(sweep: Sweep) -> pd.DataFrame:
    settings = [trial.config.settings() for trial in sweep.trials]
    names = list(dict.fromkeys(name for row in settings for name in row))
    metrics = list(dict.fromkeys(name for trial in sweep.trials for name in trial.metrics))
    results = [*FRAME_OUTCOME, *FRAME_FACTS]
    parameters = apart(names, [*results, *FLAGS], "param_")
    extras = apart(metrics, [*results, *FLAGS, *parameters], "metric_")
    ties = set(map(id, sweep.ties))
    rows = [
        [row.get(name) for name in names]
        + [t.status, t.time, *_time_range(t), id(t) in ties, t.finalist, sweep.emulated, t.reason]
        + [getattr(t, fact) for fact in FRAME_FACTS]
        + [t.metrics.get(name) for name in metrics]
        for row, t in zip(settings, sweep.trials, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=parameters + results + extras)
    return frame.assign(ended_early=True) if sweep.ended_early else frame
