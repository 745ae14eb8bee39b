"""The part of a launch's bounds that is in view, from the whole grid down to a lane."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from workbench.model.launch.bounds import NO_CLUSTER, WARP_SIZE, Bounds, Dim3, dim3
from workbench.model.launch.threads import Thread, index_of, rank_of
from workbench.support.numbers import ceil_div

# A box of blocks. For flat bounds, its first axis is their rank.
Window = tuple[range, ...]


class Tiling:
    """Cuts a window into few enough cells to draw, each a power of two of `unit`s on a side."""

    def __init__(self, window: Window, unit: Dim3) -> None:
        self.window, self.linear = window, len(window[1]) == len(window[2]) == 1
        most = (512, 1, 1) if self.linear else (32, 16, 1) if len(window[2]) == 1 else (8, 8, 8)
        self.steps = [
            size << (ceil_div(len(span), size * cells) - 1).bit_length()
            for span, size, cells in zip(window, unit, most, strict=True)
        ]
        self.spans = [
            [span[at : at + step] for at in range(0, len(span), step)]
            for span, step in zip(window, self.steps, strict=True)
        ]
        self.shape = dim3([len(each) for each in self.spans])
        self.finest = self.steps == list(unit)

    def cell(self, number: int) -> Window:
        return tuple(map(list.__getitem__, self.spans, index_of(number, self.shape)))

    def number_of(self, place: Dim3) -> int:
        axes = zip(place, self.window, self.steps, strict=True)
        return rank_of([(at - span.start) // step for at, span, step in axes], self.shape)


@dataclass(frozen=True)
class Zoom:
    """A zoom level, at which `thread` is in view. The grid was zoomed into `depth` times."""

    thread: Thread
    level: str = "grid"
    depth: int = 0

    @classmethod
    def of(cls, bounds: Bounds, level: str = "grid") -> Zoom:
        """Start at the last busy thread."""
        zoom = cls(Thread.last_busy(bounds))
        return replace(zoom, level=level) if level in zoom.levels else zoom

    @property
    def bounds(self) -> Bounds:
        return self.thread.bounds

    @property
    def levels(self) -> list[str]:
        clusters = [] if self.bounds.cluster == NO_CLUSTER else ["cluster"]
        return ["grid", *clusters, "block", "warp", "lane"]

    @property
    def panes(self) -> list[str]:
        """The level, and the next one down."""
        return self.levels[self.levels.index(self.level) :][:2]

    @property
    def place(self) -> Dim3:
        """The thread's block, as a window has it."""
        block = self.thread.block
        return (rank_of(block, self.bounds.grid), 0, 0) if self.bounds.flat else block

    def block_at(self, place: Dim3) -> Dim3:
        return index_of(place[0], self.bounds.grid) if self.bounds.flat else place

    @cached_property
    def grid(self) -> Tiling:
        bounds = self.bounds
        sizes = (bounds.blocks, 1, 1) if bounds.flat else bounds.grid
        tiling = Tiling(tuple(map(range, sizes)), bounds.cluster)
        for _ in range(self.depth):
            tiling = Tiling(tiling.cell(tiling.number_of(self.place)), bounds.cluster)
        return tiling

    @cached_property
    def cluster(self) -> Tiling:
        axes = zip(self.place, self.bounds.cluster, strict=True)
        return Tiling(tuple(range(at - at % n, at - at % n + n) for at, n in axes), NO_CLUSTER)

    def cell(self, pane: str, number: int) -> Window | Thread | None:
        """Return what a pane's cell stands for, or None if the pane has no such cell."""
        if pane not in self.levels[:-1] or number < 0:
            return None
        if pane in ("grid", "cluster"):
            tiling = self.grid if pane == "grid" else self.cluster
            return tiling.cell(number) if number < prod(tiling.shape) else None
        rank = number + WARP_SIZE * self.thread.warp if pane == "warp" else number
        if rank >= prod(self.bounds.block):
            return None
        return replace(self.thread, index=index_of(rank, self.bounds.block))

    def into(self, pane: str, number: int) -> Zoom:
        """Zoom into a cell. One of many blocks is opened, and the lower pane becomes the upper."""
        cell = self.cell(pane, number)
        if cell is None:
            return self
        if isinstance(cell, Thread):
            return replace(self, thread=cell, level=pane)
        thread = self.thread
        if not all(at in span for at, span in zip(self.place, cell, strict=True)):
            thread = replace(thread, block=self.block_at(dim3([span.start for span in cell])))
        return Zoom(thread, pane, self.depth + (pane == "grid" and not self.grid.finest))
