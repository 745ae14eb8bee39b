"""The values of one setting, and how alike they are to a search."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A config as a code for each axis.
Row = tuple[int, ...]
Rows = NDArray[np.int32]

# Kernels mostly favour powers of two, so a random draw takes each other integer this much less.
_OTHER_ODDS = 1 / 8


class SettingAxis:
    """The distinct values of a setting. A value's code is its place among them, once sorted.

    `odds` has each value's weight in a random draw. `features` has a column for each value. Two
    values differ in a feature by the gap between them, up to 1.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        # 1, 1.0 and True are three values, as they are to a Config.
        distinct = {(type(value), value): value for value in values}
        self.values = sorted(distinct.values(), key=_order)
        self._codes = {(type(value), value): code for code, value in enumerate(self.values)}
        self.odds = np.where(_off_powers(self.values), _OTHER_ODDS, 1.0)
        self.features = np.array(_features(self.values), np.float32).reshape(-1, len(self.values))

    def code(self, value: Any) -> int:
        """Return the value's code, or -1."""
        return self._codes.get((type(value), value), -1)


def _is_number(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _order(value: Any) -> tuple[Any, ...]:
    if _is_number(value):
        return 0, value, type(value).__name__
    if isinstance(value, tuple):
        return 1, tuple(map(_order, value))
    # Not by repr: a function's holds its address, which differs from one run to the next.
    return (2, value) if isinstance(value, str) else (3, type(value).__name__)


def _off_powers(values: Sequence[Any]) -> list[bool]:
    return [isinstance(value, int) and value.bit_count() > 1 for value in values]


def _features(values: Sequence[Any]) -> list[Sequence[float]]:
    """A tuple, such as a block's shape, counts as a setting for each of its items."""
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        return [feature for items in zip(*values, strict=True) for feature in _features(items)]
    distinct = dict.fromkeys((type(value), value) for value in values)
    if len(distinct) == 1:
        return []
    numbers = sorted(set(filter(_is_number, values)))
    scale = dict(zip(numbers, _positions(numbers), strict=True))
    # Anything but a number is a full step from every other value.
    places = {key: scale.get(key[1], 2 + n) for n, key in enumerate(distinct)}
    features: list[Sequence[float]] = [[places[type(value), value] for value in values]]
    off_powers = _off_powers(values)
    if len(distinct) > 2 and any(off_powers) and not all(off_powers):
        features.append(off_powers)
    return features


def _positions(numbers: list[float]) -> NDArray[np.float64]:
    """Spread sorted numbers over [0, 1]: halfway between evenly and by ratio, if positive."""
    even = np.linspace(0, 1, len(numbers))
    if len(numbers) < 3 or numbers[0] <= 0:
        return even
    logs = np.array([math.log(number) for number in numbers]) - math.log(numbers[0])
    return (even + logs / logs[-1]) / 2 if logs[-1] else even
