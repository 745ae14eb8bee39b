"""What a kernel is compiled to, stage by stage."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from workbench.devices.compiling.program import MachineCode
from workbench.model.results.instructions import Instruction, listing

SASS = "sass"


class Disassembly(NamedTuple):
    code: MachineCode
    instructions: tuple[Instruction, ...]

    def text(self) -> str:
        return listing(self.instructions, self.code.source)


class Stages(dict[str, str]):
    """The text of each stage that the compiler writes, by its files' suffix.

    The machine code, under "sass", takes a disassembler half a second. So it is made only when it
    is asked for by name.
    """

    def __init__(self, texts: Mapping[str, str], make_sass: Callable[[], str]) -> None:
        super().__init__(texts)
        self._make_sass = make_sass

    def __missing__(self, name: str) -> str:
        if name != SASS:
            raise KeyError(name)
        return self._make_sass()

    def __contains__(self, name: object) -> bool:
        return name == SASS or super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name == SASS else super().get(name, default)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
