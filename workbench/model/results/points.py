"""Problem sizes: a point has a value on each axis."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

import numpy as np

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.support.text import brief, setting

MAX_POINTS = 10_000
_EXAMPLE = 'a dict of axes, such as {"n": [256, 1024]}, or a list of dicts, one for each point'

Point = dict[str, Any]


def points_of(over: Any) -> list[Point]:
    """Check the keyword `over`, and return its points in order, each once."""
    if isinstance(over, Mapping):
        lists = [_values(name, given) for name, given in over.items()]
        rows: Iterable[Any] = (dict(zip(over, row, strict=True)) for row in product(*lists))
    elif isinstance(over, Iterable) and not isinstance(over, str):
        rows = over
    else:
        raise ArgumentTypeError(f"over must be {_EXAMPLE}, but got {brief(over)}.")
    found: dict[object, Point] = {}
    for number, row in enumerate(islice(rows, MAX_POINTS + 1)):
        if number == MAX_POINTS:
            raise ArgumentValueError(f"over can have at most {MAX_POINTS:,} points.")
        if not (isinstance(row, Mapping) and all(isinstance(name, str) for name in row)):
            raise ArgumentTypeError(f"over must be {_EXAMPLE}, but it holds {brief(row)}.")
        first = next(iter(found.values()), row)
        if row.keys() != first.keys():
            raise ArgumentValueError(
                f"Each point of over needs the same axes, but one has {list(first)} and another "
                f"{list(row)}."
            )
        point = {name: plain_value(row[name]) for name in first}
        found.setdefault(key_of(point), point)
    if not found:
        raise ArgumentValueError("over has no points, so there is nothing to run.")
    return list(found.values())


def _values(name: object, given: Any) -> list[Any]:
    if isinstance(given, str | Mapping) or not np.iterable(given):
        raise ArgumentTypeError(
            f"The axis {name!r} needs a list of values, but got {brief(given)}."
        )
    return list(islice(given, MAX_POINTS + 1))


def plain_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise ArgumentValueError(f"An axis cannot have the value {value}.")
    return value


def stored(point: Point) -> Point:
    """Return the point as a result keeps it. A value such as a dtype becomes its name."""
    return {
        name: value if isinstance(value, int | float | str | None) else setting(value)
        for name, value in point.items()
    }


def key_of(point: Point) -> frozenset[tuple[str, Any]]:
    return frozenset(stored(point).items())


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def varied_axes(points: Sequence[Point]) -> list[str]:
    return [name for name in (points or [{}])[0] if len({each[name] for each in points}) > 1]


def spelt(value: object) -> str:
    return f"{value:,}" if type(value) is int else setting(value)


def point_label(point: Point, axes: Iterable[str] | None = None) -> str:
    return ", ".join(f"{name} = {spelt(point[name])}" for name in (point if axes is None else axes))


def require_keywords(what: str, function: Any, point: Point) -> None:
    """Raise unless `function` can be called with a point's values as keywords."""
    names = ", ".join(point)
    if not callable(function):
        raise ArgumentTypeError(
            f"{what} must be a function, as in lambda {names}: ..., but got {brief(function)}."
        )
    # Some functions that are written in C have no signature.
    with suppress(ValueError):
        try:
            inspect.signature(function).bind(**point)
        except TypeError as error:
            raise ArgumentTypeError(
                f"{what} is called with the axes as keywords, as in {what}({_keywords(point)}), "
                f"but it cannot take those: {error}."
            ) from None


def _keywords(point: Point) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in point.items())
