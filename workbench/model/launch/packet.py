"""The bytes that a launch sends to its kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.model.display import Tabular
from workbench.model.launch.packet_fields import fields
from workbench.model.launch.signature import Signature
from workbench.support.text import shortened


@dataclass(frozen=True, repr=False)
class Packet(Tabular):
    """A kernel's parameter block at one moment. `bytes(packet)` has real addresses."""

    signature: Signature
    _data: bytes
    arrays: Mapping[str, str] = field(compare=False)

    def __bytes__(self) -> bytes:
        return self._data

    def __len__(self) -> int:
        return len(self._data)

    def holding_arrays(self) -> set[str]:
        """Return the labels of the structs and C arrays in which some pointer leads to an array."""
        return {
            label[: inner.start()]
            for label in self.arrays
            for inner in re.finditer(r"[.\[]", label)
        } - self.arrays.keys()

    def __repr__(self) -> str:
        rows = [f"Packet of {len(self)} bytes"]
        for each in fields(self, self.holding_arrays()):
            array = f" → {self.arrays[each.label]}" if each.label in self.arrays else ""
            name = each.member.name if each.depth else each.label
            value = shortened(each.text(self), 100) if each.opens else each.text(self)
            rows.append(
                f"{each.offset:>5}  {'  ' * each.depth}{each.type.name} {name} = {value}{array}"
            )
        return "\n".join(rows)
