"""The leading facts of each object, for its panel and for `print`."""

from __future__ import annotations

from math import prod

from workbench.debug.tracing import MODEL_NOTE, Trace
from workbench.model.launch.bounds import NO_CLUSTER, WARP_SIZE, Bounds
from workbench.model.launch.occupancy import Occupancy, multiprocessor
from workbench.model.results.comparison import Comparison
from workbench.model.results.findings import Report
from workbench.model.results.portability import Portability
from workbench.model.results.sweep import Sweep, config_label
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.support.numbers import ceil_div
from workbench.support.text import count, extents, size
from workbench.views import comparisons
from workbench.views.charts.occupancy import LIMITERS
from workbench.views.inspections import pattern_table
from workbench.views.records import launch_table, node_table, trial_table
from workbench.views.study import Study

Facts = list[tuple[str, str]]


def _of(sizes: tuple[int, ...], noun: str) -> str:
    return f"{extents(sizes)} {noun}{'s' * (prod(sizes) != 1)}"


def bounds_facts(bounds: Bounds) -> Facts:
    shown = [
        ("grid", _of(bounds.grid, "block")),
        *[("cluster", _of(bounds.cluster, "block"))] * (bounds.cluster != NO_CLUSTER),
        ("block", _of(bounds.block, "thread")),
    ]
    if bounds.knows_work:
        idle = f"{bounds.idle_threads:,} of {count(bounds.threads, 'thread')}"
        shown = [("work", _of(bounds.shape, "item")), *shown, ("idle", idle)]
    if lanes := prod(bounds.block) % WARP_SIZE:
        shown.append(("partial warp in each block", f"{lanes} of {WARP_SIZE} lanes"))
    if bounds.passes > 1:
        shown.append(("grid-stride loop", count(bounds.passes, "pass", "passes")))
    return shown


def occupancy_facts(now: Occupancy) -> Facts:
    known, warps = now.registers is not None, now.blocks_per_sm * ceil_div(now.threads, WARP_SIZE)
    slots = multiprocessor(now.arch).warps
    return [
        ("occupancy", f"{'' if known else 'up to '}{now.fraction:.0%}"),
        ("limited by", LIMITERS[now.limiter]),
        (
            "on an SM",
            f"{count(now.blocks_per_sm, 'block')}, {warps} of {slots} warps",
        ),
        (
            "a thread uses",
            count(now.registers, "register") if now.registers is not None else "unknown registers",
        ),
        ("a block shares", size(now.shared_mem)),
    ]


def _lines(title: str, facts: Facts) -> str:
    width = max(len(name) for name, _ in facts)
    return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in facts)])


def comparison_text(comparison: Comparison, rows: int = 10, hint: str = " See to_frame().") -> str:
    sides = zip("AB", comparison.names, strict=False)
    lines = [f"{x}: {name.removeprefix(f'{x}: ')}" for x, name in sides if name != x]
    lines += [*comparisons.sentences(comparison), *comparison.warnings]
    if comparison.portability and rows:
        lines.append(comparisons.difference_table(comparison).text(rows, hint))
    if comparison.portability and (comparison.spans_devices or len(comparison.names) > 2):
        lines += ["", text_of(comparison.portability)]
    return "\n".join(lines)


def text_of(obj: object) -> str:
    match obj:
        case Bounds():
            return _lines("Bounds", bounds_facts(obj))
        case Occupancy():
            return _lines(f"Occupancy on {obj.arch}", occupancy_facts(obj))
        case Launch():
            settings = f" with {config_label(obj.config, [])}" * bool(obj.config.settings())
            heading = f"Launch of {obj.state.call.name} on {obj.device.name}{settings}"
            parts = (obj.packet, obj.bounds, obj.occupancy)
            return "\n".join([heading, *(text_of(part) for part in parts if part is not None)])
        case LaunchLog() if len(obj):
            return f"{repr(obj).strip('<>')}\n{launch_table(obj).text()}"
        case Graph() if obj.nodes:
            return f"{repr(obj).strip('<>')}\n{node_table(obj).text()}"
        case Sweep() if obj.trials:
            return f"{obj!r}\n{trial_table(Study(obj)).text()}"
        case Comparison():
            return comparison_text(obj)
        case Portability():
            table = comparisons.portability_table(obj).text()
            return f"{table}\n{comparisons.compromise_sentence(obj)}"
        case Report():
            return "\n".join(map(str, [repr(obj).strip("<>"), *obj.findings, *obj.warnings]))
        case Trace():
            heading = f"{repr(obj).strip('<>')}. This is {MODEL_NOTE}."
            return "\n".join([heading, pattern_table(obj).text(), *obj.warnings])
    return repr(obj)
