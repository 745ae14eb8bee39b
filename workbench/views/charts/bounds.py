"""A launch's threads at each level of zoom, its passes, and its waves."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from workbench.errors import ArgumentValueError
from workbench.model.launch.bounds import NO_CLUSTER, WARP_SIZE, Bounds, Dim3
from workbench.model.launch.threads import Load, Thread, items_in_block, loads
from workbench.support.numbers import ceil_div
from workbench.support.text import count, extents
from workbench.views.charts.chart import Axis, Box, Chart, Dot, Hit, Label, Lattice, Plots
from workbench.views.launch.thread_indices import blocks_text, index_text
from workbench.views.launch.zoom import Tiling, Zoom

_HEIGHT, _MAX_PASSES = 160, 24
_LOAD_TONES = {
    Load.BUSY: "blue",
    Load.FEWER_PASSES: "sky",
    Load.PARTLY_IDLE: "sand",
    Load.IDLE: "amber",
}
_MEANINGS = {
    "blue": "busy",
    "sky": "fewer passes",
    "sand": "partly idle",
    "amber": "idle",
    "void": "unused lane",
}


def bounds_plots(bounds: Bounds) -> Plots:
    def drawable() -> Bounds:
        if not bounds.threads:
            raise ArgumentValueError("These bounds have no threads to draw.")
        return bounds

    return {"bounds": lambda: panes(Zoom.of(drawable())), "passes": lambda: [passes(drawable())]}


def panes(zoom: Zoom) -> list[Chart]:
    draw = {"grid": _grid, "cluster": _cluster, "block": _block, "warp": _warp, "lane": _lane}
    return [draw[level](zoom) for level in zoom.panes]


def _with_legend(chart: Chart, tones: Sequence[str]) -> Chart:
    present = set(tones)
    chart.legend = [(text, tone) for tone, text in _MEANINGS.items() if tone in present]
    return chart


def _rows(title: str, cells: Lattice, names: Sequence[str], across: Sequence[str] = ()) -> Chart:
    """Lay out one lattice, with names beside some rows and under the outer columns."""
    rows, columns = cells.rows, cells.columns
    step, width = min(_HEIGHT / rows, 26), min(100, 8 * columns)
    chart = Chart.picture(title, step * rows)
    chart.marks.append(cells._replace(x1=width, y1=step * rows))
    named = range(0, rows, ceil_div(13, int(step)))
    chart.y = chart.y._replace(ticks=[((row + 0.5) * step, names[row]) for row in named])
    if across:
        ticks = [((n + 0.5) * width / columns, across[n]) for n in sorted({0, columns - 1})]
        chart.x = chart.x._replace(ticks=ticks)
    return chart


def _box(title: str, cells: Lattice, shape: Dim3, names: Sequence[Sequence[int]]) -> Chart:
    """Lay out cells as they lie in space: x across, y down, and a slab for each z."""
    xs, ys, zs = ([f"{a} {at:,}" for at in axis] for a, axis in zip("xyz", names, strict=True))
    cells = cells._replace(columns=shape[0])
    if shape[2] == 1:
        return _rows(title, cells, ys, xs)
    across, size = min(shape[2], 4), shape[0] * shape[1]
    bands = ceil_div(shape[2], across)
    width, height = min(100 / across, 8 * shape[0] + 3), min(_HEIGHT / bands, 20 * shape[1] + 20)
    chart = Chart.picture(title, height * bands)
    for slab in range(shape[2]):
        x, y = slab % across * width, slab // across * height
        own = slice(slab * size, (slab + 1) * size)
        placed = cells._replace(x0=x, y0=y + 15, x1=x + width - 3, y1=y + height - 3)
        groups = cells.groups and cells.groups[own]
        chart.marks += [
            Label(x, y + 7, zs[slab]),
            placed._replace(tones=cells.tones[own], first=own.start, groups=groups),
        ]
    return chart


def _tiled(title: str, pane: str, tiling: Tiling, zoom: Zoom) -> Chart:
    xs, ys, zs = (loads(zoom.bounds, axis, spans) for axis, spans in enumerate(tiling.spans))
    tones = [_LOAD_TONES[max(x, y, z)] for z in zs for y in ys for x in xs]
    cells = Lattice(0, 0, 0, 0, 1, tones, pane, cursor=tiling.number_of(zoom.place))
    starts = [[span.start for span in spans] for spans in tiling.spans]
    if tiling.linear:
        columns = 32 if len(tones) > 128 else min(len(tones), 16)
        names = [f"{start:,}" for start in starts[0][::columns]]
        return _with_legend(_rows(title, cells._replace(columns=columns), names), tones)
    return _with_legend(_box(title, cells, tiling.shape, starts), tones)


def _grid(zoom: Zoom) -> Chart:
    bounds, tiling = zoom.bounds, zoom.grid
    title = blocks_text(zoom, tiling.window) if zoom.depth else "Grid"
    chart = _tiled(title, "grid", tiling, zoom)
    if tiling.finest:
        chart.caption = f"A cell is a {'block' if bounds.cluster == NO_CLUSTER else 'cluster'}."
    else:
        sizes = list(map(min, tiling.steps, map(len, tiling.window)))
        chart.caption = f"A cell is {extents(sizes)} blocks."
    if bounds.flat and bounds.grid[1] > 1:
        chart.caption += " Blocks are in order of rank."
    return chart


def _cluster(zoom: Zoom) -> Chart:
    index = [at // size for at, size in zip(zoom.thread.block, zoom.bounds.cluster, strict=True)]
    chart = _tiled(f"Cluster {index_text(index, zoom.bounds.grid)}", "cluster", zoom.cluster, zoom)
    chart.caption = "A cell is a block."
    return chart


def _lane_tones(thread: Thread) -> list[str]:
    """Return a tone for each lane of the block's warps."""
    most, items = thread.bounds.passes, items_in_block(thread.bounds, thread.block)
    tones = ["blue" if each == most else "sky" if each else "amber" for each in items]
    return tones + ["void"] * (-len(tones) % WARP_SIZE)


