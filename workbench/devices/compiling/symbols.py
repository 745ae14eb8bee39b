"""Readable names for C++ linker symbols."""

from __future__ import annotations

import ctypes
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

_LENGTH = re.compile(r"L?(\d+)")
_OPERATION = re.compile(
    r"\b\w*(?:[Ff]unctor|[a-z]Ops?\b|Epilogue)\w*|\bcutlass_\w+|\b\w+(?=\(at::TensorIterator)"
)
_DECLARED = re.compile(r"(\w+)[<(]")
_WRAPPER = re.compile(r"([AB]Unary|Binary)Functor$|ReduceOp$|gpu_kernel")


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


def is_local(symbol: str) -> bool:
    """Tell whether a variable is static inside a function."""
    return symbol.startswith("_ZZ")


def variable_names(symbols: Iterable[str]) -> dict[str, str]:
    """Give each variable a name of its own that is the same for both compilers.

    A local one is `function::name`. The rest of the symbol tells instances and namesakes apart.
    """
    parts = {symbol: _variable_name(symbol) for symbol in symbols}
    counts = Counter(name for name, _ in parts.values())
    return {
        symbol: f"{name}@{rest}" if rest.startswith("I") or (rest and counts[name] > 1) else name
        for symbol, (name, rest) in parts.items()
    }


def _variable_name(symbol: str) -> tuple[str, str]:
    outer = re.sub(r"^_ZZ(NK?)?", lambda found: "_ZN" if found[1] else "_Z", symbol)
    if (name := plain_name(outer)) == outer:
        return symbol, ""
    last = name.rpartition("::")[2]
    rest = outer.partition(f"{len(last)}{last}")[2]
    for length in re.finditer(r"E(\d+)(?=(\w+))", rest) if is_local(symbol) else ():
        own, after = length[2][: int(length[1])], length[2][int(length[1]) :]
        if re.fullmatch(r"(_+\d+_?)?", after):
            name, rest = f"{name}::{own}", rest[: length.start()] + after
            break
    # NVRTC puts what is static in a namespace, which adds an E.
    return name, rest.replace("E", "")


@cache
def _demangler() -> Callable[[bytes], str | None]:
    """Use the C++ library's own, where there is one."""
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return lambda symbol: None
    demangle: Any = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p

    def demangled(symbol: bytes) -> str | None:
        if not (address := demangle(symbol, None, None, ctypes.byref(ctypes.c_int()))):
            return None
        text = ctypes.string_at(address).decode(errors="replace")
        library.free(ctypes.c_void_p(address))
        return text

    return demangled


@lru_cache(maxsize=4096)
def readable_names(symbol: str) -> tuple[str, str]:
    """Return a kernel's short name, and its whole declaration.

    `symbol` is a linker name, or a declaration already. Libraries use one template for many
    operations, so the short name also has the first template argument that looks like one: a
    functor, or the function that a lambda is in.
    """
    if symbol.startswith("_Z"):
        short, full = plain_name(symbol).rpartition("::")[2], _demangler()(symbol.encode())
    else:
        declared = _DECLARED.search(symbol)
        short, full = declared[1] if declared else symbol, symbol
    if full is None:
        return short, symbol
    arguments = full.partition(f"{short}<")[2]
    operation = next(
        (m[0] for m in _OPERATION.finditer(arguments) if not _WRAPPER.match(m[0])), None
    )
    return f"{short}<{operation}>" if operation else short, full


def name_has(text: str, *names: str) -> bool:
    """Tell whether a kernel with these names is among those that a user's text asks for."""
    return any(text in name for name in names)
