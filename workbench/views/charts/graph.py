"""A graph's nodes and edges. Long chains wind back and forth."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import TopologicalSorter

from workbench.runtime.graph.graph import Graph, KernelNode
from workbench.support.text import extents, shortened, size
from workbench.views.charts.chart import Box, Chart, Dot, Hit, Label, Line, Point

MAX_NODES = 60
_COLUMNS, _GAP, _BOX_HEIGHT, _LANE_HEIGHT, _BAND_GAP, _CHARS = 5, 4.0, 36, 46, 14, 13
_WIDTH = (100 - _GAP * (_COLUMNS - 1)) / _COLUMNS
TONES = {"kernel": "blue", "copy": "amber", "fill": "pink"}


def _places(shown: Sequence[int], edges: Sequence[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """Give each node a depth and a lane, so that no node sits on an edge that passes it."""
    parents: dict[int, list[int]] = {node: [] for node in shown}
    for before, after in edges:
        parents[after].append(before)
    depths: dict[int, int] = {}
    for node in TopologicalSorter(parents).static_order():
        depths[node] = max((depths[parent] + 1 for parent in parents[node]), default=0)
    reach = dict(depths)
    for before, after in edges:
        reach[before] = max(reach[before], depths[after] - 1)
    places: dict[int, tuple[int, int]] = {}
    taken_until: dict[int, int] = {}
    for node in sorted(shown, key=lambda each: (depths[each], each)):
        inherited = sorted(places[parent][1] for parent in parents[node])
        lanes = (*inherited, *range(len(shown)))
        lane = next(each for each in lanes if taken_until.get(each, -1) < depths[node])
        places[node], taken_until[lane] = (depths[node], lane), reach[node]
    return places


def node_diagram(graph: Graph, shown: Sequence[int] | None = None) -> Chart:
    """Draw the nodes at the `shown` positions, or the first few, and the edges between them."""
    shown = (range(len(graph.nodes)) if shown is None else shown)[:MAX_NODES]
    inside = set(shown)
    edges = [edge for edge in graph.edges if inside.issuperset(edge)]
    places = _places(shown, edges)
    lanes = max((lane + 1 for _, lane in places.values()), default=1)
    band_height = lanes * _LANE_HEIGHT + _BAND_GAP

    def corner(depth: int, lane: int) -> Point:
        band, column = divmod(depth, _COLUMNS)
        column = _COLUMNS - 1 - column if band % 2 else column
        return column * (_WIDTH + _GAP), band * band_height + lane * _LANE_HEIGHT + 1

    bottom = max((corner(*place)[1] for place in places.values()), default=0)
    chart = Chart.picture("Nodes and edges", bottom + _BOX_HEIGHT + 1)
    for before, after in edges:
        (start, lane), (end, last_lane) = places[before], places[after]
        stops = [corner(depth, lane) for depth in range(start, end)]
        _edge(chart, stops, corner(end, last_lane), lanes == 1)
    for number, place in places.items():
        node, (x, y) = graph.nodes[number], corner(*place)
        if isinstance(node, KernelNode):
            detail = f"{extents(node.bounds.grid)} block{'' if node.bounds.blocks == 1 else 's'}"
        else:
            detail = node.kind if node.nbytes is None else size(node.nbytes)
        hit, middle = Hit(f"Node {number:,}: {node.kind} {node.name}", number), x + _WIDTH / 2
        # Where a library has one template for many operations, its argument is the better name.
        whole = (
            node.name.partition("<")[2][:-1]
            if getattr(node, "full_name", node.name) != node.name
            else ""
        )
        name = whole or node.name if node.kind == "kernel" else node.kind
        chart.marks += [
            Box(x, y, x + _WIDTH, y + _BOX_HEIGHT, TONES.get(node.kind, "grey"), 0.16, True, hit),
            Label(middle, y + 12, shortened(name, _CHARS), "middle", "ink", code=True),
            Label(middle, y + 26, shortened(f"#{number} · {detail}", _CHARS + 3), "middle"),
        ]
    kinds = dict.fromkeys(graph.nodes[number].kind for number in shown)
    chart.legend = [(kind, TONES.get(kind, "grey")) for kind in kinds]
    if len(shown) < len(graph.nodes):
        chart.caption = f"{len(shown):,} of {len(graph.nodes):,} nodes, and the edges between them."
    return chart


def _edge(chart: Chart, stops: list[Point], end: Point, one_lane: bool) -> None:
    """`stops` are the corners of the first node, and of the free places that the edge crosses."""
    (x0, y0), (x1, y1), half = stops[-1], end, _BOX_HEIGHT / 2
    if x0 == x1 and one_lane:
        middle = x0 + _WIDTH / 2
        chart.marks += [
            Line([(middle, y0 + _BOX_HEIGHT), (middle, y1)], "grey"),
            Dot(middle, y1, "grey", "v", 3),
        ]
        return
    points: list[Point] = []
    for (xa, ya), (xb, yb) in zip(stops, [*stops[1:], end], strict=True):
        rightward = xb > xa or (xb == xa and xa > 0)
        leave, sign = (xa + _WIDTH, 1) if rightward else (xa, -1)
        if xa == xb:
            # Between bands, it goes round the outside.
            turn = leave + sign * _GAP * 0.3
            points += [(leave, ya + half), (turn, ya + half), (turn, yb + half), (leave, yb + half)]
        else:
            # Slanted, so that two edges never share a stretch.
            enter = leave + sign * _GAP
            points += [
                (leave, ya + half),
                (enter - sign * _GAP * 0.3, yb + half),
                (enter, yb + half),
            ]
    arrow = Dot(*points[-1], "grey", ">", 3)
    chart.marks += [
        Line(points, "grey"),
        arrow if points[-1] > points[-2] else arrow._replace(shape="<"),
    ]
