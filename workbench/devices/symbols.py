"""Readable names for C++ linker symbols."""

from __future__ import annotations

import re

_LENGTH = re.compile(r"L?(\d+)")


def plain_name(symbol: str) -> str:
    """Return the qualified name in an Itanium symbol, without template or parameter types."""
    if not symbol.startswith("_Z"):
        return symbol
    nested = symbol.startswith("_ZN")
    parts, position = [], 3 if nested else 2
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
        if not nested:
            break
    hidden = ("_GLOBAL__N", "_INTERNAL_")
    return "::".join(part for part in parts if not part.startswith(hidden)) or symbol
