"""A launch file's manifest as a launch or a graph on new memory. Nothing is compiled or run.

Everything here raises `ValueError`, or another built-in error, for a damaged manifest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from workbench.devices.arrays import array_at, describe
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Function
from workbench.formats.launch.dtype_records import dtype_from
from workbench.formats.launch.encoding_records import encoded_array_from
from workbench.formats.launch.size_records import request_from
from workbench.formats.launch.type_records import LoadedType, signature_from, types_from
from workbench.formats.launch.variable_records import variable_set_from
from workbench.formats.sweep.records import config_from
from workbench.languages.build import Build
from workbench.languages.definition import Definition, LatestLaunch
from workbench.languages.language import definition_from
from workbench.model.launch.bounds import axes, dim3
from workbench.model.launch.buffer import Buffer, Reference
from workbench.model.launch.capture_mode import CaptureMode
from workbench.model.launch.config import Config
from workbench.model.launch.encoded_array import Encoding
from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import Field, fields
from workbench.model.launch.signature import Signature
from workbench.model.launch.types import Pointer
from workbench.runtime.arguments.packet_arguments import arguments_in
from workbench.runtime.graph.loaded import LoadedGraph
from workbench.runtime.graph.nodes import Node
from workbench.runtime.launch.geometry import NAMED_SIZES
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.specialization import Specialization
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.pointers import remember
from workbench.runtime.work import Runnable
from workbench.support.json_fields import Record, entry, field, optional

MAX_NODES = 100_000
# How far outside its array a pointer may lie, as `x - 1` does for a kernel that counts from 1.
_REACH = 1 << 29


class _LoadedBuild(NamedTuple):
    """An entry of `builds`. `fields` are all those of its packet, by label."""

    kernel: Definition
    build: Build
    config: Config
    adjoint: bool
    fields: dict[str, Field]


def from_manifest(manifest: Record, device: Device, regions: list[Buffer]) -> Runnable:
    steps = [read() for read in step_readers(manifest, device, regions)]
    kind = field(manifest, "kind", str)
    if kind == "graph":
        return LoadedGraph(device, CaptureMode(field(manifest, "mode", int)), steps)
    if kind != "launch" or len(steps) != 1 or not isinstance(steps[0], LaunchState):
        raise ValueError("it holds neither a graph nor one launch")
    return Launch(steps[0])


def step_readers(
    manifest: Record, device: Device, regions: list[Buffer]
) -> list[Callable[[], LaunchState | Node]]:
    """Return what makes each node. That raises `InvalidLaunchError` if the device cannot run it."""
    nodes = field(manifest, "nodes", list)
    if len(nodes) > MAX_NODES:
        raise ValueError(f"it has over the limit of {MAX_NODES:,} nodes")
    version = field(manifest, "version", int)
    kernels = [definition_from(each, version) for each in field(manifest, "kernels", list)]
    types = types_from(field(manifest, "types", list))
    variable_sets = [
        variable_set_from(each, version, types) for each in field(manifest, "variables", list)
    ]
    for kernel, record in zip(kernels, manifest["kernels"], strict=True):
        kernel.variable_set = entry(record, "variables", variable_sets)
    builds = [_build(each, device, kernels, types) for each in field(manifest, "builds", list)]
    memories = list(map(device.memory.as_bytes, regions))
    arrays = [_array(each, device, memories) for each in field(manifest, "arrays", list)]
    return [
        partial(_launch, node, device, entry(node, "build", builds), arrays, version)
        if field(node, "kind", str) == "kernel"
        else partial(_transfer, node, device, arrays)
        for node in nodes
    ]


def _build(
    record: Any, device: Device, kernels: Sequence[Definition], types: list[LoadedType]
) -> _LoadedBuild:
    kernel, stored = entry(record, "kernel", kernels), field(record, "config", dict)
    if stored.keys() & {"pre_hook", "ir_override"}:
        raise ValueError("a config names code from outside the file")
    signature = signature_from(field(record, "parameters", list), types)
    config, adjoint = config_from(stored), field(record, "adjoint", bool)
    cluster = optional(record, "fixed_cluster", list)
    fixed = dim3(axes("fixed_cluster", cluster, least=1)) if cluster else None
    static = field(record, "static_shared_mem", int)
    function = Function.described(signature, static, fixed, device.limits)
    function.cooperative = "needs_cooperative" in record and field(
        record, "needs_cooperative", bool
    )
    forward = tuple(each for each in signature.layout if each.half != "adjoint")
    kernel.known_signature = kernel.known_signature or Signature(forward)
    kernel.latest[0] = kernel.latest[0] or LatestLaunch(device, config)
    used = (name for name in config.kwargs if name not in NAMED_SIZES or kernel.may_use(name))
    build = kernel.completed(Build(function, signature, frozenset(used), {}, pending=True))
    every = fields(Packet(signature, b"", {}), opened=None)
    return _LoadedBuild(kernel, build, config, adjoint, {each.label: each for each in every})


def _array(record: Any, device: Device, regions: list[Any]) -> Buffer:
    """Return an array as a view of its region's bytes, so it keeps its place if saved again."""
    dtype = dtype_from(record["dtype"])
    shape = tuple(field({"shape": size}, "shape", int) for size in field(record, "shape", list))
    if dtype.hasobject or dtype.subdtype:
        raise ValueError(f"an array has the dtype {dtype}")
    size = prod(shape) * dtype.itemsize
    if size or record["region"] is not None:
        region, offset = entry(record, "region", regions), field(record, "offset", int)
        if offset + size > region.nbytes:
            raise ValueError("an array reaches past the end of its region")
        array = array_at(region, offset, dtype, shape)
    else:
        array = array_at(device.xp.empty(0, np.uint8), 0, dtype, shape)
    buffer = describe(array, "A saved array")
    assert buffer
    remember(buffer)
    return buffer


