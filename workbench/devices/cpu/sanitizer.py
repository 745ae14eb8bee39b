"""Runs a call with every access watched, and reads back its findings or its trace."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from math import inf, prod
from typing import Any, NamedTuple, cast

import numpy as np

from workbench.devices.cpu import abi, function
from workbench.devices.cpu.abi import Flag, Gap, PageEntry, RunStatus
from workbench.devices.cpu.compiling.sanitizer_hooks import Purpose
from workbench.devices.cpu.emulator import (
    Emulator,
    Watched,
    distinct_arrays,
    span_of,
)
from workbench.devices.cpu.fault_messages import Explainer
from workbench.devices.cpu.function import CpuFunction
from workbench.devices.cpu.scratch import ScratchMemory
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.sanitizer import SanitizerScope
from workbench.errors import ArgumentValueError, KernelFaultError
from workbench.model.launch.texture import images_among
from workbench.model.results import trace as model
from workbench.model.results.findings import Finding
from workbench.support.text import size

Array = np.ndarray[Any, Any]

MAX_RECORDS, MAX_GRANULES, MAX_CLUSTERS = 4_000_000, 2**27, 2**32 - 1
_MAX_BAD_ACCESSES = 100_000
_NO_ROOM = "Pass races='shared', or choose a few blocks=."
_UNDEFINED = RunStatus.ABSENT_SOURCE, RunStatus.UNWRITTEN_MEMBER
# An undefined value is first made from 0. Do the results change if it is made from these?
_UNDEFINED_VALUES = 0x5A5A5A5A5A5A5A5A, 2**64 - 1
# What the order of threads can hide.
_BY_ORDER = RunStatus.RACE, RunStatus.UNINITIALIZED, RunStatus.EARLY_READ
_SPARE_SLICES = 8

_Found = tuple[abi.Event, Finding]


def _watched_copy(call: Call, purpose: Purpose) -> Call:
    """The copy has variables of its own, with the same values."""
    plain = cast(CpuFunction, call.function)
    if purpose not in plain.watched:
        code = function.compile_kernel(plain.program, purpose)
        plain.watched[purpose] = function.load(plain.program, code)
    made = plain.watched[purpose]
    for name, buffer in made.variables.items():
        ctypes.memmove(buffer.address, plain.variables[name].address, buffer.nbytes)
    return call._replace(function=made)


def _state(call: Call) -> list[bytes]:
    return [ctypes.string_at(each.address, each.nbytes) for each in call.function.state]


class _Run(NamedTuple):
    """`results` sums up what it left, but for its arrays."""

    events: list[abi.Event]
    stop: abi.Event
    results: object
    gaps: Gap
    slices: int
    explainer: Explainer


def _cluster_count(call: Call, scope: SanitizerScope) -> int:
    return len(scope.clusters or ()) or call.bounds.blocks // prod(call.bounds.cluster)


def _run(
    emulator: Emulator, plain: Call, scope: SanitizerScope, max_slices: float = inf, **settings: int
) -> _Run:
    """Check a call once. `settings` are fields of `Watch`."""
    call = _watched_copy(plain, "check")
    granule = cast(CpuFunction, call.function).granule
    found = (abi.Event * abi.MAX_FINDINGS)()
    arenas = [ScratchMemory("finding races", _NO_ROOM) for _ in range(4)]
    watch = abi.Watch(
        granule_shift=granule.bit_length() - 1,
        findings=ctypes.addressof(found),
        bad_room=_MAX_BAD_ACCESSES,
        **settings,
    )
    if scope.written:
        runs = _cluster_count(call, scope)
        if runs > MAX_CLUSTERS or (
            not scope.clusters and scope.written.nbytes > granule * MAX_GRANULES
        ):
            raise ArgumentValueError(
                f"Races in global memory are looked for in up to {size(granule * MAX_GRANULES)} of "
                f"this kernel's writable arrays, and {MAX_CLUSTERS:,} blocks, but it has "
                f"{size(scope.written.nbytes)} and {call.bounds.blocks:,}. {_NO_ROOM}"
            )
        watch.published = arenas[0].reserve(abi.RELEASE_BYTES * runs)
        watch.arguments = span_of(scope.written.address, scope.written.nbytes, granule, arenas[1])
        if state := call.function.state:
            start, end = min(each.address for each in state), max(each.end for each in state)
            watch.globals = span_of(start, end - start, granule, arenas[2])
    marks = arenas[3] if scope.shared else None
    emulator.run(call, watched := Watched(watch, scope.homes, scope.clusters, marks, max_slices))
    return _Run(
        found[: watch.finding_count],
        watched.stop,
        (watched.stop.status, watch.printed, _state(call)),
        Gap(watch.gaps),
        watched.slices,
        Explainer(call, distinct_arrays(call), scope.clusters),
    )


def _with_const_arrays(call: Call, scope: SanitizerScope) -> SanitizerScope:
    assert scope.written
    end = max(each.buffer.end for each in call.references if each.buffer and each.buffer.nbytes)
    return scope._replace(written=scope.written.part(0, end - scope.written.address))


def _without_dropped_values(
    emulator: Emulator, plain: Call, scope: SanitizerScope, first: _Run
) -> list[abi.Event]:
    """Reductions often shuffle from absent lanes, or copy unwritten members, and then drop them."""
    if not any(each.status in _UNDEFINED for each in first.events):
        return first.events
    results = first.results, scope.rewind()

    def matters(event: abi.Event) -> bool:
        quick = scope._replace(shared=event.status == RunStatus.UNWRITTEN_MEMBER, written=None)
        runs = (
            _run(emulator, plain, quick, undefined_site=event.self.site, undefined_value=each)
            for each in _UNDEFINED_VALUES
        )
        return any((again.results, scope.rewind()) != results for again in runs)

    return [each for each in first.events if each.status not in _UNDEFINED or matters(each)]


def _backwards(
    emulator: Emulator, plain: Call, scope: SanitizerScope, first: _Run
) -> tuple[list[_Found], list[str]]:
    """Run the last block and thread first. Code that waits for an earlier block then never ends."""
    clusters = scope.clusters or range(_cluster_count(plain, scope))
    found, notes = list[_Found](), list[str]()
    orders = [(clusters[::-1], "blocks")] if len(clusters) > 1 else []
    for order, who in (*orders, (clusters, "threads")):
        scope.rewind()
        limit = 3 * first.slices + _SPARE_SLICES
        run = _run(emulator, plain, scope._replace(clusters=order), limit, backwards=True)
        found += [(e, run.explainer.finding(e)) for e in run.events if e.status in _BY_ORDER]
        if run.stop.status == RunStatus.FINISHED:
            break
        notes = [
            f"The kernel does not finish when later {who} go first, so a race that only "
            "that order would show was not looked for."
        ]
    return found, notes


def check(
    emulator: Emulator, plain: Call, scope: SanitizerScope
) -> tuple[list[Finding], list[str]]:
    run, notes = _run(emulator, plain, scope), []
    if Gap.WROTE_CONST in run.gaps:
        scope.rewind()
        run = _run(emulator, plain, scope := _with_const_arrays(plain, scope))
    if len(run.events) == abi.MAX_FINDINGS:
        notes.append(f"Only the first {abi.MAX_FINDINGS} mistakes were kept.")
    if Gap.CLOCK_RAN_OUT in run.gaps:
        notes.append("Races after the 67 millionth barrier or fence were not looked for.")
    events = _without_dropped_values(emulator, plain, scope, run)
    if run.stop.status != RunStatus.FINISHED:
        events.append(run.stop)
        notes.append(
            "The kernel could not go on, so what follows its last mistake was not checked."
        )
    found = [(each, run.explainer.finding(each)) for each in events]
    again: list[_Found] = []
    if Gap.ORDER_MATTERS in run.gaps and run.stop.status == RunStatus.FINISHED:
        again, more = _backwards(emulator, plain, scope, run)
        notes += more
    return _distinct(found, again), notes


def _distinct(first: list[_Found], again: list[_Found]) -> list[Finding]:
    """Keep one for each mistake, and leave out those that only follow from another."""

    def key(each: Finding) -> object:
        return each.kind, each.name, frozenset((p.file, p.line) for p in each.places if p.line)

    def gravity(found: _Found) -> tuple[bool, int]:
        """The remedy for different values, and for the furthest threads, covers the others."""
        event = found[0]
        return (
            not event.self.flags & Flag.SAME,
            event.extent if event.status == RunStatus.RACE else 0,
        )

    groups: dict[object, list[_Found]] = {}
    for each in (*first, *again):
        groups.setdefault(key(each[1]), []).append(each)
    merged = []
    for its_key, group in groups.items():
        counted = [f for _, f in first if key(f) == its_key] or [f for _, f in group]
        merged.append(replace(max(group, key=gravity)[1], count=sum(f.count for f in counted)))
    # A read that is not ordered after a write may also come before it.
    raced = {(f.name, line) for f in merged if f.kind == "race" for line in f.lines}
    return [
        each
        for each in merged
        if each.kind != "uninitialized" or (each.name, each.places[0].line) not in raced
    ]


def trace(emulator: Emulator, plain: Call, scope: SanitizerScope) -> model.Recorded:
    call, found = _watched_copy(plain, "trace"), (abi.Event * abi.MAX_FINDINGS)()
    records = np.empty(MAX_RECORDS, abi.RECORD)
    watch = abi.Watch(
        findings=ctypes.addressof(found),
        records=records.ctypes.data,
        record_room=MAX_RECORDS,
        recorded_runs=_cluster_count(call, scope),
        bad_room=_MAX_BAD_ACCESSES,
    )
    if call.bounds.cooperative and scope.clusters:
        # Its blocks depend on each other, so the others run too, and are not recorded.
        others = set(range(call.bounds.blocks // call.bounds.cluster_size)) - set(scope.clusters)
        scope = scope._replace(clusters=[*scope.clusters, *sorted(others)])
    emulator.run(call, watched := Watched(watch, scope.homes, scope.clusters))
    records, notes = records[: watch.record_count], []
    if watched.stop.status == RunStatus.FULL:
        raise ArgumentValueError(
            f"A trace holds up to {MAX_RECORDS:,} accesses and lines reached, but '{call.name}' "
            "has more. Trace fewer blocks, or a smaller problem."
        )
    explainer = Explainer(call, distinct_arrays(call), scope.clusters)
    if watched.stop.status != RunStatus.FINISHED:
        raise KernelFaultError(
            f"{explainer.fault(watched.stop)}\nIt cannot be traced to its end. wb.check lists its "
            "mistakes."
        )
    if images_among(call.references):
        notes.append("Accesses to textures and surfaces are not in the trace.")
    if watch.finding_count:
        first = explainer.finding(found[0])
        notes.append(f"The kernel has a mistake, which wb.check explains. {first.message}")

    memories, numbers = _memories(call, records)
    events = np.empty(len(records), model.EVENT)
    for name in ("context", "size", "thread", "alignment"):
        events[name] = records[name]
    events["run"], pointers = records["run"] - 1, records["pointer"]
    events["memory"] = numbers[abi.page_and_slot(pointers)]
    skews = np.array([*(each.skew for each in memories), 0])
    events["offset"] = (pointers % 2**48).astype(np.int64) - 2**47 - skews[events["memory"]]
    updates = records["flags"] & (Flag.ATOMIC | Flag.WRITES) == Flag.ATOMIC | Flag.WRITES
    events["access"] = np.where(updates, 2, records["flags"] & Flag.WRITES != 0)
    events["copies"] = records["flags"] & Flag.IN_FLIGHT != 0
    events["bypasses_l1"] = records["flags"] & Flag.BYPASSES_L1 != 0
    events["site"], sites = _sites(records, cast(CpuFunction, call.function))
    return model.Recorded(events, memories, sites, notes)


def _sites(records: Array, function: CpuFunction) -> tuple[Array, list[model.Site]]:
    """A header's line is a site of its own for each line that calls it."""
    places, sites = function.sites, dict[model.Site, int]()
    keys = records["site"].astype(np.int64) * len(places) + records["caller"]
    distinct, positions = np.unique(keys, return_inverse=True)
    numbers = []
    for number, caller in (divmod(each, len(places)) for each in distinct.tolist()):
        at, outer = places[number], places[caller]
        site = model.Site(
            at.file, at.line, outer.line if caller and outer.file != at.file else None
        )
        numbers.append(sites.setdefault(site, len(sites)))
    return np.array(numbers, np.uint32)[positions], list(sites)


