"""The launches, logs, graphs and sweeps that are alive, and which kernels they use."""

from __future__ import annotations

from typing import NamedTuple

from workbench.model import live_objects
from workbench.model.results.sweep import Sweep
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.support.text import count, duration, extents
from workbench.widgets.core import notebook


class Belonging(NamedTuple):
    """`name` is the user's variable, if it has one. `kernels` are names."""

    subject: Launch | LaunchLog | Graph | Sweep
    kind: str
    name: str
    summary: str
    kernels: frozenset[str]


def belongings() -> list[Belonging]:
    names, found = notebook.variable_names(), []

    def add(
        subject: Launch | LaunchLog | Graph | Sweep, kind: str, summary: str, kernels: set[str]
    ) -> None:
        name = names.get(id(subject)) or (next(iter(kernels)) if len(kernels) == 1 else kind)
        found.append(Belonging(subject, kind, name, summary, frozenset(kernels)))

    for launch in live_objects.alive(Launch):
        sizes = f"{count(launch.bounds.blocks, 'block')} of {extents(launch.bounds.block)}"
        add(launch, "launch", sizes, {launch.kernel.name})
    for log in live_objects.alive(LaunchLog):
        add(log, "log", count(len(log), "launch", "launches"), {each.kernel.name for each in log})
    for graph in live_objects.alive(Graph):
        if graph.state.executable:
            kernels = {node.kernel.name for node in graph.nodes if isinstance(node, Launch)}
            add(graph, "graph", count(len(graph.nodes), "node"), kernels)
    for sweep in live_objects.alive(Sweep):
        best = (
            f", best {duration(sweep.best.time)}{' (emulation)' * sweep.emulated}"
            if sweep.best
            else ""
        )
        add(sweep, "sweep", count(len(sweep.trials), "config") + best, {sweep.kernel_name})
    return found
