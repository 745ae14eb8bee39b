"""Where a graph's time goes: its nodes' times, added up by name."""

from __future__ import annotations

from workbench.errors import ArgumentValueError
from workbench.runtime.graph.graph import Graph
from workbench.support.text import count, duration, elided
from workbench.views.charts.chart import Axis, Box, Chart, Hit, Label, categories
from workbench.views.charts.graph import TONES

_MAX_BARS, _CHARS = 10, 36


def _by_name(graph: Graph) -> dict[str, list[int]]:
    """Return the nodes of each kernel's name or kind, those that take longest first."""
    times, groups = graph.state.times, dict[str, list[int]]()
    if not (times and graph.nodes):
        raise ArgumentValueError("The nodes have not been timed. Call wb.measure(graph) first.")
    for number, node in enumerate(graph.nodes):
        groups.setdefault(node.name if node.kind == "kernel" else node.kind, []).append(number)
    return dict(sorted(groups.items(), key=lambda pair: -sum(times[n] for n in pair[1])))


def slowest_sentence(graph: Graph) -> str:
    times, (name, nodes) = graph.state.times, next(iter(_by_name(graph).items()))
    share = sum(times[number] for number in nodes) / (sum(times) or 1)
    where = "in emulation" if graph.device.emulated else "on the GPU"
    return f"{elided(name, 60)} takes {share:.0%} of {duration(sum(times))} {where}."


def node_times(graph: Graph) -> Chart:
    times, groups = graph.state.times, _by_name(graph)
    sums = {name: sum(times[number] for number in numbers) for name, numbers in groups.items()}
    ranked, total = list(sums), sum(times)
    shown, widest = ranked[:_MAX_BARS], sums[ranked[0]] / total if total else 1
    names = categories("", [elided(name, _CHARS) for name in shown], downward=True)
    chart = Chart("Time by kernel", Axis(0, 1.45 * widest), names, 19 * len(shown))
    for place, name in enumerate(shown):
        share, slowest = sums[name] / (total or 1), max(groups[name], key=times.__getitem__)
        nodes = count(len(groups[name]), "node")
        hit = Hit(f"{name}: {nodes}. The slowest is #{slowest:,}.", slowest)
        tone = TONES.get(graph.nodes[slowest].kind, "grey")
        text = f"{duration(sums[name])} · {share:.0%}"
        if len(groups[name]) > 1:
            text += f" · {nodes}"
        chart.marks += [
            Box(0, place - 0.32, share, place + 0.32, tone, hit=hit),
            Label(share, place, text, tone="ink", dx=6),
        ]
    where = "of emulated time on the CPU device" if graph.device.emulated else "on the GPU"
    chart.caption = f"{duration(total)} {where}, with the nodes run one at a time."
    if rest := ranked[_MAX_BARS:]:
        others = duration(sum(sums[name] for name in rest))
        chart.caption += f" {count(len(rest), 'other name')} not drawn: {others}."
    return chart