def _launch(
    record: Any, device: Device, built: _LoadedBuild, arrays: list[Buffer], version: int
) -> LaunchState:
    signature, data = built.build.signature, bytearray.fromhex(field(record, "packet", str))
    if len(data) != signature.size:
        raise ValueError(f"a packet has {len(data):,} bytes in place of {signature.size:,}")
    references = {}
    for label, stored in field(record, "pointers", dict).items():
        references[label] = each = _reference(label, stored, built.fields.get(label), arrays)
        data[each.span] = each.address.to_bytes(each.size, "little")
    arguments = arguments_in(signature, bytes(data), references)
    # Version 2 does not say which arguments a size was computed from, so it may be any of them.
    possible = []
    if version == 2:
        possible = [each.parameter.name for each in arguments if not isinstance(each.value, float)]
    given = built.config, request_from(record, built.config, possible), arguments, built.adjoint
    return LaunchState.of(Specialization(built.kernel, built.build), device, *given)


def _reference(label: str, stored: Any, place: Field | None, arrays: list[Buffer]) -> Reference:
    buffer, shift = entry(stored, "array", arrays), stored["offset"]
    if type(shift) is not int:
        raise ValueError(f"the offset of {label[:80]!r} is not a whole number")
    if place and "encoding" in stored:
        value = encoded_array_from(field(stored, "encoding", dict), label)
        if value.fits(place.type) and not shift:
            where = place.offset, buffer.address, buffer
            return Reference(label, *where, value.writable, Encoding(value))
    elif place and isinstance(place.type, Pointer) and abs(shift) <= buffer.nbytes + _REACH:
        return Reference(label, place.offset, buffer.address + shift, buffer, not place.type.const)
    raise ValueError(f"{label[:80]!r} is not a pointer into its array")


def _transfer(record: Any, device: Device, arrays: list[Buffer]) -> Node:
    kind, target = record["kind"], entry(record, "target", arrays)
    buffers: Sequence[Buffer]
    if kind == "copy":
        buffers = target, entry(record, "source", arrays)
        work, fits = partial(device.memory.copy, *buffers), target.nbytes == buffers[1].nbytes
    else:
        element, buffers = bytes.fromhex(field(record, "element", str)), (target,)
        work = partial(device.memory.fill, target, element)
        fits = kind == "fill" and len(element) == target.dtype.itemsize in (1, 2, 4, 8, 16)
    if not (fits and target.nbytes):
        raise ValueError(f"a node of the kind {kind[:20]!r} does not fit its arrays")
    return Node.of(kind, work, tuple(buffers))
