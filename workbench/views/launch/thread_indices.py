"""A thread's or a block's indices in words, with the arithmetic behind them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from workbench.model.launch.bounds import WARP_SIZE, dim3
from workbench.model.launch.threads import Thread, busy_threads, rank_of
from workbench.support.text import count
from workbench.views.launch.zoom import Window, Zoom


def _rank(sizes: Sequence[int]) -> int:
    return max((axis + 1 for axis, size in enumerate(sizes) if size > 1), default=1)


def index_text(index: Sequence[int], sizes: Sequence[int]) -> str:
    """Format an index without the axes that `sizes` does not use."""
    used = index[: _rank(sizes)]
    return f"{used[0]:,}" if len(used) == 1 else f"({', '.join(map(str, used))})"


def blocks_text(zoom: Zoom, window: Window) -> str:
    first, last = (
        index_text(zoom.block_at(dim3([span[end] for span in window])), zoom.bounds.grid)
        for end in (0, -1)
    )
    return f"Block {first}" if first == last else f"Blocks {first} to {last}"


def explain_blocks(zoom: Zoom, window: Window) -> list[str]:
    bounds, blocks = zoom.bounds, prod(map(len, window))
    threads, busy = blocks * prod(bounds.block), busy_threads(bounds, window)
    corner = Thread(bounds, zoom.block_at(dim3([span.start for span in window])), (0, 0, 0))
    return [
        f"{blocks_text(zoom, window)}: {count(threads, 'thread')}, {threads - busy:,} idle",
        *(f"First thread: {line}" for line in _first_items(corner)),
    ]


def thread_position(thread: Thread) -> str:
    return (
        f"blockIdx {index_text(thread.block, thread.bounds.grid)}, "
        f"threadIdx {index_text(thread.index, thread.bounds.block)}: "
        f"warp {thread.warp}, lane {thread.lane}"
    )


def explain_thread(thread: Thread) -> list[str]:
    """Return the thread's position and work, and then the arithmetic behind them."""
    bounds, work = thread.bounds, count(thread.items, "work item") if thread.items else "idle"
    lines = [f"{thread_position(thread)}, {work}"]
    rank = _linearized("threadIdx", "blockDim", thread.index, bounds.block)
    lines.append(f"{rank} = {thread.warp} × {WARP_SIZE} + {thread.lane}")
    lines += _first_items(thread)
    if bounds.flat and len(bounds.shape) > 1 and thread.items:
        shape, item = bounds.shape, thread.first[0]
        place = tuple(item // prod(shape[axis + 1 :]) % shape[axis] for axis in range(len(shape)))
        lines.append(f"In the shape {shape}, that is the item at {place}")
    return lines


def _linearized(index: str, sizes: str, at: Sequence[int], extent: Sequence[int]) -> str:
    """Return the formula that linearizes an index of up to three axes."""
    x, y, z = at
    formula = [
        f"{index}.x",
        f"{index}.y * {sizes}.x + {index}.x = {y:,} × {extent[0]:,} + {x:,}",
        f"({index}.z * {sizes}.y + {index}.y) * {sizes}.x + {index}.x = "
        f"({z:,} × {extent[1]:,} + {y:,}) × {extent[0]:,} + {x:,}",
    ][_rank(extent) - 1]
    return f"{formula} = {rank_of(at, extent):,}"


def _first_items(thread: Thread) -> list[str]:
    bounds, lines = thread.bounds, []
    axes = bounds.axis_sizes()
    used = _rank([max(axis) for axis in axes])
    for axis, (items, stride) in enumerate(axes[:used]):
        a, first, passes = "xyz"[axis], thread.first[axis], thread.passes[axis]
        name, block = f"blockIdx.{a}", thread.block[axis]
        if bounds.flat and _rank(bounds.grid) > 1:
            name, block = "block", rank_of(thread.block, bounds.grid)
            lines.append(f"block = {_linearized('blockIdx', 'gridDim', thread.block, bounds.grid)}")
        line = (
            f"{a if used > 1 else 'i'} = {name} * blockDim.{a} + threadIdx.{a} = "
            f"{block:,} × {bounds.block[axis]:,} + {thread.index[axis]:,} = {first:,} "
            f"{'<' if first < items else '≥'} {items:,}"
        )
        if passes > 1:
            line += f", then every {stride:,} up to {first + (passes - 1) * stride:,}"
        lines.append(line)
    return lines
