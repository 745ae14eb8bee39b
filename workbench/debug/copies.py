"""Puts a launch from any device on the CPU device, on copies of its arrays."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from workbench.devices import capture_rules
from workbench.devices.arrays import skew_of
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Call
from workbench.devices.interfaces.sanitizer import SanitizerScope
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, ArgumentValueError, InvalidLaunchError
from workbench.model.launch.bounds import Bounds, Dim3, axes
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.threads import cluster_of, index_of
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.running import call_hook
from workbench.runtime.memory.relocation import Regions
from workbench.runtime.memory.snapshot import (
    ALIGNMENT,
    aligned_buffer,
    arrays_of,
    buffers_of,
    preserved,
    reached_through_pointers,
    read_bytes,
)
from workbench.runtime.work import as_work
from workbench.support.numbers import round_up, whole_number
from workbench.support.text import brief, extents

MAX_CHOSEN_BLOCKS = 65_536


class Copy(NamedTuple):
    device: Device
    call: Call
    scope: SanitizerScope


def require_inspectable(cmd: object, tool: str) -> Launch:
    if not isinstance(cmd, Launch):
        hint = (
            "Pass one of its nodes"
            if isinstance(cmd, Graph)
            else "Record one with wb.launch(..., record_cmd=True)"
        )
        raise ArgumentTypeError(f"{tool} needs a Launch, but got {brief(cmd)}. {hint}.")
    if not cmd.kernel.definition.inspectable:
        raise ArgumentValueError(
            f"{tool} sees only into CUDA C++, but '{cmd.kernel.name}' is a "
            f"{cmd.kernel.language} kernel."
        )
    if cmd.config.ir_override:
        raise ArgumentValueError(
            f"{tool} sees only into the source, but this launch of '{cmd.kernel.name}' runs "
            f"'{cmd.config.ir_override}'. For the source, use a config without ir_override."
        )
    return cmd


def code_left_out(cmd: Launch, cpu: Device) -> list[str]:
    """Say so if the launch's own device may compile other lines than the CPU device does."""
    arch = cmd.device.arch.rstrip("af")
    if arch == cpu.arch or "__CUDA_ARCH__" not in cmd.kernel.source:
        return []
    return [f"Code that is for {arch} and not for {cpu.arch} was not looked at."]


def block_index(bounds: Bounds, block: Any, what: str) -> Dim3:
    """Take a block's number, x fastest, or its `blockIdx`."""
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
    if isinstance(blocks, tuple):
        blocks = [blocks]
    elif not isinstance(blocks, Iterable) or isinstance(blocks, str):
        blocks = range(min(whole_number("blocks, as a count,", blocks, least=1), bounds.blocks))
    listed = list(islice(blocks, MAX_CHOSEN_BLOCKS + 1))
    if (not listed and bounds.blocks) or len(listed) > MAX_CHOSEN_BLOCKS:
        raise ArgumentValueError(f"blocks must name from 1 to {MAX_CHOSEN_BLOCKS:,} blocks.")
    return sorted({cluster_of(bounds, block_index(bounds, each, "A block")) for each in listed})


def on_the_cpu(cmd: Launch, tool: str, clusters: list[int] | None) -> Copy:
    cpu, source = get_device("cpu"), cmd.device
    with capture_rules.outside_captures(tool):
        cmd.compile()
        arrays = arrays_of(cmd.state, f"{tool} cannot copy")
        regions = Regions([each for each in arrays if each.nbytes])
        with (
            preserved(source, buffers_of(as_work(cmd), tool))
            if cmd.config.pre_hook
            else nullcontext()
        ):
            call_hook(source, cmd.state.settled, cmd.state.values, None)
            contents = [read_bytes(source, each) for each in regions.buffers]
            kernel = cmd.state.with_own_variables(f"{tool} cannot copy")
    config = cmd.state.settled.replace(maxnreg=None, pre_hook=None)
    build = kernel.build(cpu, config, cmd.adjoint)
    if build.uses:
        build.uses.require()
    if [p.size for p in build.signature.layout] != [
        p.size for p in cmd.state.build.signature.layout
    ]:
        raise InvalidLaunchError(
            f"On the CPU device, the parameters of '{kernel.name}' have other sizes."
        )

    copies, written = _laid_out(cmd, regions, cpu)

    def fill() -> None:
        for copy, data in zip(copies, contents, strict=True):
            cpu.memory.upload(copy, data)

    def rewind() -> int:
        checksum = zlib.crc32(cpu.memory.as_bytes(written).data)
        fill()
        return checksum

    fill()
    packet, references, homes = bytearray(build.signature.size), [], dict[int, int]()
    for was, now in zip(cmd.state.build.signature.layout, build.signature.layout, strict=True):
        packet[now.offset : now.end] = cmd.state.call.packet[was.offset : was.end]
        for each in cmd.state.call.references:
            if was.offset <= each.offset < was.end and (old := each.buffer):
                place = regions.place_of(old, None) if old.nbytes else None
                # An empty view has nothing to copy, but may mark the end of another.
                start = place.within(copies).address if place else old.address
                new = old._replace(owner=written.owner, device=cpu.name, address=start)
                moved = each.offset - was.offset + now.offset, each.address - old.address + start
                references.append(each._replace(offset=moved[0], address=moved[1], buffer=new))
                homes[start] = old.address
    call = Call(
        cmd.state.call.name,
        build.function,
        cmd.bounds,
        cmd.shared_mem,
        bytes(packet),
        tuple(references),
    )
    return Copy(cpu, call, SanitizerScope(clusters, True, written, homes, rewind))


def _laid_out(cmd: Launch, regions: Regions, cpu: Device) -> tuple[list[Buffer], Buffer]:
    """Return a place for each region, and the stretch that holds those that may be written."""
    anywhere = bool(reached_through_pointers(cmd.state))
    written = Regions([r.buffer for r in cmd.state.call.references if r.buffer and r.writable])
    is_written = [anywhere or written.overlap(each) for each in regions.buffers]
    starts, end, written_end = {}, 0, 0
    for number in np.argsort(np.logical_not(is_written), kind="stable").tolist():
        region = regions.buffers[number]
        starts[number] = round_up(end, ALIGNMENT) + skew_of(region)
        end = starts[number] + region.nbytes
        written_end = end if is_written[number] else written_end
    whole = aligned_buffer(cpu, end)
    places = [whole.part(starts[n], each.nbytes) for n, each in enumerate(regions.buffers)]
    return places, whole.part(0, written_end)
