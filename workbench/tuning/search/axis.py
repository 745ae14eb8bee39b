"""One setting's values, encoded as integers and as features for the search's model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An encoded config: the code of its value on each axis.
Row = tuple[int, ...]
Rows = NDArray[np.int32]

# Kernels mostly favour powers of two, so other integers have this weight in a random draw.
_NON_POWER_WEIGHT = 1 / 8


class SettingAxis:
    """The distinct values of a setting. A value's code is its index in the sorted `values`.

    `weights` has each value's weight in a random draw. `features` has a column for each value.
    The distance between two values in one feature is their difference, capped at 1.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        # 1, 1.0 and True are three values, as they are to a Config.
        distinct = {(type(value), value): value for value in values}
        self.values = sorted(distinct.values(), key=_sort_key)
        self._codes = {(type(value), value): code for code, value in enumerate(self.values)}
        self.weights = np.where(_non_powers(self.values), _NON_POWER_WEIGHT, 1.0)
        self.features = np.array(_features(self.values), np.float32).reshape(-1, len(self.values))

    def code(self, value: Any) -> int:
        """Return the value's code, or -1."""
        return self._codes.get((type(value), value), -1)


def _is_number(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _sort_key(value: Any) -> tuple[Any, ...]:
    if _is_number(value):
        return 0, value, type(value).__name__
    if isinstance(value, tuple):
        return 1, tuple(map(_sort_key, value))
    # Not by repr: a function's holds its address, which differs from one run to the next.
    return (2, value) if isinstance(value, str) else (3, type(value).__name__)


def _non_powers(values: Sequence[Any]) -> list[bool]:
    return [isinstance(value, int) and value.bit_count() > 1 for value in values]


def _features(values: Sequence[Any]) -> list[Sequence[float]]:
    """Return a row for each feature. A tuple, such as a block's shape, has some for each item."""
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        return [feature for items in zip(*values, strict=True) for feature in _features(items)]
    distinct = dict.fromkeys((type(value), value) for value in values)
    if len(distinct) == 1:
        return []
    numbers = sorted(set(filter(_is_number, values)))
    scale = dict(zip(numbers, _positions(numbers), strict=True))
    # Anything but a number is at distance 1 or more from every other value.
    positions = {key: scale.get(key[1], 2 + n) for n, key in enumerate(distinct)}
    features: list[Sequence[float]] = [[positions[type(value), value] for value in values]]
    non_powers = _non_powers(values)
    if len(distinct) > 2 and any(non_powers) and not all(non_powers):
        features.append(non_powers)
    return features


def _positions(numbers: list[float]) -> NDArray[np.float64]:
    """Spread sorted numbers over [0, 1]: evenly, averaged with a log scale if positive."""
    even = np.linspace(0, 1, len(numbers))
    if len(numbers) < 3 or numbers[0] <= 0:
        return even
    logs = np.array([math.log(number) for number in numbers]) - math.log(numbers[0])
    return (even + logs / logs[-1]) / 2 if logs[-1] else even
