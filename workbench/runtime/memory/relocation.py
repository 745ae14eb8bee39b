"""A launch apart from its addresses, so that it can run on copies of its arrays anywhere.

Views of one allocation share a region, with whatever lies between them, and each pointer is a place
in a region. So views and aliases stay what they were, and so does the distance between two.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from math import prod
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from workbench.devices import arrays
from workbench.devices.array_owners import allocation_of
from workbench.devices.interfaces.device import Device
from workbench.languages.build import Build
from workbench.languages.definition import Definition
from workbench.model.launch.buffer import Buffer, Reference, View
from workbench.model.launch.config import Config, Meta
from workbench.model.launch.encoded_array import EncodedArray, Encoding
from workbench.model.launch.signature import Signature
from workbench.runtime.arguments.binder import Argument
from workbench.runtime.launch.geometry import SizeRequest
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.specialization import Specialization
from workbench.runtime.launch.state import LaunchState


class ArrayLocation(NamedTuple):
    """Where an array lies. `origin` is its library, if that is not the device's own."""

    region: int
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    origin: arrays.Origin | None = None
    view: View | None = None

    def within(self, regions: Sequence[Buffer]) -> Buffer:
        size = prod(self.shape) * self.dtype.itemsize
        part = regions[self.region].part(self.offset, size)
        return part._replace(dtype=self.dtype, shape=self.shape, view=self.view)

    def array(self, device: Device, regions: Sequence[Buffer], as_given: bool) -> Any:
        """Return the array as one of `device.xp` or, if `as_given`, of the library that it was."""
        data = device.memory.as_bytes(self.within(regions))
        if self.origin and self.origin.dtype and as_given:
            return self.origin.array(data, self.dtype, self.shape, self.view)
        elements = arrays.array_at(data, 0, self.dtype, self.shape)
        return arrays.strided(elements, self.view) if self.view else elements


class PacketPointer(NamedTuple):
    """A pointer at `offset` in the packet, `shift` bytes into its array, or else its `encoding`.

    `around` is a `Wrapped` value's, if the argument is one.
    """

    label: str
    offset: int
    place: ArrayLocation
    shift: int
    writable: bool
    encoding: EncodedArray | None = None
    around: Callable[[Any, bool], Any] | None = None

    def value(self, device: Device, regions: Sequence[Buffer], as_given: bool) -> Any:
        """Return its argument, on the arrays in `regions`."""
        if self.shift and not self.place.view:
            return self.place.within(regions).address + self.shift
        array = self.place.array(device, regions, as_given)
        if self.around:
            return self.around(array, as_given)
        return self.encoding.on(array) if self.encoding else array


class Regions:
    """The stretches of memory that some buffers span, one an allocation, in order of address."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        groups: list[list[Buffer]] = []
        self._allocations: list[int] = []
        reach = -1
        spans = ((allocation_of(each), each) for each in buffers)
        for allocation, each in sorted(spans, key=lambda pair: (pair[0].start, -pair[0].stop)):
            # An empty array that is no known view may still mark the end of another.
            if allocation.start >= reach and allocation.stop > reach:
                groups.append([])
                self._allocations.append(allocation.start)
            groups[-1].append(each)
            reach = max(reach, allocation.stop)
        self.buffers = list(map(_spanning, groups))
        self._starts = [region.address for region in self.buffers]

    def overlap(self, buffer: Buffer) -> bool:
        here = (region for region in self.buffers if region.device == buffer.device)
        return any(each.address < buffer.end and buffer.address < each.end for each in here)

    def place_of(self, buffer: Buffer, array: object) -> ArrayLocation | None:
        if buffer.nbytes:
            index = bisect_right(self._starts, buffer.address) - 1
        else:
            # The end of one allocation may be the start of the next.
            index = bisect_right(self._allocations, allocation_of(buffer).start) - 1
        if index < 0 or not buffer.contiguous:
            return None
        region = self.buffers[index]
        if (
            buffer.device != region.device
            or buffer.address < region.address
            or buffer.end > region.end
        ):
            return None
        offset, origin = buffer.address - region.address, arrays.Origin.of(array)
        return ArrayLocation(index, offset, buffer.dtype, buffer.shape, origin, buffer.view)


def _spanning(buffers: list[Buffer]) -> Buffer:
    ordered = sorted(buffers, key=lambda each: (each.address, -each.nbytes))
    first, end = ordered[0], max(each.end for each in ordered)
    owner = tuple(each.owner for each in ordered) if len(ordered) > 1 else first.owner
    return Buffer.of_bytes(owner, first.device, first.address, end - first.address)


def map_values(values: Meta, change: Callable[[str, Any], Any]) -> Meta:
    """Apply `change` to each argument, struct member and item, with its label."""
    return {name: _mapped(name, value, change) for name, value in values.items()}


def _mapped(label: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """A nested function that calls itself is a cycle, and would keep `change`'s arrays alive."""
    if isinstance(value, Mapping):
        return {key: _mapped(f"{label}.{key}", item, change) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_mapped(f"{label}[{i}]", item, change) for i, item in enumerate(value))
    return change(label, value)


