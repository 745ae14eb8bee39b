"""The bytes that a launch sends to its kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.model.hops import Tabular
from workbench.model.signature import Parameter, Signature
from workbench.model.types import Pointer, Scalar


@dataclass(frozen=True, repr=False)
class Packet(Tabular):
    """A kernel's parameter block at one moment. `bytes(packet)` has real addresses."""

    signature: Signature
    _data: bytes
    _arrays: Mapping[str, str] = field(compare=False)

    def __bytes__(self) -> bytes:
        return self._data

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        rows = [
            f"{each.offset:>5}  {each.type.name} {each.name} = {value_text(self, each)}"
            for each in self.signature.layout
        ]
        return "\n".join([f"Packet of {len(self)} bytes", *rows])


def value_of(packet: Packet, parameter: Parameter) -> Any:
    """Return what the kernel reads for a parameter. A pointer is its address."""
    return parameter.type.decode(packet._data[parameter.offset : parameter.end])


def value_text(packet: Packet, parameter: Parameter) -> str:
    value, ctype = value_of(packet, parameter), parameter.type
    if isinstance(ctype, Pointer):
        array = packet._arrays.get(parameter.name)
        return "null" if not value else f"{value:#x}" + (f" → {array}" if array else "")
    if isinstance(ctype, Scalar) and ctype.kind == "float":
        # The shortest digits that read back the same: 0.1, not 0.10000000149011612.
        return str(np.dtype(ctype.dtype_name).type(value))
    return str(value)
