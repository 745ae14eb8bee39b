"""How far a float may be from the right one. docs/answers.md gives the outline.

Most runs pass the `strict` tolerance, which needs only the right values. For the rest,
`allowed_errors` gives each element its own, from its sensitivity to the inputs.
That is the largest of:

- `rtol` of the element, plus `rtol` of the lesser of 8 sensitivities and the output's typical size.
- 1e-5 of the sensitivity (1e-13 for float64), up to 1% of the typical size or 8 times what the
  inputs' last bits move.
- 16 epsilons of the typical size, up to 5e-5 for float32.
- Twice the baseline's largest error past those, up to 64 epsilons of the typical size.

An output is an update if it does not start as zeros and is not overwritten, or if it is close to an
input of its size. Its error is also limited to 5% of the change and of the change's sensitivity,
plus 24 epsilons of the value (3 for 16-bit floats, and 1 for float8).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, Kind, Lane, lanes_of
from workbench.tuning.verify.float_tolerances import FLOAT16, precision_of
from workbench.tuning.verify.sensitivity import Sensitivity

_SAMPLE_SIZE = 1 << 16
# A very common value fills this fraction of an array. None does by chance, even in bfloat16.
_COMMON = 0.02
# The change that an update makes may be off by this fraction of itself.
_CHANGE_RTOL = 0.05
# A sensitivity is estimated from a few random runs, so it can come out far too small.
_SAFETY_FACTOR = 8
# Errors from rounding a typical value, in epsilons: between configs, and against a reference.
_FORMULA_EPSILONS, _REFERENCE_EPSILONS = 16, 64
# The smallest values are a group of their own if there are this many, and the rest are this many
# times larger.
_GROUP_SIZE, _GROUP_GAP = 8, 1024


class Tolerances(NamedTuple):
    """`rtol` and `atol` as the user gave them. With `coarse`, products have float16's precision."""

    rtol: float | None = None
    atol: float | None = None
    coarse: bool = False

    def lanes(self, dtype: np.dtype[np.generic], integers_too: bool) -> list[Lane]:
        """Split an element into lanes, with tolerances that do not depend on the data."""
        return [self._with_tolerances(lane, integers_too) for lane in lanes_of(dtype)]

    def _with_tolerances(self, lane: Lane, integers_too: bool) -> Lane:
        rtol, atol = self.rtol, self.atol
        if not lane.is_float:
            if integers_too and (rtol or atol):
                return lane._replace(rtol=rtol or 0.0, atol=atol or 0.0)
            return lane._replace(kind=Kind.BITS)
        precision = precision_of(lane)
        if rtol is None:
            rtol = FLOAT16.rtol if self.coarse and lane.width == 4 else precision.rtol
        if atol is None:
            atol = precision.underflow if rtol else 0.0
        return lane._replace(rtol=rtol, atol=atol)


def strict(lane: Lane, is_update: bool) -> Lane:
    """Return a lower bound on `allowed_errors`, so that what passes it needs no more checks."""
    if not (lane.is_float and is_update):
        return lane
    precision = precision_of(lane)
    return lane._replace(rtol=min(lane.rtol, precision.update * precision.epsilon))


def loose(lane: Lane, right: Array) -> Lane:
    """Return a tolerance that follows the typical magnitude of the right values."""
    if not lane.is_float:
        return lane
    return lane._replace(atol=lane.atol + lane.rtol * _typical(_magnitudes(right)))


def is_small_update(lane: Lane, right: Array, other: Array) -> bool:
    """Tell whether the right values are so near to `other` that `rtol` could miss the change."""
    sample = slice(None, None, len(right) // _SAMPLE_SIZE | 1)
    with np.errstate(all="ignore"):
        changes = np.abs(right[sample] - other[sample].astype(np.result_type(right, np.float32)))
        near = changes < min(lane.rtol / _CHANGE_RTOL, 0.25) * np.abs(right[sample])
    return bool(near.mean() > 0.5 and changes.any())


def _magnitudes(values: Array) -> Array:
    """Return a sorted sample of the magnitudes that are finite and not zero."""
    magnitudes, flat = np.empty(0), values.reshape(-1)
    for step in dict.fromkeys((flat.size // _SAMPLE_SIZE | 1, 1)):
        sample = flat[::step]
        magnitudes = np.abs(sample[np.isfinite(sample) & (sample != 0)]).astype(np.float64)
        if magnitudes.size >= 100:
            break
    return np.sort(magnitudes)


def _typical(magnitudes: Array) -> float:
    """The median. A very common value, such as a mask's -1e9, may lower it but not raise it."""
    if not magnitudes.size:
        return 0.0
    distinct, counts = np.unique(magnitudes, return_counts=True)
    thinned = np.repeat(distinct, np.where(counts > _COMMON * magnitudes.size, 1, counts))
    return float(min(each[(each.size - 1) // 2] for each in (magnitudes, thinned)))


def _smallest_group(magnitudes: Array) -> Array:
    """Return the sorted magnitudes up to the first wide gap."""
    gaps = np.flatnonzero(magnitudes[_GROUP_SIZE:] > _GROUP_GAP * magnitudes[_GROUP_SIZE - 1 : -1])
    return magnitudes[: _GROUP_SIZE + gaps[0]] if gaps.size else magnitudes


@np.errstate(all="ignore")
def allowed_errors(lane: Lane, right: Array, measured: Sensitivity, is_update: bool) -> Array:
    """Return the largest error that each right value may have."""
    precision, sample, magnitude = precision_of(lane), _magnitudes(right), np.abs(right)
    typical, terms = _typical(sample), measured.of_values

    def rounding(epsilons: int, value: float) -> float:
        return min(lane.rtol, epsilons * precision.epsilon) * value

    # Reordered sums differ by many roundings of their terms.
    allowed = np.where(measured.unknown, typical, np.minimum(_SAFETY_FACTOR * terms, typical))
    allowed = lane.rtol * magnitude + min(lane.rtol, precision.sums) * allowed
    # A sum can be far smaller than its terms.
    cap = max(min(100 * lane.rtol, 0.01) * typical, _SAFETY_FACTOR * measured.rounding)
    cancelled = np.minimum(min(lane.rtol, precision.cancellation) * terms, cap)
    np.maximum(allowed, cancelled, out=allowed)
    # Formulas differ where a constant cancels.
    formula = min(rounding(_FORMULA_EPSILONS, _typical(_smallest_group(sample))), precision.formula)
    # A reference can be more exact than any kernel, which shows as the baseline's own errors.
    errors = np.abs(measured.result - right)
    baseline_error = float(errors.max(initial=0, where=errors > allowed))
    reference = min(2 * baseline_error, rounding(_REFERENCE_EPSILONS, typical))
    np.maximum(allowed, max(formula, reference), out=allowed)
    if is_update:
        # A small change must be right relative to itself, and not only to the whole value.
        change, rtol = np.abs(right - measured.origin), max(_CHANGE_RTOL, lane.rtol)
        lost = precision.update * precision.epsilon * magnitude
        limit = rtol * (change + measured.of_changes) + lost
        np.minimum(allowed, limit, out=allowed, where=change < np.abs(measured.origin))
    return np.asarray(allowed + lane.atol, lane.error_dtype)


@np.errstate(all="ignore")
def must_change(right: Array, measured: Sensitivity) -> Array:
    """Mark the values that an update changes, however slightly, and not by rounding alone."""
    return np.asarray((right != measured.origin) & (measured.of_changes < 0.1 * np.abs(right)))