class PortableLaunch(NamedTuple):
    """`values` has None for each pointer. `kernel` has no functions of `meta`."""

    kernel: Definition
    adjoint: bool
    signature: Signature
    packet: bytes
    values: Meta
    pointers: tuple[PacketPointer, ...]

    @classmethod
    def of(cls, launch: Launch, kernel: Definition | None = None) -> tuple[PortableLaunch, Regions]:
        """Every pointer must be in a known array, as `memory_of` checks.

        A launch that stays in this process can keep its `kernel`.
        """
        found = {
            r.label: (r, r.buffer) for r in launch.state.call.references if r.buffer and r.address
        }
        regions, given = Regions([buffer for _, buffer in found.values()]), dict[str, Any]()
        arounds: dict[str, Callable[[Any, bool], Any]] = {}
        labels = {reference.label for reference in launch.state.call.references}

        def without_arrays(label: str, value: Any) -> Any:
            if wrapped := launch.state.definition.taken_apart(value):
                value, arounds[label] = wrapped
            given[label] = arrays.array_in(value)
            return None if label in labels else value

        values, pointers = map_values(launch.state.values, without_arrays), []
        for label, (reference, buffer) in found.items():
            place, encoding = regions.place_of(buffer, given.get(label)), reference.encoding
            assert place
            where = reference.offset, place, reference.address - buffer.address
            value = encoding and (encoding.given if kernel else encoding.checked)
            pointers.append(
                PacketPointer(label, *where, reference.writable, value, arounds.get(label))
            )
        kernel = kernel or launch.state.with_own_variables("Tuning cannot copy").portable()
        laid_out = launch.state.build.signature, launch.state.call.packet
        return cls(kernel, launch.adjoint, *laid_out, values, tuple(pointers)), regions

    def values_on(self, device: Device, regions: Sequence[Buffer], as_given: bool) -> Meta:
        found = {each.label: each.value(device, regions, as_given) for each in self.pointers}
        return map_values(self.values, found.get)

    def with_encodings(self, encodings: Mapping[str, EncodedArray]) -> PortableLaunch:
        """Take those of another config, by label."""
        pointers = (p._replace(encoding=encodings.get(p.label, p.encoding)) for p in self.pointers)
        return self._replace(pointers=tuple(pointers))

    def launch_on(
        self,
        device: Device,
        regions: Sequence[Buffer],
        build: Build,
        config: Config,
        request: SizeRequest,
        derived: Mapping[str, Any] = MappingProxyType({}),
        as_given: bool = False,
    ) -> Launch:
        """Its arrays are those of `device.xp`, unless they are wanted `as_given`."""
        packet, references = bytearray(self.packet), []
        for label, offset, place, shift, writable, value, _ in self.pointers:
            buffer, encoding = place.within(regions), Encoding(value) if value else None
            address = buffer.address + shift
            if not encoding:
                packet[offset : offset + 8] = address.to_bytes(8, "little")
            references.append(Reference(label, offset, address, buffer, writable, encoding))
        values = self.values_on(device, regions, as_given)
        # A parameter that is aligned past 16 bytes lies elsewhere on another architecture.
        arguments = [
            Argument.within(bytes(packet), references, was, values[was.name]).moved(now)
            for was, now in zip(self.signature, build.signature, strict=True)
        ]
        code = Specialization(self.kernel, build, derived)
        return Launch(LaunchState.of(code, device, config, request, arguments, self.adjoint))
