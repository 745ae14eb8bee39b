"""The one set of variables that all the code of a source is linked to."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.devices import capture_rules
from workbench.devices.arrays import describe
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Function, Linking
from workbench.errors import ArgumentValueError
from workbench.interop.fork_safety import new_lock
from workbench.languages.variables import contents
from workbench.languages.variables.contents import Value, VariableLocation
from workbench.languages.variables.memory import Variable, VariableMemory
from workbench.languages.variables.uses import Use, Uses
from workbench.model.launch.types import Array, pointer_depth

# An array gets at least this many bytes, so that another config can lengthen it in place.
ARRAY_ROOM = 2**20
_ALIGNMENT = 1024

Values = dict[str, list[Value]]


class _Loaded(NamedTuple):
    """`key` is equal for code that differs only in its entry."""

    device: Device
    key: Hashable
    memories: dict[str, VariableMemory]


class VariableSet:
    """The kernels of one source, in all their configs. As in CUDA, each device has its own set.

    `start` is what a device's set starts from: what Python has set, or a file or a copy brought.
    `names` are those of the kernels that were registered with it.
    """

    def __init__(self, start: Mapping[str, Sequence[Value]] | None = None) -> None:
        self.start = {name: list(values) for name, values in (start or {}).items()}
        self.names: set[str] = set()
        # How often Python has set each variable.
        self.assignments = Counter[str]()
        self._variables: dict[tuple[Device, str], Variable] = {}
        self._loaded: weakref.WeakKeyDictionary[Function, _Loaded] = weakref.WeakKeyDictionary()
        self._latest: Device | None = None
        # Each is called when Python sets a variable, for as long as its key lives.
        self.observers: weakref.WeakKeyDictionary[Any, Callable[[Any], None]]
        self.observers = weakref.WeakKeyDictionary()
        self._lock = new_lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return VariableSet, (self.portable(self._latest) if self._latest else self.start,)

    @property
    def is_empty(self) -> bool:
        return not (self.start or self._variables)

    # Linking.

    def load(
        self, device: Device, key: Hashable, load: Callable[[Linking | None], Function]
    ) -> Function:
        """Load code once to learn its variables, and again with this set's in their place."""
        if not (function := load(None)).variables:
            return function
        with self._lock:
            known = list(self._loaded.items())
            beside = next((f for f, its in known if (its.device, its.key) == (device, key)), None)
            chosen: dict[str, VariableMemory] = {}
            initials: dict[str, Value] = {}
            # Pointers come second, since their initial values are where the others now lie.
            for pointers in (False, True):
                names = [
                    name
                    for name, each in function.declarations.items()
                    if bool(pointer_depth(each.type)) == pointers
                    and not function.variables[name].readonly
                ]
                for name in names:
                    initial = initials[name] = _initial(device, function, name)
                    if _can_move(function, name, initial):
                        chosen[name] = self._memory_for(device, function, name, initial, chosen)
                if names:
                    homes = {n: m.room.part(0, initials[n].type.size) for n, m in chosen.items()}
                    function = load(Linking(homes, beside))
            memories = {
                n: chosen.get(n) or self._own(device, function, n) for n in function.variables
            }
            for name, memory in memories.items():
                self._start(device, function, name, memories, initials.get(name, memory.initial))
                targets = [target for target, _ in initials.get(name, memory.initial).targets]
                for each in [name, *targets] if function.declarations[name].written else targets:
                    self._variable(device, each).changeable = True
            self._loaded[function], self._latest = _Loaded(device, key, memories), device
        return function

    def _variable(self, device: Device, name: str) -> Variable:
        if (device, name) not in self._variables:
            self._variables[device, name] = Variable(name, device, self.start.get(name, ()))
        return self._variables[device, name]

    def _memory_for(
        self,
        device: Device,
        function: Function,
        name: str,
        initial: Value,
        chosen: dict[str, VariableMemory],
    ) -> VariableMemory:
        targets = {
            other: memory
            for other, memory in chosen.items()
            if self._variable(device, other).changeable or function.declarations[other].written
        }
        for memory in self._variable(device, name).memories:
            if memory.shared and memory.serves(initial) and _agrees(memory, function, targets):
                return memory
        size = max(initial.type.size, ARRAY_ROOM if isinstance(initial.type, Array) else 0)
        array = device.memory.allocate((size + _ALIGNMENT,), np.dtype(np.uint8))
        block = describe(array, "A variable")
        assert block
        room = block.part(-block.address % _ALIGNMENT, size)
        return VariableMemory(initial.type, room, initial, shared=True)

    def _own(self, device: Device, function: Function, name: str) -> VariableMemory:
        """Describe memory that belongs to the code's module, which a sibling may have too."""
        buffer = function.variables[name]
        for memory in self._variable(device, name).memories:
            if memory.room.address == buffer.address:
                return memory
        initial = _initial(device, function, name)
        return VariableMemory(initial.type, buffer, initial)

    def _start(
        self,
        device: Device,
        function: Function,
        name: str,
        all_: dict[str, VariableMemory],
        initial: Value,
    ) -> None:
        memory, places = all_[name], _places(function)
        if pointer_depth(memory.type):
            memory.places += [each for each in places if each not in memory.places]
            for other, declared in function.declarations.items():
                memory.beside[all_[other]] = other, declared.virtual_address
        if len(memory.known) < (initial := initial if memory.shared else memory.initial).type.size:
            data = initial.data
            if initial.targets:
                data = contents.overlaid(initial, initial.type, data, places)
            self._variable(device, name).start(memory, initial, data)

    def uses(
        self, kernel: str, function: Function, awaits_host: Callable[[str], bool]
    ) -> Uses | None:
        """Return None if the code uses no variable, so that launching it costs nothing more."""
        if function not in self._loaded:
            return None
        (device, _, memories), declared = self._loaded[function], function.declarations
        reads = [name for name, each in declared.items() if each.read]
        indirect = any(pointer_depth(declared[name].type) for name in reads)
        for name in reads:
            reads += [target for target, _ in memories[name].initial.targets if target not in reads]
        found = [
            Use(
                kernel,
                self._variable(device, name),
                memories[name],
                name in reads,
                each.written,
                indirect,
                name in reads and not each.local and awaits_host(name),
            )
            for name, each in declared.items()
            if indirect or each.read or each.written
        ]
        return Uses(found) if found else None

    # Values.

    def read(self, function: Function, name: str) -> tuple[bytes, str | None]:
        """Return a variable's bytes as the code sees them, and why any are not what was written."""
        device, _, memories = self._loaded[function]
        variable, memory = self._variable(device, name), memories[name]
        with capture_rules.outside_captures("Reading a variable"), self._lock:
            if memory.problem:
                variable.collect(memory)
            variable.update(memory)
            return device.memory.download(function.variables[name]).tobytes(), memory.problem

    def assign(self, name: str, value: Value) -> None:
        with capture_rules.outside_captures("Setting a variable"), self._lock:
            self.start[name] = contents.joined(self.start.get(name, ()), value)
            self.assignments[name] += 1
            for variable in (each for each in self._variables.values() if each.name == name):
                variable.collect_all()
                variable.add(value)
                for memory in variable.memories:
                    variable.spread(memory)
        for observer, notify in list(self.observers.items()):
            notify(observer)

    def portable(self, device: Device, uses: Uses | None = None, refusal: str = "") -> Values:
        """Return what another set needs, to start where this one is on a device.

        An address outside the variables would mean nothing there. It is refused if `uses` read it,
        with an error that starts with `refusal`, and is otherwise left out.
        """
        own = [each for each in self._variables.values() if each.device is device]
        needed = {use.variable for use in uses.each if use.reads} if uses else ()
        found = dict(self.start)
        for variable in own:
            with capture_rules.outside_captures("Copying the variables"), self._lock:
                variable.collect_all()
            found[variable.name] = [v for v in variable.values if not contents.points_elsewhere(v)]
            if variable in needed and len(found[variable.name]) < len(variable.values):
                raise ArgumentValueError(
                    f"{refusal} what the variable '{variable.name}' points to, since that is none "
                    "of the source's variables. Pass it as an argument."
                )
        return {name: values for name, values in found.items() if values}


