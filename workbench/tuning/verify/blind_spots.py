"""Recognizes data on which a wrong config would give the right outputs."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison
from workbench.tuning.verify.answers import Answers
from workbench.tuning.verify.inputs import float_lanes, is_constant
from workbench.tuning.verify.reasons import names


class BlindSpot(NamedTuple):
    """`reason` is a clause. Where known, it lasts while `arrays` are constant and `scalars` 0."""

    reason: str
    arrays: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()


def written(answers: Answers, overwritten: Collection[str]) -> list[str]:
    pairs = [ArrayComparison.exact(each.right, each.before) for each in answers.outputs.values()]
    changes = zip(answers.outputs, answers.arena.device.memory.compare(pairs), strict=True)
    return [name for name, each in changes if each.wrong or name in overwritten]


def of_scalars(answers: Answers, overwritten: Collection[str]) -> BlindSpot | None:
    """Find out whether the baseline would write another output, if no float scalar were 0."""
    baseline, idle = answers.baseline, answers.outputs.keys() - written(answers, overwritten)
    if not (idle and baseline.zero_scalars):
        return None
    with baseline.without_zero_scalars():
        answers.run(baseline, {})
    if not (found := sorted(idle & answers.changed())):
        return None
    scalars = baseline.zero_scalars
    reason = f"a right run leaves {names(found)} unchanged while {names(scalars)} is 0"
    return BlindSpot(reason, scalars=tuple(scalars))


def of_arrays(
    answers: Answers, overwritten: Collection[str], read: Collection[str]
) -> BlindSpot | None:
    """`read` has the arrays that are not const, but whose contents are known to matter."""
    plan = answers.plan
    outputs = [n for n in answers.outputs if not (plan.operands[n].unused or n in plan.unnamed)]
    if not outputs:
        return None
    results = {
        n: answers.arena.read(answers.outputs[n].right) for n in written(answers, overwritten)
    }

    def rows(name: str, data: Array) -> Array:
        return data.reshape(-1, plan.operands[name].place.dtype.itemsize)

    # An array of one element is as good as a scalar, and a variable may be another kernel's.
    arrays = {
        name: values
        for name, each in plan.operands.items()
        if not (each.variable or each.gap or name in plan.scratch or name in overwritten)
        and len(values := rows(name, each.within(answers.data))) > 1
    }
    inputs = [name for name in arrays if name not in results]
    constant = [name for name in inputs if is_constant(arrays[name])]
    used = [name for name in constant if name in read or not plan.operands[name].writable]
    if zeros := [name for name in used if not arrays[name].any() and name not in plan.zeroed]:
        return BlindSpot(f"{names(zeros)} holds only zeros", tuple(zeros))
    nothing_varies = all(map(is_constant, arrays.values()))
    if used and (nothing_varies or all(is_constant(rows(*each)) for each in results.items())):
        return BlindSpot(f"all values in {names(used)} are the same", tuple(used))
    if not results:
        return BlindSpot(f"a right run leaves {names(outputs)} unchanged")
    dtypes = {name: plan.operands[name].place.dtype for name in results}
    if inputs and all(_is_blank(data, dtypes[name]) for name, data in results.items()):
        return BlindSpot(f"a right run gives only zeros, NaN or infinity in {names(list(results))}")
    return None


def shows_work(answers: Answers, overwritten: Collection[str]) -> bool:
    rights = (
        (answers.outputs[name].right, answers.live[name].dtype)
        for name in written(answers, overwritten)
    )
    return not all(_is_blank(answers.arena.read(right), dtype) for right, dtype in rights)


def _is_blank(data: Array, dtype: np.dtype[np.generic]) -> bool:
    """One zero alone may be a real result, as of a sum."""
    if not data.any():
        return data.size > dtype.itemsize
    values = [lane.numbers(data, dtype.itemsize) for lane in float_lanes(dtype)]
    return bool(values) and not any(
        (np.isfinite(some) & (some != 0)).any() for each in values for some in (each[:1], each)
    )
