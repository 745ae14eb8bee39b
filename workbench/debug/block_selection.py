"""The `blocks` argument of `wb.check` and `wb.trace`: which part of the grid to run."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from workbench.errors import ArgumentValueError
from workbench.model.launch.bounds import Bounds, Dim3, axes
from workbench.model.launch.threads import cluster_of, index_of
from workbench.support.numbers import whole_number
from workbench.support.text import extents

MAX_CHOSEN_BLOCKS = 65_536


def block_index(bounds: Bounds, block: Any, what: str) -> Dim3:
    """Return the `blockIdx` of a block that is given by that, or by its number with x fastest."""
    given = axes(what, block)
    if len(given) == 1 and given[0] < bounds.blocks:
        return index_of(given[0], bounds.grid)
    x, y, z = index = (*given, 0, 0)[:3]
    if any(at >= size for at, size in zip(index, bounds.grid, strict=True)):
        raise ArgumentValueError(
            f"{what} is {block}, but the grid is {extents(bounds.grid)} blocks."
        )
    return x, y, z


def chosen_clusters(bounds: Bounds, blocks: Any) -> list[int]:
    """Return the numbers of the clusters that hold some blocks: a count, an index or a list."""
    if isinstance(blocks, tuple):
        blocks = [blocks]
    elif not isinstance(blocks, Iterable) or isinstance(blocks, str):
        blocks = range(min(whole_number("blocks, as a count,", blocks, least=1), bounds.blocks))
    listed = list(islice(blocks, MAX_CHOSEN_BLOCKS + 1))
    if (not listed and bounds.blocks) or len(listed) > MAX_CHOSEN_BLOCKS:
        raise ArgumentValueError(f"blocks must name from 1 to {MAX_CHOSEN_BLOCKS:,} blocks.")
    return sorted({cluster_of(bounds, block_index(bounds, each, "A block")) for each in listed})
