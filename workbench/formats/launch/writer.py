"""A launch or a graph as the manifest of a launch file. docs/formats.md has the fields."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, partial

from workbench.devices.arrays import skew_of
from workbench.devices.interfaces.device import Device
from workbench.formats.launch.dtype_records import dtype_record
from workbench.formats.launch.encoding_records import encoding_record
from workbench.formats.launch.refusals import (
    refuse_integer_addresses,
    storable_buffers,
    storable_config,
    storable_step,
)
from workbench.formats.launch.size_records import sizes_record
from workbench.formats.launch.type_records import TypeTable
from workbench.formats.launch.variable_records import variables_record
from workbench.formats.sweep.records import config_record
from workbench.languages.definition import Definition
from workbench.languages.variables import VariableSet
from workbench.model.launch.buffer import Buffer
from workbench.runtime.graph.nodes import Node
from workbench.runtime.graph.state import Step
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.relocation import Regions
from workbench.support.json_fields import Record


def manifest_of(device: Device, given: Iterable[Step]) -> tuple[Record, list[Buffer]]:
    """Return the manifest and the memory of its regions. Raises for what a file cannot hold."""
    steps = list(map(storable_step, given))
    launches = [step for step in steps if isinstance(step, LaunchState)]
    # A language that cannot be saved says so first.
    records = {each: each.to_record() for each in {s.definition: 0 for s in launches}}
    writer = _ManifestWriter(
        Regions([b for step in steps for b in storable_buffers(step) if b.address])
    )
    refuse_integer_addresses(device, steps)
    nodes = [writer.launch(s) if isinstance(s, LaunchState) else writer.transfer(s) for s in steps]
    variable_sets: dict[VariableSet, list[LaunchState]] = {}
    for launch in launches:
        variable_sets.setdefault(launch.definition.variable_set, []).append(launch)
    variables = [variables_record(each, writer.types) for each in variable_sets.values()]
    regions, needed = writer.regions.buffers, _needed(steps, writer.regions)
    return {
        "device": device.description,
        "kernels": [
            records[each] | {"variables": list(variable_sets).index(each.variable_set)}
            for each in writer.kernels
        ],
        "variables": variables,
        "types": writer.types.records,
        "builds": writer.builds,
        "regions": list(map(_region_record, regions, needed)),
        "arrays": writer.arrays,
        "nodes": nodes,
    }, regions


def _needed(steps: Sequence[Step], regions: Regions) -> list[list[tuple[int, int]]]:
    """Return where each stretch starts and ends that the work may read, for each region.

    Those are its arrays, and what lies between two if a kernel may run from one up to the other.
    """
    found: list[list[tuple[int, int]]] = [[] for _ in regions.buffers]
    is_end = cache(lambda kernel, label: kernel.may_end_a_range(label))
    for step in steps:
        ends = set[int]()
        if isinstance(step, LaunchState):
            given = ((each.label, each.buffer) for each in step.call.references)
            ends = {b.address for label, b in given if b and is_end(step.definition, label)}
        lowest: dict[int, int] = {}
        for buffer in sorted(storable_buffers(step), key=lambda each: each.address):
            if place := buffer.address and regions.place_of(buffer, None):
                first = lowest.setdefault(place.region, place.offset)
                start = first if buffer.address in ends else place.offset
                found[place.region].append((start, place.offset + buffer.nbytes))
    return found


def _region_record(region: Buffer, needed: list[tuple[int, int]]) -> Record:
    gaps, reach = [], 0
    for start, end in sorted(needed):
        if start > reach:
            gaps.append({"start": reach, "end": start})
        reach = max(reach, end)
    record: Record = {"size": region.nbytes, "offset": skew_of(region)}
    return record | {"gaps": gaps} if gaps else record


class _ManifestWriter:
    """Builds the manifest's lists. What nodes share is written once, and known by position."""

    def __init__(self, regions: Regions) -> None:
        self.regions, self.types = regions, TypeTable()
        self.kernels: dict[Definition, int] = {}
        self.arrays: list[Record] = []
        self.builds: list[Record] = []
        self._positions: dict[object, int] = {}

    def _array(self, buffer: Buffer) -> int:
        key = (buffer.address, buffer.dtype, buffer.shape)
        if key not in self._positions:
            place = self.regions.place_of(buffer, None) if buffer.address else None
            where = {
                "region": place.region if place else None,
                "offset": place.offset if place else 0,
            }
            self._positions[key] = len(self.arrays)
            self.arrays.append(
                {**where, "dtype": dtype_record(buffer.dtype), "shape": buffer.shape}
            )
        return self._positions[key]

    def _build(self, launch: LaunchState) -> int:
        key, function = (id(launch.build), launch.config), launch.build.function
        if key not in self._positions:
            self._positions[key] = len(self.builds)
            self.builds.append(
                {
                    "kernel": self.kernels.setdefault(launch.definition, len(self.kernels)),
                    "config": config_record(storable_config(launch.config)),
                    "adjoint": launch.adjoint,
                    "parameters": self.types.signature(launch.build.signature),
                    "static_shared_mem": function.static_shared_mem,
                    "fixed_cluster": function.cluster,
                    "needs_cooperative": function.cooperative,
                }
            )
        return self._positions[key]

    def launch(self, launch: LaunchState) -> Record:
        packet, pointers = launch.call.packet_without_addresses(), {}
        for label, _, address, buffer, _, encoding in launch.call.references:
            assert buffer
            record: Record = {"array": self._array(buffer), "offset": address - buffer.address}
            pointers[label] = (
                record | {"encoding": encoding_record(encoding)} if encoding else record
            )
        return {
            "kind": "kernel",
            "build": self._build(launch),
            "packet": packet.hex(),
            "pointers": pointers,
            **sizes_record(launch),
        }

    def transfer(self, node: Node) -> Record:
        record = {"kind": node.kind, "target": self._array(node.buffers[0])}
        if node.kind == "copy":
            return record | {"source": self._array(node.buffers[1])}
        assert isinstance(node.run, partial)
        _, pattern = node.run.args
        return record | {"element": pattern.hex()}
