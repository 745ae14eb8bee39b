"""Logs a program's launches, each with a copy of its arrays and variables, up to a limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.languages.build_cache import BuildCache
from workbench.languages.definition import Definition
from workbench.languages.variables.contents import Value
from workbench.languages.variables.values import dtype_of
from workbench.languages.variables.variable_set import ARRAY_ROOM, VariableSet
from workbench.model.launch.buffer import Buffer, Reference
from workbench.model.launch.config import Config
from workbench.model.launch.signature import Signature
from workbench.model.launch.texture import ImageArray
from workbench.model.launch.types import Pointer
from workbench.programs.connection import Connection
from workbench.runtime.arguments.binder import bind_all
from workbench.runtime.arguments.packet_arguments import arguments_in
from workbench.runtime.launch.geometry import SizeRequest
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.specialization import Specialization
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory import pointers
from workbench.runtime.memory.snapshot import aligned_buffer, read_bytes
from workbench.runtime.recorder import LaunchLog
from workbench.support.text import count, without_trailing_ones

MAX_LAUNCHES = 1000
STORED_POINTERS = "It is given pointers that are stored in memory."

Bytes = np.ndarray[Any, np.dtype[np.uint8]]


class PointerArgument(NamedTuple):
    """A pointer at `offset` in the packet, which leads `start` bytes into an `allocation`.

    That is known by its address in the program, and `start` may lie outside it, as in `x - 1`. With
    an `image`, it is a texture or a surface. With a `size`, its array is only so many bytes from
    `start` on, since several allocations were copied as one.
    """

    label: str
    offset: int
    type: Pointer | None
    allocation: int
    start: int
    image: ImageArray | None = None
    size: int | None = None

    @property
    def is_written(self) -> bool:
        return self.image.writable if self.image else not (self.type and self.type.const)


class ProgramLaunch(NamedTuple):
    """A launch as a program made it, for whichever memory stands for its allocations."""

    code: Specialization
    request: SizeRequest
    packet: bytes
    pointers: Sequence[PointerArgument]

    def state_on(self, device: Device, memory: Mapping[int, Buffer]) -> LaunchState:
        """Raises `InvalidLaunchError` for sizes that the device refuses."""
        packet, references, images = bytearray(self.packet), {}, []
        signature = self.code.build.signature
        for each in self.pointers:
            whole = memory[each.allocation]
            if each.image:
                parameter = next(p for p in signature if p.offset == each.offset)
                images.append((parameter, _image_on(device, each.image, whole, each.start)))
                continue
            array, address = _typed(device, whole, each), whole.address + each.start
            packet[each.offset : each.offset + 8] = address.to_bytes(8, "little")
            references[each.label] = Reference(
                each.label, each.offset, address, array, each.is_written
            )
        arguments = {
            a.parameter.name: a for a in arguments_in(signature, bytes(packet), references)
        }
        arguments |= {a.parameter.name: a for a in bind_all(self.code.definition, device, images)}
        bound = list(arguments.values())
        return LaunchState.of(self.code, device, Config(), self.request, bound, adjoint=False)


def read_packet(host: Connection, signature: Signature, values: int) -> bytes:
    """`values` is the program's array of pointers to a launch's arguments."""
    packet, layout = bytearray(signature.size), signature.layout
    for parameter, address in zip(layout, host.unpack(f"{len(layout)}Q", values), strict=True):
        packet[parameter.offset : parameter.end] = host.read(address, parameter.size)
    return bytes(packet)


def size_request(
    grid: tuple[int, ...],
    block: tuple[int, ...],
    shared: int,
    cooperative: int,
    cluster: tuple[int, ...] | None = None,
) -> SizeRequest:
    """The grid is given as work items, so that it follows another size of block."""
    return SizeRequest(
        dim=without_trailing_ones(tuple(map(mul, grid, block))),
        block_dim=without_trailing_ones(block),
        shared_mem=shared,
        cluster_dim=cluster,
        cooperative=bool(cooperative) or None,
    )


def _typed(device: Device, whole: Buffer, pointer: PointerArgument) -> Buffer:
    """Return an allocation as an array of what a pointer to it points to."""
    assert pointer.type
    size, start = pointer.type.target.size, pointer.start
    if pointer.size:
        whole, start = whole.part(start, pointer.size), 0
    fits = size and not (whole.nbytes % size or start % size)
    dtype = dtype_of(pointer.type.target) if fits else np.dtype(np.uint8)
    if not device.emulated and dtype.base.kind not in "biuf":
        # CuPy has no records, and no narrow floats but half.
        dtype = np.dtype(np.uint8)
    array = device.memory.as_bytes(whole).view(dtype.base).reshape(-1, *dtype.shape)
    return whole._replace(owner=array, dtype=array.dtype, shape=array.shape)


def _image_on(device: Device, image: ImageArray, whole: Buffer, start: int) -> ImageArray:
    """The image's own array gives the layout."""
    like, data = image.array, device.memory.as_bytes(whole)
    return replace(image, array=np.ndarray(like.shape, like.dtype, data, start, like.strides))


