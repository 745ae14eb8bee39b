"""A model of how a GPU serves a warp's accesses: in requests, sectors and banks."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from workbench.model.launch.bounds import SECTOR, WARP_SIZE, Bounds
from workbench.model.results.trace import TracedMemory

Array = np.ndarray[Any, Any]

BANKS, BANK_WIDTH = 32, 4
# A larger copy is a loop on a GPU. Its first iterations stand for the rest.
_MAX_PIECES = 64


class Requests(NamedTuple):
    """Arrays with an item for each request. `event` is the position of its first access.

    `fewest_sectors` is the least that could hold its bytes. `ways` is n for an n-way bank conflict.
    """

    event: Array
    lanes: Array
    width: Array
    sectors: Array
    fewest_sectors: Array
    ways: Array


def groups(*keys: Array) -> tuple[Array, Array]:
    """Return each row's group, and each group's first row. Rows with equal keys are one group."""
    order = np.lexsort(keys[::-1])
    starts = np.zeros(len(order), bool)
    starts[:1] = True
    for key in keys:
        ordered = key[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(starts) - 1
    return numbers, order[starts]


def blocks_and_ranks(events: Array, bounds: Bounds) -> tuple[Array, Array]:
    """Return each event's block, counted through the clusters that ran, and its thread's rank."""
    block, rank = np.divmod(events["thread"].astype(np.int64), prod(bounds.block))
    return events["run"].astype(np.int64) * bounds.cluster_size + block, rank


def warps_and_lanes(events: Array, bounds: Bounds) -> tuple[Array, Array]:
    """Number the warps through all the clusters that ran."""
    block, rank = blocks_and_ranks(events, bounds)
    return block * prod(bounds.block) + rank // WARP_SIZE, rank % WARP_SIZE


def requests_of(events: Array, memories: Sequence[TracedMemory], bounds: Bounds) -> Requests:
    """Group the accesses that a warp makes together into requests.

    A struct is moved in pieces as wide as its alignment, and each piece is a request.
    """
    widths = np.minimum(events["alignment"], events["size"] & -events["size"].astype(np.int64))
    pieces = np.minimum(events["size"] // widths, _MAX_PIECES)
    event = np.repeat(np.arange(len(events)), pieces)
    piece = np.arange(len(event)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    warp, lane = (each[event] for each in warps_and_lanes(events, bounds))
    width, memory = widths[event], events["memory"][event]
    skews = np.array([each.skew for each in memories], np.int64)
    address = events["offset"][event] + skews[memory] + piece * width
    request, first = groups(warp, events["context"][event], memory, events["access"][event], piece)

    def distinct(values: Array) -> Array:
        return np.bincount(request[groups(request, values)[1]], minlength=len(first))

    # The banks serve 128 bytes at once, so a wider access is served in several phases.
    unit = np.maximum(width, BANK_WIDTH)
    per_phase, word = BANKS * BANK_WIDTH // unit, address // unit
    rows = groups(request, lane // per_phase, word)[1]
    bank, leader = groups(request[rows], (lane // per_phase)[rows], (word % per_phase)[rows])
    ways = np.zeros(len(first), np.int64)
    np.maximum.at(ways, request[rows][leader], np.bincount(bank))
    fewest = -(-distinct(address) * width[first] // SECTOR)
    return Requests(
        event[first], np.bincount(request), width[first], distinct(address // SECTOR), fewest, ways
    )
