"""One variable on one device, and the memory that holds it.

Builds share one memory wherever they can, and then nothing is ever copied. They cannot if a macro
changes the variable's type or initial value, or if it is `__constant__`. What was written is then
carried from one memory to the next, when a launch needs it.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.languages.variables import contents
from workbench.languages.variables.contents import ConversionError, Value, VariableLocation
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.types import Array, CType


@dataclass(eq=False)
class VariableMemory:
    """`room` may be longer than `type`, which is the longest that any of its builds gives it.

    Unless it is `shared`, it is part of a module. `initial` has relative pointers. `known` is what
    it held when it was last read or written here. `problem` says why it lacks some of what was
    written. `stored` is set by a kernel that writes it without reading it.

    If it holds pointers, `places` are where they may lead. `beside` keeps that memory alive, with
    each variable's name and virtual address.
    """

    type: CType
    room: Buffer
    initial: Value
    shared: bool = False
    known: bytes = b""
    places: list[VariableLocation] = field(default_factory=list)
    beside: dict[VariableMemory, tuple[str, int | None]] = field(default_factory=dict)
    version: int = 0
    problem: str | None = None
    stored: bool = False

    @property
    def buffer(self) -> Buffer:
        return self.room.part(0, self.type.size)

    def serves(self, initial: Value) -> bool:
        """Tell whether a variable is this one, or an array that differs only in its length."""
        ours, theirs = self.type, initial.type
        if isinstance(ours, Array) and isinstance(theirs, Array):
            ours, theirs = ours.element, theirs.element
        short, long = sorted((self.initial.data, initial.data), key=len)
        alike = (ours, self.initial.targets) == (theirs, initial.targets) and long.startswith(short)
        return alike and initial.type.size <= self.room.nbytes


class Variable:
    """`values` is what has been written, but for what kernels wrote to `writer` since.

    A memory has all of `values` if it has their `version`. It is `changeable` once there is code
    that may write it, or a pointer to it.
    """

    def __init__(self, name: str, device: Device, values: Iterable[Value]) -> None:
        self.name, self.device, self.values = name, device, list(values)
        self.memories: weakref.WeakKeyDictionary[VariableMemory, None] = weakref.WeakKeyDictionary()
        self.writer: VariableMemory | None = None
        self.version, self.changeable = 0, False

    def start(self, memory: VariableMemory, initial: Value, data: bytes) -> None:
        """Fill a new memory, or the new end of a longer one. This is safe during a capture."""
        kept, problem = len(memory.known), memory.problem
        self.values = [contents.typed(each, initial.type) for each in self.values]
        memory.type, memory.initial = initial.type, initial
        end = self._with_values(memory, data)[kept:]
        self.device.memory.poke(memory.room.part(kept, len(end)), end)
        memory.known, memory.problem = memory.known + end, memory.problem or problem
        if memory not in self.memories:
            memory.version = self.version
            self.memories[memory] = None

    def _with_values(self, memory: VariableMemory, data: bytes) -> bytes:
        memory.problem = None
        for value in self.values:
            try:
                if value.module not in (0, memory.room.address):
                    raise ConversionError("it points to a function in another config's code")
                data = contents.overlaid(value, memory.type, data, memory.places)
            except ConversionError as error:
                memory.problem = str(error)
        return data

    def is_current(self, memory: VariableMemory) -> bool:
        return self.writer in (None, memory) and memory.version == self.version

    def update(self, memory: VariableMemory) -> None:
        """Give a memory all that was written to the others."""
        if self.is_current(memory):
            return
        with capture_rules.outside_captures(f"Carrying '{self.name}' over from another config"):
            if self.writer:
                self.collect(self.writer)
            self.writer = None
            self.collect(memory)
            self.spread(memory)

    def spread(self, memory: VariableMemory) -> None:
        """Write the values to a memory. No queued work may be using it."""
        memory.known, memory.version = self._with_values(memory, memory.known), self.version
        self.device.memory.poke(memory.buffer, memory.known)

    def collect(self, memory: VariableMemory) -> None:
        """Add what kernels wrote to a memory to the values, once queued work is done."""
        if memory.room.readonly:
            self.device.synchronize()
            return
        now, current = (
            self.device.memory.download(memory.buffer).tobytes(),
            memory.version == self.version,
        )
        if now == memory.known and not memory.stored:
            return
        whole = contents.relative(Value.whole(memory.type, now), memory.places)
        changed = whole._replace(written=contents.changes(memory.type, memory.known, now))
        if contents.leads_to_code(memory.type) and contents.points_elsewhere(changed):
            changed = changed._replace(module=memory.room.address)
        self.add(changed)
        if memory.stored:
            for value in self.values:
                whole = contents.without(whole, value)
            self.add(whole._replace(uncertain=True))
        memory.known, memory.stored = now, False
        if current and not memory.problem:
            memory.version = self.version

    def collect_all(self) -> None:
        for memory in sorted(self.memories, key=lambda each: each is self.writer):
            self.collect(memory)

    def add(self, value: Value) -> None:
        self.values = contents.joined(self.values, value)
        self.version += 1
