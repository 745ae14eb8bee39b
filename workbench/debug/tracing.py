"""`wb.trace`: records a kernel's memory accesses, and sums them up by source line."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from math import nan, prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.debug.block_selection import block_index, chosen_clusters
from workbench.debug.cpu_copy import code_left_out, copy_to_cpu, require_inspectable
from workbench.debug.memory_requests import (
    Array,
    blocks_and_ranks,
    groups,
    requests_of,
    warps_and_lanes,
)
from workbench.errors import ArgumentValueError
from workbench.model.display import Tabular, accesses_frame, verdict_of
from workbench.model.launch.bounds import WARP_SIZE, Bounds, Dim3, axes
from workbench.model.launch.threads import locate, rank_of
from workbench.model.results.trace import ACCESSES, Recorded, Site
from workbench.runtime.launch.launch import Launch
from workbench.support.numbers import ceil_div, whole_number
from workbench.support.text import count, extents

if TYPE_CHECKING:
    import pandas as pd

MODEL_NOTE = "a model of an sm_90 GPU, worked out on the CPU device, and not a measurement"


class Pattern(NamedTuple):
    """How one line accesses one array. All but `worst_conflict` are means over its requests.

    For a line in a header, `called_from` is the line of the kernel's own source that led there.
    """

    file: str
    line: int
    space: str
    array: str
    access: str
    requests: int
    active_lanes: float
    bytes_per_lane: float
    sectors_per_request: float
    fewest_sectors: float
    bank_conflicts: float
    worst_conflict: int
    called_from: int | None

    def line_in(self, source: str) -> int | None:
        """Return its line in the kernel's own file, which has this name."""
        return self.line if self.file == source else self.called_from