def _memories(call: Call, records: Array) -> tuple[list[model.TracedMemory], Array]:
    """Return all that a kernel can point to, and each one's position by page and slot."""
    memories, numbers = list[model.TracedMemory](), np.full((64, abi.PAGE_SIZE), -1, np.int16)
    for slot, (_, _, _, buffer, *_) in enumerate(distinct_arrays(call)):
        assert buffer
        numbers[PageEntry.ARGUMENTS, slot] = len(memories)
        same = (r.label for r in call.references if r.buffer and r.buffer[2:4] == buffer[2:4])
        layout = buffer.dtype.itemsize, buffer.shape or (1,), buffer.address % 256
        memories.append(model.TracedMemory(" = ".join(same), "global", *layout))
    pages, slots = abi.page_and_slot(records["pointer"])
    for slot, each in enumerate(cast(CpuFunction, call.function).slots):
        space = each.kind.split()[-1]
        own = (
            [PageEntry.SHARED, *range(PageEntry.CLUSTER, 64)]
            if space == "shared"
            else [PageEntry.GLOBALS]
        )
        numbers[own, slot] = len(memories)
        if each.shape and each.size:
            layout = each.size // prod(each.shape), tuple(each.shape), 0
        else:
            # Only its accesses say what it holds.
            nbytes = call.shared_mem if each.kind == "dynamic shared" else each.size
            item = int(records["size"][np.isin(pages, own) & (slots == slot)].min(initial=16))
            layout = item, (max(nbytes // item, 1),), 0
        memories.append(model.TracedMemory(each.name, space, *layout))
    return memories, numbers
