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
_LINE = BANKS * BANK_WIDTH
# A larger copy is a loop on a GPU. Its first iterations stand for the rest.
_MAX_PIECES = 64


class Requests(NamedTuple):
    """Arrays with an item for each request. `event` is the position of its first access.

    `fewest_sectors` is the least that could hold its bytes. `ways` is n for an n-way bank conflict.
    It is a mean over the request's phases, and `worst_ways` is the highest.
    """

    event: Array
    lanes: Array
    width: Array
    sectors: Array
    fewest_sectors: Array
    ways: Array
    worst_ways: Array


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
    starts = events["offset"] + skews[events["memory"]]
    address = starts[event] + piece * width
    request, first = groups(warp, events["context"][event], memory, events["access"][event], piece)

    # The banks serve 128 bytes at once, so a wider access is served in several phases.
    unit = np.maximum(width, BANK_WIDTH)
    phase, phases = groups(request, lane // (_LINE // unit))
    words = groups(phase, address // unit)[1]
    passes = _most_alike(phase[words], (address % _LINE // unit)[words], len(phases))
    sectors = _distinct(request, address // SECTOR, len(first))

    copy = np.flatnonzero(events["copies"][event])
    source, direct = starts[event[copy] - 1], events["bypasses_l1"][event[copy]]
    # A cp.async through L1 also reads from the banks, and lanes do not share what they read.
    banks = source % _LINE // unit[copy]
    passes = np.maximum(passes, _most_alike(phase[copy][~direct], banks[~direct], len(phases)))
    copy, source = copy[direct], source[direct]
    moves, more_passes = _direct_copies(phase[copy], source, address[copy], len(phases))
    passes = np.maximum(passes, more_passes)
    # The piece before a copy's write is its read.
    sectors = np.maximum(sectors, np.bincount(request[copy[moves] - 1], minlength=len(first)))

    ways = np.bincount(request[phases], passes) / np.bincount(request[phases])
    fewest = -(-_distinct(request, address, len(first)) * width[first] // SECTOR)
    worst = _highest(request[phases], passes, len(first))
    return Requests(event[first], np.bincount(request), width[first], sectors, fewest, ways, worst)


def _direct_copies(phase: Array, source: Array, target: Array, phases: int) -> tuple[Array, Array]:
    """Return one lane for each sector that cp.async.cg fetches, and each phase's passes.

    It fetches a sector again for each sector of shared memory that gets a part of it. One pass
    takes sectors of one line to one line. They must fill the same halves, and the two lowest bits
    of their 16-byte places must change alike. This was fitted to a GPU's counters.
    """
    half = SECTOR // 2
    change = (source ^ target) // half % 4
    move, moves = groups(phase, source // SECTOR, target // SECTOR, change)
    halves = np.zeros(len(moves), np.int64)
    np.bitwise_or.at(halves, move, 1 << source // half % 2)
    phase, source, target = phase[moves], source[moves], target[moves]
    kind, kinds = groups(phase, source // _LINE, target // _LINE, change[moves], halves)
    repeats = [_most_alike(kind, side // SECTOR, len(kinds)) for side in (source, target)]
    return moves, np.bincount(phase[kinds], np.maximum(*repeats), phases).astype(np.int64)


def _distinct(group: Array, values: Array, count: int) -> Array:
    """Return how many different values each of `count` groups has."""
    return np.bincount(group[groups(group, values)[1]], minlength=count)


def _most_alike(group: Array, values: Array, count: int) -> Array:
    """Return how often the commonest value occurs in each of `count` groups."""
    alike, firsts = groups(group, values)
    return _highest(group[firsts], np.bincount(alike), count)


def _highest(group: Array, values: Array, count: int) -> Array:
    highest = np.zeros(count, np.int64)
    np.maximum.at(highest, group, values)
    return highest