class Trace(Tabular):
    """What some blocks of a launch read and wrote. Its figures are a model, not a measurement.

    `to_frame()` has a row for each line, array and kind of access.
    """

    def __init__(self, launch: Launch, clusters: list[int], recorded: Recorded) -> None:
        self.launch, self._clusters = launch, clusters
        self.memories, self.sites = recorded.memories, recorded.sites
        steps = recorded.events["size"] == 0
        self._events = recorded.events[recorded.events["memory"] >= 0]
        self._lanes, self.mean_active_lanes = _active_lanes(
            recorded.events[steps], recorded.sites, launch.bounds
        )
        self.kernel_name: str = launch.state.call.name
        self.warnings: tuple[str, ...] = tuple(recorded.warnings)

    @property
    def bounds(self) -> Bounds:
        return self.launch.bounds

    @property
    def verdict(self) -> str:
        """The access that wastes the most."""
        return verdict_of(self)

    @cached_property
    def blocks(self) -> tuple[Dim3, ...]:
        """The blocks that were traced. A cluster is traced whole."""
        threads, ranks = prod(self.bounds.block), range(self.bounds.cluster_size)
        return tuple(locate(self.bounds, c, n * threads)[0] for c in self._clusters for n in ranks)

    @property
    def active_lanes(self) -> Mapping[int, float]:
        """For each line that ran, the mean active lanes per warp, in its most divergent part."""
        own = self.launch.kernel.definition.filename
        return {line: lanes for (file, line), lanes in self._lanes.items() if file == own}

    def accesses(
        self, block: Any = None, *, thread: Any = None, warp: int | None = None
    ) -> pd.DataFrame:
        """Return each access as a row, of all threads or of those chosen.

        A block or a thread is its number or its index. Without `block`, a thread or a warp is that
        of the first block traced.
        """
        return accesses_frame(self, self.chosen_events(block, thread, warp))

    def positions(self, events: Array) -> tuple[Array, Array]:
        """Return each event's block, as its position in `blocks`, and its thread's rank."""
        return blocks_and_ranks(events, self.bounds)

    def chosen_events(self, block: Any, thread: Any, warp: int | None) -> Array:
        if thread is not None and warp is not None:
            raise ArgumentValueError("Give thread or warp, but not both.")
        if (block is None and thread is None and warp is None) or not self.blocks:
            return self._events
        index = self.blocks[0] if block is None else block_index(self.bounds, block, "block")
        if index not in self.blocks:
            raise ArgumentValueError(
                f"Block {index} was not traced. Use wb.trace(cmd, blocks=[{index}])."
            )
        blocks, ranks = self.positions(self._events)
        wanted, sizes = blocks == self.blocks.index(index), self.bounds.block
        if thread is not None:
            at = (*axes("thread", thread), 0, 0)[:3]
            limits = sizes if any(at[1:]) else (prod(sizes), 1, 1)
            if any(n >= size for n, size in zip(at, limits, strict=True)):
                raise ArgumentValueError(f"thread is {thread}, but a block is {extents(sizes)}.")
            wanted &= ranks == rank_of(at, sizes)
        if warp is not None:
            if whole_number("warp", warp) >= (warps := ceil_div(prod(sizes), WARP_SIZE)):
                raise ArgumentValueError(f"warp is {warp}, but a block has {count(warps, 'warp')}.")
            wanted &= ranks // WARP_SIZE == warp
        chosen: Array = self._events[wanted]
        return chosen

    def matches(self, pattern: Pattern, events: Array) -> Array:
        """Mark the events that belong to a pattern."""
        place = Site(pattern.file, pattern.line, pattern.called_from)
        sites = [n for n, site in enumerate(self.sites) if site == place]
        named = pattern.array, pattern.space
        memories = [n for n, each in enumerate(self.memories) if (each.name, each.space) == named]
        found: Array = np.isin(events["site"], sites) & np.isin(events["memory"], memories)
        found &= events["access"] == ACCESSES.index(pattern.access)
        return found

    @cached_property
    def patterns(self) -> list[Pattern]:
        requests = requests_of(self._events, self.memories, self.bounds)
        events, found = self._events[requests.event], []
        numbers, firsts = groups(*(events[name] for name in ("site", "memory", "access")))
        for number, first in enumerate(events[firsts]):
            own, memory = numbers == number, self.memories[first["memory"]]
            means = (float(each[own].mean()) for each in requests[1:-1])
            lanes, width, sectors, fewest, ways = means
            if memory.space != "global":
                sectors = fewest = nan
            worst = int(requests.worst_ways[own].max())
            if memory.space != "shared":
                ways, worst = 1.0, 1
            file, line, caller = self.sites[first["site"]]
            where = file, line, memory.space, memory.name, ACCESSES[first["access"]]
            found.append(
                Pattern(*where, int(own.sum()), lanes, width, sectors, fewest, ways, worst, caller)
            )
        return sorted(found, key=lambda each: (each.called_from or each.line, *each[:2]))

    def __repr__(self) -> str:
        sizes = (
            f"{count(len(self.blocks), 'block')}, {count(len(self._events), 'access', 'accesses')}"
        )
        return f"<Trace of {self.kernel_name}: {sizes}>"


def _active_lanes(
    steps: Array, sites: list[Site], bounds: Bounds
) -> tuple[dict[tuple[str, int], float], float | None]:
    """Return the means by line and overall. A step is one thread entering a part of a line."""
    part, firsts = groups(steps["offset"])
    warp_steps = groups(warps_and_lanes(steps, bounds)[0], steps["context"])[1]
    means = np.bincount(part) / np.bincount(part[warp_steps])
    found = zip((sites[n][:2] for n in steps["site"][firsts]), means.tolist(), strict=True)
    overall = len(steps) / len(warp_steps) if len(steps) else None
    return dict(sorted(found, key=lambda each: (each[0], -each[1]))), overall


def trace(cmd: Launch, blocks: Any = 1) -> Trace:
    """Run some blocks of a launch on the CPU device, on copies, and keep each of their accesses.

    `blocks` is a count from the first, one block's index as a tuple, or a list of numbers or
    indices. No other block runs, unless the launch is cooperative. It may be from a GPU.

        wb.trace(cmd, blocks=[0, 5]).to_frame()[["line", "sectors_per_request", "bank_conflicts"]]
    """
    bounds = require_inspectable(cmd, "wb.trace").bounds
    clusters = chosen_clusters(bounds, 1 if blocks is None else blocks)
    device, call, scope = copy_to_cpu(cmd, "wb.trace", clusters)
    assert device.sanitizer
    recorded = device.sanitizer.trace(call, scope)
    recorded.warnings.extend(code_left_out(cmd, device))
    return Trace(Launch(cmd.state), clusters, recorded)
