"""A kernel's printf, formatted in Python so that it reaches a notebook's cell."""

from __future__ import annotations

import ctypes
import re
import struct
import sys

from workbench.support.numbers import round_up

# A GPU's printf buffer has this size too.
MAX_OUTPUT = 1 << 20

_CONVERSION = re.compile(
    r"%([-+ #0]*)(\*|\d{0,4})(\.(?:\*|\d{0,4}))?(hh|h|ll|l|z)?([%diuoxXcspfFeEgG])"
)


class Printer:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library, self._room = library, MAX_OUTPUT

    def print(self, template: int, values: int) -> None:
        if self._room <= 0:
            return
        text = self._format(self._string(template), self._memory(values))
        self._room -= len(text)
        sys.stdout.write(
            text if self._room > 0 else "\n(The rest of this launch's output is cut.)\n"
        )

    def _memory(self, pointer: int) -> bytes:
        """Return what lies from a kernel's pointer to the end of its region, within reason."""
        pointer = self._library.wb_virtual(pointer)
        region = self._library.wb_region(pointer).contents
        offset = pointer % 2**48 - region.origin % 2**48
        if not 0 <= offset < region.readable:
            return b""
        return ctypes.string_at(region.base + offset, min(region.readable - offset, MAX_OUTPUT))

    def _string(self, pointer: int) -> str:
        if not (data := self._memory(pointer)):
            return f"(no device memory at {pointer:#x})" if pointer else "(null)"
        return data.partition(b"\0")[0].decode(errors="replace")

    def _format(self, template: str, values: bytes) -> str:
        position = 0

        def take(code: str) -> int | float:
            nonlocal position
            size = struct.calcsize("<" + code)
            position = round_up(position, size) + size
            data = values[position - size : position].ljust(size, b"\0")
            value: int | float = struct.unpack("<" + code, data)[0]
            return value

        def convert(match: re.Match[str]) -> str:
            flags, width, precision, length, kind = (part or "" for part in match.groups())
            if kind == "%":
                return "%"
            if width == "*":
                width = str(max(-9999, min(take("i"), 9999)))
            if precision == ".*":
                precision = f".{max(0, min(take('i'), 9999))}"
            spec = f"%{flags}{width}{precision}"
            if kind == "s":
                return (spec + "s") % self._string(int(take("Q")))
            if kind == "c":
                return (spec + "c") % (int(take("I")) % 256)
            if kind == "p":
                return f"{int(take('Q')):#x}"
            if kind in "fFeEgG":
                return (spec + kind) % take("d")
            code = "q" if length in ("l", "ll", "z") else "i"
            return (spec + kind) % take(code if kind in "di" else code.upper())

        return _CONVERSION.sub(convert, template)
