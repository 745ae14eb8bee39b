"""The bytes that a launch sends to its kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.model.display import Tabular
from workbench.model.launch.packet_fields import fields
from workbench.model.launch.signature import Signature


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

    def __repr__(self) -> str:
        rows = [f"Packet of {len(self)} bytes"]
        for each in fields(self):
            array = f" → {self.arrays[each.label]}" if each.label in self.arrays else ""
            rows.append(
                f"{each.offset:>5}  {each.type.name} {each.label} = {each.text(self)}{array}"
            )
        return "\n".join(rows)
