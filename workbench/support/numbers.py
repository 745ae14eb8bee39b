"""Checks and arithmetic for whole-number settings."""

from __future__ import annotations

import operator
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.support.text import brief


def whole_number(what: str, value: Any, least: int = 0) -> int:
    """Return `value` as an int, refusing floats, bools and anything below `least`."""
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{what} must be an integer, but got {brief(value)}.") from None
    if number < least:
        raise ArgumentValueError(f"{what} must be at least {least}, but got {number}.")
    return number


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit
