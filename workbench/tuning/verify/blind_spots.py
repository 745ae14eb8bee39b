"""Finds blind spots: reasons why, on this data, a wrong config could give the right outputs."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison
from workbench.tuning.verify.float_tolerances import float_lanes
from workbench.tuning.verify.messages import quoted
from workbench.tuning.verify.output_checker import OutputChecker
from workbench.tuning.verify.random_inputs import is_constant


class BlindSpot(NamedTuple):
    """`reason` is a clause. Where the cause is known, it is constant `arrays` or zero `scalars`."""

    reason: str
    arrays: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()


def in_scalars(checker: OutputChecker, overwritten: Collection[str]) -> BlindSpot | None:
    """Find out whether the baseline would write another output, if no float scalar were 0."""
    baseline, scalars = checker.baseline, checker.baseline.zero_scalars
    unwritten = checker.outputs.keys() - _written(checker, overwritten)
    if not (unwritten and scalars):
        return None
    with baseline.without_zero_scalars():
        checker.run(baseline, {})
    if not (hidden := sorted(unwritten & checker.changed())):
        return None
    reason = f"a right run leaves {quoted(hidden)} unchanged while {quoted(scalars)} is 0"
    return BlindSpot(reason, scalars=tuple(scalars))


def in_arrays(
    checker: OutputChecker, overwritten: Collection[str], read: Collection[str]
) -> BlindSpot | None:
    """Look for constant inputs and empty results. `read` has writable arrays that are inputs."""
    plan, operands = checker.plan, checker.plan.operands
    outputs = [n for n in checker.outputs if not (operands[n].unused or n in plan.unnamed)]
    if not outputs:
        return None
    results = {
        name: checker.buffers.read(checker.outputs[name].right)
        for name in _written(checker, overwritten)
    }
    # An array of one element is like a scalar, and a variable may be another kernel's.
    arrays = {
        name: elements
        for name, each in operands.items()
        if not (each.variable or each.gap or name in plan.scratch or name in overwritten)
        and len(elements := each.elements(each.within(checker.data))) > 1
    }
    inputs = [name for name in arrays if name not in results]
    constant = [
        n for n in inputs if (n in read or not operands[n].writable) and is_constant(arrays[n])
    ]
    if zeros := [name for name in constant if not arrays[name].any() and name not in plan.zeroed]:
        return BlindSpot(f"{quoted(zeros)} holds only zeros", tuple(zeros))
    if constant and (
        all(map(is_constant, arrays.values()))
        or all(is_constant(operands[name].elements(data)) for name, data in results.items())
    ):
        return BlindSpot(f"all values in {quoted(constant)} are the same", tuple(constant))
    if not results:
        return BlindSpot(f"a right run leaves {quoted(outputs)} unchanged")
    if inputs and all(_is_blank(data, operands[n].place.dtype) for n, data in results.items()):
        return BlindSpot(f"a right run gives only zeros, NaN or infinity in {quoted(results)}")
    return None


def has_real_results(checker: OutputChecker, overwritten: Collection[str]) -> bool:
    """Tell whether a right run writes anything but zeros, NaN and infinity."""
    outputs = (checker.outputs[name] for name in _written(checker, overwritten))
    return not all(_is_blank(checker.buffers.read(e.right), e.live.dtype) for e in outputs)


def _written(checker: OutputChecker, overwritten: Collection[str]) -> list[str]:
    """Return the outputs that a right run changes, or overwrites with what they held."""
    pairs = [ArrayComparison.exact(each.right, each.before) for each in checker.outputs.values()]
    changes = zip(checker.outputs, checker.buffers.device.memory.compare(pairs), strict=True)
    return [name for name, each in changes if each.wrong or name in overwritten]


def _is_blank(data: Array, dtype: np.dtype[np.generic]) -> bool:
    """Tell whether it has only zeros, NaN and infinity. A lone zero may be a real sum, though."""
    if not data.any():
        return data.size > dtype.itemsize
    values = [lane.numbers(data, dtype.itemsize) for lane in float_lanes(dtype)]
    # The first element usually decides, which saves a pass over the rest.
    return bool(values) and not any(
        (np.isfinite(part) & (part != 0)).any() for each in values for part in (each[:1], each)
    )
