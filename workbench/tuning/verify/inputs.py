"""Other values for a launch's floats. Integers may be indices or sizes, so they never change."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from workbench.devices.array_comparison import Array, Kind, Lane, lanes_of
from workbench.model.launch.types import BFLOAT16
from workbench.tuning.verify.tolerance import precision_of

# Random numbers repeat after this many. It is prime, so no row length or tile lines up with it.
_PERIOD = 65521
_MOSTLY = 0.75


def float_lanes(dtype: np.dtype[np.generic]) -> Iterator[Lane]:
    """Give the lanes of real floats. A complex number is two of them."""
    for lane in lanes_of(dtype):
        if lane.kind == Kind.COMPLEX:
            parts = (lane.offset + n * lane.width for n in range(2 * lane.length))
            yield from (Lane(offset, 1, Kind.FLOAT, lane.width) for offset in parts)
        elif lane.is_float:
            yield lane


def is_constant(values: Array) -> bool:
    """Tell whether there are several rows of values, and all are the same."""
    return len(values) > 1 and all((each == values[0]).all() for each in (values[1], values))


def uninformative(lane: Lane, data: Array, stride: int) -> Array | None:
    """Mark the floats that could hide a mistake, if there are enough of them to matter.

    A few zeros, or a triangle of them, may be a structure that a right config relies on.
    """
    # NumPy is far quicker with the bits than with narrow floats.
    bits = lane._replace(kind=Kind.BITS).raw(data, stride)
    if is_constant(bits):
        return np.ones(bits.shape, bool)
    sizes = bits & (1 << 8 * lane.size - 1) - 1
    missing: Array = sizes > _infinity(lane)
    blank: Array = missing | (sizes == 0)
    half = (len(bits) + 1) // 2
    if np.count_nonzero(blank) >= _MOSTLY * blank.size or blank[:half].all() or blank[-half:].all():
        return blank
    return missing if missing.any() else None


def _infinity(lane: Lane) -> int:
    """Its bits are those of the exponent."""
    return (1 << 8 * lane.size - 1) - (1 << precision_of(lane).fraction_bits)


def needs_varying(data: Array, dtype: np.dtype[np.generic]) -> bool:
    return any(uninformative(e, data, dtype.itemsize) is not None for e in float_lanes(dtype))


def vary(data: Array, result: Array, dtype: np.dtype[np.generic], seed: int) -> None:
    """Replace an array's uninformative floats by random ones.

    `data` is its bytes, and `result` those after a right run. Each new value is up to four times
    smaller than the old one, or else than its result, or else than 1. So signs and ranges hold.
    """
    rng = np.random.default_rng(seed)
    for lane in float_lanes(dtype):
        if (marks := uninformative(lane, data, dtype.itemsize)) is None:
            continue
        values = lane.numbers(data, dtype.itemsize)
        fresh = np.ones(values.shape, values.dtype)
        for model in (lane.numbers(result, dtype.itemsize), values):
            np.copyto(fresh, model, where=np.isfinite(model) & (model != 0))
        fresh *= np.resize(rng.uniform(0.25, 1, _PERIOD).astype(values.dtype), values.shape)
        stored = fresh.astype(BFLOAT16).view(np.uint16) if lane.kind == Kind.BFLOAT else fresh
        np.copyto(lane.raw(data, dtype.itemsize), stored, where=marks)


def step_for(dtypes: list[np.dtype[np.generic]]) -> float:
    """Return a share by which `shrink` can move floats of all these types in many small steps."""
    narrow = any(lane.width == 2 for dtype in dtypes for lane in float_lanes(dtype))
    return 2.0**-4 if narrow else 2.0**-7


def shrink(
    data: Array, dtype: np.dtype[np.generic], step: float | None, rng: np.random.Generator
) -> None:
    """Move each normal float in an array's bytes towards zero, by a random share up to `step`.

    With None, it moves by up to three in its last place.
    """
    for lane in float_lanes(dtype):
        bits = lane._replace(kind=Kind.BITS).raw(data, dtype.itemsize)
        smallest = 1 << precision_of(lane).fraction_bits
        exponents = _infinity(lane)
        most = 4 if step is None else int(smallest * step)
        noise = np.resize(rng.integers(0, most, _PERIOD, bits.dtype), bits.shape)
        exponent = bits & exponents
        noise *= (exponent != 0) & (exponent != exponents)
        bits -= noise
