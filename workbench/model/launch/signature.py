"""A kernel's parameters, and where each lies in its packet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from workbench.model.launch.types import CType

Half = Literal["bounds", "forward", "adjoint", "scratch"]


@dataclass(frozen=True)
class Parameter:
    """One parameter. `offset` and `size` are in bytes."""

    name: str
    type: CType
    offset: int
    half: Half = "forward"

    @property
    def size(self) -> int:
        return self.type.size

    @property
    def end(self) -> int:
        return self.offset + self.type.size


@dataclass(frozen=True)
class Signature:
    """The user's parameters, in order.

    `layout` also has those that a launch fills in: the bounds first, and scratch pointers last.
    """

    layout: tuple[Parameter, ...]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.layout if each.half in ("forward", "adjoint"))

    @property
    def bounds(self) -> Parameter | None:
        return self.layout[0] if self.layout and self.layout[0].half == "bounds" else None

    @property
    def size(self) -> int:
        """The packet's size in bytes."""
        return self.layout[-1].end if self.layout else 0

    def half(self, half: Half) -> tuple[Parameter, ...]:
        return tuple(each for each in self.layout if each.half == half)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self.parameters)

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, index: int) -> Parameter:
        return self.parameters[index]

    def __str__(self) -> str:
        shown = (each for each in self.layout if each.half != "scratch")
        return "(" + ", ".join(f"{each.type.name} {each.name}" for each in shown) + ")"

    def __repr__(self) -> str:
        return f"Signature{self}"
