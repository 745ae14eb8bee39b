"""Gives a GPU's results to the arithmetic that would trap, or be undefined, on a CPU."""

from __future__ import annotations

import re
from collections.abc import Callable

from workbench.devices.cpu.compiling import ir

_SHIFTS, _CASTS = ("shl", "lshr", "ashr"), ("fptosi", "fptoui")
OPCODES = ("sdiv", "udiv", "srem", "urem", *_SHIFTS, *_CASTS)

# Emits an instruction, and returns the name of its result.
Emit = Callable[[str], str]


def defined(opcode: str, text: str, value: Emit) -> str:
    """Emit all but the last instruction, and return that. Raises `NotImplementedError`."""
    if opcode in _CASTS:
        operand, _, kind = text.rpartition(" to ")
        return _cast(opcode, *ir.typed(operand), kind, value)
    first, b = ir.split(text)
    kind, a = ir.typed(first)
    if not re.fullmatch(r"i\d+", kind) or (int(kind[1:]) > 64 and opcode not in _SHIFTS):
        raise NotImplementedError(f"'{opcode}' on values of type {kind}")
    return (_shift if opcode in _SHIFTS else _division)(opcode, kind, a, b, value)


def _cast(opcode: str, source: str, a: str, kind: str, value: Emit) -> str:
    """A GPU saturates. NaN becomes 0 or, if either side has 64 bits, the top bit alone."""
    suffix = {"float": "f32", "double": "f64"}.get(source)
    if suffix is None or kind == "i128":
        raise NotImplementedError(f"a conversion from {source} to {kind}")
    wide = kind if kind == "i64" else "i32"
    result = value(f"call {wide} @llvm.{opcode}.sat.{wide}.{suffix}({source} {a})")
    if wide == "i64" or source == "double":
        is_nan = value(f"fcmp uno {source} {a}, {a}")
        result = value(f"select i1 {is_nan}, {wide} {-(2 ** (int(wide[1:]) - 1))}, {wide} {result}")
    return f"{'bitcast' if kind == wide else 'trunc'} {wide} {result} to {kind}"


def _shift(opcode: str, kind: str, a: str, b: str, value: Emit) -> str:
    """A GPU shifts every bit out when the count is too large, but reads only 32 bits of that."""
    b = value(f"and i64 {b}, {2**32 - 1}") if kind == "i64" else b
    top = int(kind[1:]) - 1
    bad = value(f"icmp ugt {kind} {b}, {top}")
    fallback = value(f"ashr {kind} {a}, {top}") if opcode == "ashr" else "0"
    return f"select i1 {bad}, {kind} {fallback}, {kind} {value(f'{opcode} {kind} {a}, {b}')}"


def _division(opcode: str, kind: str, a: str, b: str, value: Emit) -> str:
    """A GPU does not trap: dividing by zero sets every bit, and INT_MIN / -1 wraps."""
    bad, fallback = value(f"icmp eq {kind} {b}, 0"), "-1"
    if kind == "i64":
        # It divides in 32 bits where that will do.
        small = value(f"icmp ult i64 {a}, {2**32}")
        fallback = value(f"select i1 {small}, i64 {2**32 - 1}, i64 -1")
    if opcode[0] == "s":
        negates = value(f"icmp eq {kind} {b}, -1")
        exact = value(f"sub {kind} 0, {a}") if opcode == "sdiv" else "0"
        fallback = value(f"select i1 {negates}, {kind} {exact}, {kind} {fallback}")
        bad = value(f"or i1 {bad}, {negates}")
    divisor = value(f"select i1 {bad}, {kind} 1, {kind} {b}")
    return f"select i1 {bad}, {kind} {fallback}, {kind} {value(f'{opcode} {kind} {a}, {divisor}')}"
