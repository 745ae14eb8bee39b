"""What has to happen to variables before a launch or a graph runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from workbench.devices import capture_rules
from workbench.errors import InvalidLaunchError
from workbench.languages.variables.memory import Variable, VariableMemory
from workbench.model.launch.types import pointer_depth


class Use(NamedTuple):
    """How one kernel may use one variable. If `awaits_host`, the source's host code would set it.

    A kernel that is `indirect` may also reach it through a pointer in another variable.
    """

    kernel: str
    variable: Variable
    memory: VariableMemory
    reads: bool
    writes: bool
    indirect: bool
    awaits_host: bool


class Uses:
    """The uses of a launch or of a graph's nodes, in order."""

    def __init__(self, uses: Iterable[Use]) -> None:
        self.each = tuple(dict.fromkeys(uses))
        self._writing = [
            u for u in self.each if not u.memory.room.readonly and (u.writes or u.indirect)
        ]
        self._storing = [use.memory for use in self.each if use.writes and not use.reads]
        self._reading, stored = [], set[Variable]()
        for use in self.each:
            if use.reads and use.variable not in stored:
                self._reading.append(use)
            if use.writes:
                stored.add(use.variable)
        written = {use.variable: use.memory for use in self._writing}
        self._split = [u for u in self.each if written.get(u.variable, u.memory) is not u.memory]

    @classmethod
    def of_builds(cls, parts: Iterable[Uses | None]) -> Uses:
        return cls(use for part in dict.fromkeys(parts) if part for use in part.each)

    def update(self) -> None:
        """Give the code what other configs wrote."""
        for use in self.each:
            use.variable.update(use.memory)
        for use in self._writing:
            if use.variable.changeable:
                use.variable.writer = use.memory

    def require(self) -> None:
        """Update, and refuse work that would read a wrong value."""
        for use in self._split:
            if not use.variable.changeable:
                continue
            raise InvalidLaunchError(
                f"The graph's nodes cannot share the variable '{use.variable.name}', which they "
                "write: their configs give it different types or initial values, or make it "
                "longer than both its first size and 1 MiB. Give it one declaration in all of "
                "them, or pass the data as an argument."
            )
        self.update()
        for use in self._reading:
            if use.memory.problem or (use.awaits_host and not _is_set(use)):
                _refuse(use)

    def before_run(self) -> None:
        self.require()
        for memory in self._storing:
            memory.stored = True


def _is_set(use: Use) -> bool:
    return use.memory.stored or bool(use.variable.values)


def _refuse(use: Use) -> None:
    """Return if a kernel has written the variable after all."""
    variable, memory, name = use.variable, use.memory, use.variable.name
    with capture_rules.outside_captures(f"Looking at '{name}'"):
        variable.collect(memory)
    variable.update(memory)
    way_on = f"Set it with kernel.variables['{name}'] = ..."
    if pointer_depth(memory.type):
        way_on = "Set it in a kernel, or pass the array as an argument."
    if memory.problem:
        raise InvalidLaunchError(
            f"Kernel '{use.kernel}' reads the variable '{name}', which has no value in this "
            f"config: {memory.problem}. {way_on}"
        )
    if use.awaits_host and not _is_set(use):
        raise InvalidLaunchError(
            f"Kernel '{use.kernel}' reads the variable '{name}'. The source's host code sets "
            f"'{name}', but is not run. {way_on}"
        )
