"""How far a float may be from the right one. docs/answers.md gives the rules and their reasons.

Most runs pass the `strict` tolerance, which needs only the right values. For the rest,
`allowed_errors` gives each element its own, from its sensitivity to the inputs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, Kind, Lane, lanes_of
from workbench.tuning.verify.sensitivity import Sensitivity

_SAMPLED = 1 << 16
# A share of an array that no one value has by chance, even in bfloat16.
_COMMON = 0.02
# An update may be off by this share of itself.
_SHARE_OF_CHANGE = 0.05
# A sensitivity is estimated from a few random runs, so it can come out far too small.
_SAFETY = 8
# Errors that come from rounding a typical value, in epsilons: of any config, and of the baseline.
_FORMULA_EPSILONS, _REFERENCE_EPSILONS = 16, 64
# This many values are a group of their own if all others are this many times larger.
_GROUP, _GAP = 8, 1024


class Precision(NamedTuple):
    """Of one float type. `rtol` is wide, since reordered sums differ by many roundings.

    `cancellation` is the error of a long sum over the size of its terms. Narrow floats are summed
    in float32. `formula` is the largest error from cancelling a constant, as in 1 + tanh(x).
    `update` is what adding to a value in many steps loses of it, in epsilons. Errors below
    `underflow` come from subnormal numbers, which may be flushed to zero.
    """

    fraction_bits: int
    rtol: float
    cancellation: float
    formula: float
    update: int
    underflow: float

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits


_BFLOAT = Precision(7, 4e-2, 1e-5, 4e-2, 3, 2.0**-126)
_BY_SIZE = {
    2: Precision(10, 1e-2, 1e-5, 5e-3, 3, 2.0**-23),
    4: Precision(23, 1e-4, 1e-5, 5e-5, 24, 2.0**-126),
    8: Precision(52, 1e-9, 1e-13, 1e-13, 24, 2.0**-1022),
}


def precision_of(lane: Lane) -> Precision:
    return _BFLOAT if lane.kind == Kind.BFLOAT else _BY_SIZE[lane.width]


class Tolerances(NamedTuple):
    """`rtol` and `atol` as the user gave them. With `tf32`, products have float16's precision."""

    rtol: float | None = None
    atol: float | None = None
    tf32: bool = False

    def lanes(self, dtype: np.dtype[np.generic], integers_too: bool) -> list[Lane]:
        """Split an element into lanes, with tolerances that do not depend on the data."""
        return [self._filled(lane, integers_too) for lane in lanes_of(dtype)]

    def _filled(self, lane: Lane, integers_too: bool) -> Lane:
        rtol, atol = self.rtol, self.atol
        if not lane.is_float:
            if integers_too and (rtol or atol):
                return lane._replace(rtol=rtol or 0.0, atol=atol or 0.0)
            return lane._replace(kind=Kind.BITS)
        precision = precision_of(lane)
        if rtol is None:
            rtol = _BY_SIZE[2].rtol if self.tf32 and lane.width == 4 else precision.rtol
        if atol is None:
            atol = precision.underflow if rtol else 0.0
        return lane._replace(rtol=rtol, atol=atol)


def strict(lane: Lane, is_update: bool) -> Lane:
    """Return a tolerance that no element's own is below."""
    if not (lane.is_float and is_update):
        return lane
    precision = precision_of(lane)
    return lane._replace(rtol=min(lane.rtol, precision.update * precision.epsilon))


def loose(lane: Lane, right: Array) -> Lane:
    """Return a tolerance that follows the typical size of the right values."""
    if not lane.is_float:
        return lane
    return lane._replace(atol=lane.atol + lane.rtol * _typical(_sizes(right)))


def is_near(lane: Lane, right: Array, other: Array) -> bool:
    """Tell whether the right values are a small update of others, which `rtol` could miss."""
    some = slice(None, None, len(right) // _SAMPLED | 1)
    with np.errstate(all="ignore"):
        changes = np.abs(right[some] - other[some].astype(np.result_type(right, np.float32)))
        near = changes < min(lane.rtol / _SHARE_OF_CHANGE, 0.25) * np.abs(right[some])
    return bool(near.mean() > 0.5 and changes.any())


def _sizes(values: Array) -> Array:
    """Return a sorted sample of the sizes that are finite and not zero."""
    sizes, flat = np.empty(0), values.reshape(-1)
    for step in dict.fromkeys((flat.size // _SAMPLED | 1, 1)):
        some = flat[::step]
        sizes = np.abs(some[np.isfinite(some) & (some != 0)]).astype(np.float64)
        if sizes.size >= 100:
            break
    return np.sort(sizes)


def _typical(sizes: Array) -> float:
    """The median, or if it is less, that with each very common size counted once, as a mask's."""
    if not sizes.size:
        return 0.0
    distinct, counts = np.unique(sizes, return_counts=True)
    thinned = np.repeat(distinct, np.where(counts > _COMMON * sizes.size, 1, counts))
    return float(min(each[(each.size - 1) // 2] for each in (sizes, thinned)))


def _smallest_group(sizes: Array) -> Array:
    gaps = np.flatnonzero(sizes[_GROUP:] > _GAP * sizes[_GROUP - 1 : -1])
    return sizes[: _GROUP + gaps[0]] if gaps.size else sizes


@np.errstate(all="ignore")
def allowed_errors(lane: Lane, right: Array, seen: Sensitivity, is_update: bool) -> Array:
    """Return the largest error that each right value may have."""
    precision, sizes, size = precision_of(lane), _sizes(right), np.abs(right)
    typical, terms = _typical(sizes), seen.of_values

    def rounding(epsilons: int, value: float) -> float:
        return min(lane.rtol, epsilons * precision.epsilon) * value

    allowed = np.where(seen.unknown, typical, np.minimum(_SAFETY * terms, typical))
    allowed = lane.rtol * (size + allowed)
    most = max(min(100 * lane.rtol, 0.01) * typical, _SAFETY * seen.rounding)
    cancelled = np.minimum(min(lane.rtol, precision.cancellation) * terms, most)
    np.maximum(allowed, cancelled, out=allowed)
    formula = min(rounding(_FORMULA_EPSILONS, _typical(_smallest_group(sizes))), precision.formula)
    errors = np.abs(seen.result - right)
    baselines = 2 * float(errors.max(initial=0, where=errors > allowed))
    least = max(formula, min(baselines, rounding(_REFERENCE_EPSILONS, typical)))
    np.maximum(allowed, least, out=allowed)
    if is_update:
        change, share = np.abs(right - seen.origin), max(_SHARE_OF_CHANGE, lane.rtol)
        limit = share * (change + seen.of_changes) + precision.update * precision.epsilon * size
        np.minimum(allowed, limit, out=allowed, where=change < np.abs(seen.origin))
    return np.asarray(allowed + lane.atol, lane.error_dtype)


@np.errstate(all="ignore")
def must_change(right: Array, seen: Sensitivity) -> Array:
    """Mark the updates that are no mere rounding, however few last bits of the value they are."""
    return np.asarray((right != seen.origin) & (seen.of_changes < 0.1 * np.abs(right)))
