"""Which work items the threads of a launch take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import prod

from workbench.model.launch.bounds import WARP_SIZE, Bounds, Dim3, dim3
from workbench.support.numbers import ceil_div


def rank_of(index: Sequence[int], sizes: Sequence[int]) -> int:
    """Number the points of a box with x fastest, as CUDA does."""
    return (index[2] * sizes[1] + index[1]) * sizes[0] + index[0]


def index_of(rank: int, sizes: Sequence[int]) -> Dim3:
    return rank % sizes[0], rank // sizes[0] % sizes[1], rank // sizes[0] // sizes[1]


def _clusters(bounds: Bounds) -> Dim3:
    return dim3([blocks // size for blocks, size in zip(bounds.grid, bounds.cluster, strict=True)])


def cluster_of(bounds: Bounds, block: Dim3) -> int:
    index = [at // size for at, size in zip(block, bounds.cluster, strict=True)]
    return rank_of(index, _clusters(bounds))


def locate(bounds: Bounds, cluster: int, thread: int) -> tuple[Dim3, Dim3]:
    """Return the `blockIdx` and `threadIdx` of a thread that is numbered through its cluster."""
    block, rank = divmod(thread, prod(bounds.block))
    axes = index_of(cluster, _clusters(bounds)), bounds.cluster, index_of(block, bounds.cluster)
    return dim3([c * n + b for c, n, b in zip(*axes, strict=True)]), index_of(rank, bounds.block)


def _items(first: int, size: int, stride: int) -> int:
    return max(ceil_div(size - first, stride), 0)


@dataclass(frozen=True)
class Thread:
    """One thread, by its `blockIdx` and `threadIdx`."""

    bounds: Bounds
    block: Dim3
    index: Dim3

    @classmethod
    def last_busy(cls, bounds: Bounds) -> Thread:
        """Return the thread after which the work runs out. The launch must have some."""
        last = [min(items, threads) - 1 for items, threads in bounds.axis_sizes()]
        if bounds.flat:
            block, index = divmod(last[0], prod(bounds.block))
            return cls(bounds, index_of(block, bounds.grid), index_of(index, bounds.block))
        blocks, indices = zip(*map(divmod, last, bounds.block), strict=True)
        return cls(bounds, dim3(blocks), dim3(indices))

    @property
    def rank(self) -> int:
        """Its number within its block."""
        return rank_of(self.index, self.bounds.block)

    @property
    def warp(self) -> int:
        return self.rank // WARP_SIZE

    @property
    def lane(self) -> int:
        return self.rank % WARP_SIZE

    @property
    def first(self) -> tuple[int, ...]:
        """Its first item: one row-major index for flat bounds, else one for each axis."""
        bounds = self.bounds
        if bounds.flat:
            return (rank_of(self.block, bounds.grid) * prod(bounds.block) + self.rank,)
        return tuple(
            b * n + t for b, n, t in zip(self.block, bounds.block, self.index, strict=True)
        )

    @property
    def passes(self) -> tuple[int, ...]:
        """How many items it takes along each axis of `first`."""
        return tuple(
            _items(at, *axis) for at, axis in zip(self.first, self.bounds.axis_sizes(), strict=True)
        )

    @property
    def items(self) -> int:
        return prod(self.passes)


def _block_sizes(bounds: Bounds) -> Sequence[int]:
    return [prod(bounds.block)] if bounds.flat else bounds.block


def items_in_block(bounds: Bounds, block: Dim3) -> list[int]:
    """Return how many items each thread of a block takes, in order of rank."""
    corner, counts = Thread(bounds, block, (0, 0, 0)).first, [1]
    for start, size, axis in zip(corner, _block_sizes(bounds), bounds.axis_sizes(), strict=True):
        counts = [n * _items(start + at, *axis) for at in range(size) for n in counts]
    return counts


class Load(IntEnum):
    """What some threads have to do. That of a box of threads is the greatest of its axes'."""

    BUSY = 0
    FEWER_PASSES = 1
    PARTLY_IDLE = 2
    IDLE = 3


def loads(bounds: Bounds, axis: int, spans: Sequence[range]) -> list[Load]:
    """Judge each span of blocks along an axis. Flat bounds have one axis, of blocks by rank."""
    if bounds.flat and axis:
        return [Load.BUSY] * len(spans)
    size, (items, stride) = _block_sizes(bounds)[axis], bounds.axis_sizes()[axis]
    in_last_pass = (items - 1) % stride + 1

    def load(span: range) -> Load:
        if span.stop * size > items:
            return Load.IDLE if span.start * size >= items else Load.PARTLY_IDLE
        return Load.FEWER_PASSES if span.stop * size > in_last_pass else Load.BUSY

    return list(map(load, spans))


def busy_threads(bounds: Bounds, spans: Sequence[range]) -> int:
    """Count the threads with work in a box of blocks, whose axes are as for `loads`."""
    axes = zip(spans, _block_sizes(bounds), bounds.axis_sizes(), strict=False)
    return prod(max(min(s.stop * n, items) - s.start * n, 0) for s, n, (items, _) in axes)