def _places(function: Function) -> list[VariableLocation]:
    return [
        VariableLocation(
            name,
            each.virtual_address or function.variables[name].address,
            each.type.size,
            each.type.element.size if isinstance(each.type, Array) else each.type.size,
        )
        for name, each in function.declarations.items()
    ]


def _initial(device: Device, function: Function, name: str) -> Value:
    """Read a variable of code that has never run."""
    buffer, declared = function.variables[name], function.declarations[name]
    data = bytes(buffer.nbytes)
    if declared.initialized:
        data = device.memory.peek(
            buffer._replace(dtype=np.dtype(f"V{len(data)}")), 0, 1, 1
        ).tobytes()
    if not pointer_depth(declared.type):
        return Value(declared.type, data, b"")
    return contents.relative(Value.whole(declared.type, data), _places(function))


def _can_move(function: Function, name: str, initial: Value) -> bool:
    """On a GPU, the address of a function, a string or a constant differs in each module."""
    if function.declarations[name].virtual_address:
        return True
    constant = any(function.variables[target].readonly for target, _ in initial.targets)
    return not (
        constant or contents.leads_to_code(initial.type) or contents.points_elsewhere(initial)
    )


def _agrees(memory: VariableMemory, function: Function, targets: dict[str, VariableMemory]) -> bool:
    """Tell whether a memory's pointers mean the same to code whose own may lead to `targets`."""
    names = {each.virtual_address: name for name, each in function.declarations.items()}
    for other, (name, address) in memory.beside.items():
        if targets.get(name, other) is not other:
            return False
        if (
            address
            and (address in names or name in function.declarations)
            and names.get(address) != name
        ):
            return False
    return True