class LaunchRecorder:
    """A kernel's later launches get only half of the room, which leaves some for first ones."""

    def __init__(self, device: Device, limit: int, checks: bool) -> None:
        self.log, self.checks = LaunchLog(2 * MAX_LAUNCHES), checks
        self._device, self._limit, self._used = device, limit, 0
        self._seen: set[Definition] = set()
        # The latest copies of the allocations and variables that launches only read.
        self._inputs: dict[int, Buffer] = {}
        self._variants: dict[Definition, tuple[dict[str, bytes], Specialization]] = {}

    @property
    def has_launches(self) -> bool:
        return bool(self.log or self.log.missed)

    @property
    def warnings(self) -> list[str]:
        if not (self._limit or self.checks):
            return []
        found = [f"{why} ({count(times, 'time')})" for why, times in self.log.missed.items()]
        if self.log.dropped and self._limit:
            dropped = count(self.log.dropped, "launch", "launches")
            found.append(
                f"The log is full at {len(self.log):,} launches, and leaves out {dropped}."
            )
        return found

    def leave_out(self, name: str, reason: str) -> None:
        self.log.missed[f"'{name}' ran, but is not in the log. {reason}"] += 1

    def admits(self, definition: Definition, size: int) -> bool:
        """Tell whether there is room for a launch with so many bytes. If not, it is counted."""
        halves = 1 if definition in self._seen else 2
        if not self._limit or len(self.log) >= MAX_LAUNCHES * halves:
            self.log.dropped += 1
        elif self._used + size > self._limit * halves // 2:
            self.leave_out(
                definition.name,
                f"The log's arrays may take {self._limit:,} bytes, and repeated launches half of "
                "that. Raise record_bytes, or use smaller arrays.",
            )
        else:
            return True
        return False

    def add(
        self, launch: ProgramLaunch, memory: Mapping[int, Bytes], variables: Mapping[str, Bytes]
    ) -> Launch:
        """Log a launch that is about to run."""
        written = {each.allocation for each in launch.pointers if each.is_written}
        copies = {
            address: self._kept(data) if address in written else self._input(address, data)
            for address, data in memory.items()
        }
        if variables and not self._variant_of(launch.code.definition, variables):
            self._used += sum(len(each) + ARRAY_ROOM for each in variables.values())
        state = self._state(launch, copies, variables)
        for each in state.call.references:
            if each.buffer:
                pointers.remember(each.buffer)
        self._seen.add(launch.code.definition)
        self.log.add(state)
        return self.log[-1]

    def copy(
        self, launch: ProgramLaunch, memory: Mapping[int, Bytes], variables: Mapping[str, Bytes]
    ) -> Launch:
        """Return a launch that is about to run, and do not log it."""
        copies = {address: self._uploaded(data) for address, data in memory.items()}
        return Launch(self._state(launch, copies, variables))

    def _state(
        self, launch: ProgramLaunch, copies: Mapping[int, Buffer], variables: Mapping[str, Bytes]
    ) -> LaunchState:
        code = self._with_variables(launch.code, variables)
        return launch._replace(code=code).state_on(self._device, copies)

    def _uploaded(self, data: Bytes) -> Buffer:
        made = aligned_buffer(self._device, len(data))
        self._device.memory.upload(made, data)
        return made

    def _kept(self, data: Bytes) -> Buffer:
        self._used += len(data)
        return self._uploaded(data)

    def _input(self, address: int, data: Bytes) -> Buffer:
        known = self._inputs.get(address)
        if known is None or not np.array_equal(read_bytes(self._device, known), data):
            self._inputs[address] = self._kept(data)
        return self._inputs[address]

    def _variant_of(
        self, definition: Definition, variables: Mapping[str, Bytes]
    ) -> Specialization | None:
        """Launches can share variables that they only read."""
        values, code = self._variants.get(definition, ({}, None))
        if code is None or any(d.written for d in code.build.function.declarations.values()):
            return None
        is_same = all(values[name] == data.tobytes() for name, data in variables.items())
        return code if is_same else None

    def _with_variables(
        self, code: Specialization, variables: Mapping[str, Bytes]
    ) -> Specialization:
        if not variables:
            return code
        if known := self._variant_of(code.definition, variables):
            return known
        values = {name: data.tobytes() for name, data in variables.items()}
        declared = code.build.function.declarations
        own = VariableSet({n: [Value.whole(declared[n].type, data)] for n, data in values.items()})
        definition = replace(code.definition, variable_set=own, builds=BuildCache())
        made = Specialization(definition, definition.build(self._device, Config(), adjoint=False))
        self._variants[code.definition] = values, made
        return made