def _block(zoom: Zoom) -> Chart:
    thread, shape = zoom.thread, zoom.bounds.block
    title, tones = f"Block {index_text(thread.block, zoom.bounds.grid)}", _lane_tones(thread)
    cells = Lattice(0, 0, 0, 0, WARP_SIZE, tones, "block", cursor=thread.rank)
    if shape[0] < prod(shape) and all(map(int.__le__, shape, (64, 32, 8))):
        tones = tones[: prod(shape)]
        warps = [rank // WARP_SIZE for rank in range(len(tones))]
        names = list(map(range, shape))
        chart = _box(title, cells._replace(tones=tones, groups=warps), shape, names)
        chart.caption = "A cell is a thread. Gaps separate the warps."
    else:
        chart = _rows(title, cells, [f"warp {warp}" for warp in range(cells.rows)])
        chart.caption = "A cell is a thread, and a row is a warp."
    return _with_legend(chart, tones)


def _warp(zoom: Zoom) -> Chart:
    thread = zoom.thread
    tones = _lane_tones(thread)[thread.warp * WARP_SIZE :][:WARP_SIZE]
    chart = Chart.picture(f"Warp {thread.warp}", 112)
    cells = Lattice(0, 0, 100, 112, 8, tones, "warp", cursor=thread.lane)
    chart.marks.append(cells)
    for lane, tone in enumerate(tones):
        x0, y0, x1, y1 = cells.cell(lane)
        ink = {"void": "faint", "blue": "paper", "amber": "black"}.get(tone, "ink")
        chart.marks.append(Label((x0 + x1) / 2, (y0 + y1) / 2, str(lane), "middle", ink))
    chart.caption = "A cell is a lane."
    return _with_legend(chart, tones)


def _lane(zoom: Zoom) -> Chart:
    thread = zoom.thread
    chart = passes(zoom.bounds)
    chart.title = f"Lane {thread.lane} takes {count(thread.items, 'work item')}"
    for row, (items, stride) in enumerate(_used_axes(zoom.bounds)):
        first, span = thread.first[row], ceil_div(items, stride) * stride
        taken = range(first, max(items, first + 1), stride)
        for item in dict.fromkeys([*taken[:: ceil_div(len(taken), _MAX_PASSES)], taken[-1]]):
            hit = Hit(f"Item {item:,}" if item < items else f"Item {item:,}, which is past the end")
            shape = Dot(100 * (item + 0.5) / span, row + 0.62, "ink", "D", hit=hit)
            chart.marks.append(shape if item < items else shape._replace(shape="x"))
    chart.caption = "Marks are this lane's items."
    return chart


def _used_axes(bounds: Bounds) -> list[tuple[int, int]]:
    axes = bounds.axis_sizes()
    return axes[: max(n for n, axis in enumerate(axes) if axis != (1, 1) or not n) + 1]


def passes(bounds: Bounds) -> Chart:
    """Draw each axis's work items, cut into the passes of a grid-stride loop."""
    axes = _used_axes(bounds)
    names = [(row + 0.45, name) for row, name in enumerate("xyz"[: len(axes)]) if len(axes) > 1]
    chart = Chart("Passes", Axis(0, 100), Axis(len(axes), 0, ticks=names), 44 * len(axes))
    for row, (items, stride) in enumerate(axes):
        total = ceil_div(items, stride)
        scale, group = 100 / (total * stride), ceil_div(total, _MAX_PASSES)
        for first in range(0, total, group):
            start, stop = first * stride, min((first + group) * stride, items)
            which = f"Pass {first + 1:,}"
            if group > 1:
                which += f" to {min(first + group, total):,}"
            hit = Hit(f"{which}: items {start:,} to {stop - 1:,}")
            chart.marks.append(
                Box(start * scale, row + 0.36, stop * scale, row + 0.88, "blue", 0.3, True, hit)
            )
        if spare := total * stride - items:
            hit = Hit(f"{count(spare, 'thread')} with no item in the last pass")
            chart.marks.append(
                Box(items * scale, row + 0.36, 100, row + 0.88, "amber", 0.5, True, hit)
            )
        summary = f"{count(items, 'item')} in {count(total, 'pass', 'passes')} of {stride:,}"
        chart.marks.append(Label(0, row + 0.16, summary))
    chart.legend = [("work items", "blue"), ("past the end", "amber")]
    return chart


def waves(blocks: int, multiprocessors: int, resident: int) -> Chart:
    """Draw how blocks fill the SMs, if each SM holds `resident` and all take equally long."""
    wave = multiprocessors * resident
    full, rest = divmod(blocks, wave)
    chart, top = Chart.picture("Waves", 0), 0
    chart.legend.append(("block", "blue"))
    if full:
        which, each = ("Wave 1", "") if full == 1 else (f"Waves 1 to {full:,}", " each")
        chart.marks += [
            Label(0, 7, f"{which}: full, with {count(wave, 'block')}{each}"),
            Lattice(0, 16, 100, 28, multiprocessors, ["blue"] * multiprocessors),
        ]
        top = 34
    if rest:
        tones = ["blue"] * rest + ["void"] * (wave - rest)
        chart.marks += [
            Label(0, top + 7, f"Wave {full + 1:,}: {rest:,} of {wave:,} slots ({rest / wave:.0%})"),
            Lattice(0, top + 16, 100, top + 48, multiprocessors, tones),
        ]
        chart.legend.append(("empty slot", "void"))
        top += 50
    chart.height, chart.y = top, Axis(top, 0)
    room = count(resident, "block")
    chart.caption = f"Modelled. A column is one of {multiprocessors:,} SMs, and holds {room}."
    return chart
