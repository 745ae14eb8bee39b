"""Arrays as a device sees them, and the pointers into them that a packet holds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Buffer(NamedTuple):
    """Somebody's array. Holding it keeps `owner`, and so the memory, alive."""

    owner: Any
    device: str
    address: int
    nbytes: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    contiguous: bool = True
    readonly: bool = False

    @classmethod
    def of_bytes(cls, owner: Any, device: str, address: int, size: int) -> Buffer:
        return cls(owner, device, address, size, np.dtype(np.uint8), (size,))

    def part(self, offset: int, size: int) -> Buffer:
        return Buffer.of_bytes(self.owner, self.device, self.address + offset, size)

    @property
    def end(self) -> int:
        return self.address + self.nbytes

    def __str__(self) -> str:
        dtype = "record" if self.dtype.names else self.dtype.name
        return f"{dtype}[{', '.join(map(str, self.shape))}]"


class Reference(NamedTuple):
    """A pointer that is not null. `buffer` is None for a raw one that matches no known array."""

    label: str
    offset: int
    address: int
    buffer: Buffer | None
    writable: bool
