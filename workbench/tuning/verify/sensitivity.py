"""How much each element of an output moves when the float inputs move a little.

Over the share by which the inputs moved, that is about the size of the terms that were added up to
make the element. So it is large where terms cancel, and owes nothing to unrelated elements.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, Lane

_RUNS, _ROUNDING_RUNS = 6, 3

# Runs the baseline on inputs that are smaller by up to a share, or with None by a few last bits.
# Gives the bytes of the array that the output is an update of, and of the output, or else None.
Run = Callable[[float | None], tuple[Array, Array] | None]


class Sensitivity(NamedTuple):
    """For one lane. `origin` and `result` are from the launch's own inputs.

    `of_changes` is that of the result less the origin. It is `unknown` for the elements that no
    float input moves, or that a clamp at zero holds back. `rounding` is how far a typical element
    moves with the inputs' last bits.
    """

    origin: Array
    result: Array
    of_values: Array
    of_changes: Array
    unknown: Array
    rounding: float


def numbers(lane: Lane, data: Array, stride: int) -> Array:
    values = lane.numbers(data, stride)
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


@np.errstate(all="ignore")
def measure(
    run: Run, step: float, lanes: Sequence[Lane], stride: int, is_update: bool
) -> dict[Lane, Sensitivity]:
    own = run(0.0)
    assert own
    found = {}
    for lane in lanes:
        origin, result = (numbers(lane, each, stride) for each in own)
        zeros = (np.zeros(result.shape, each) for each in (*[result.real.dtype] * 2, bool))
        values, changes, clamped = zeros
        found[lane] = Sensitivity(origin, result, values, changes, clamped, 0.0)
    for _ in range(_RUNS):
        if (moved := run(step)) is None:
            break
        for lane, (origin, result, values, changes, clamped, _) in found.items():
            after = numbers(lane, moved[1], stride)
            clamped |= after == 0
            np.maximum(values, np.abs(after := after - result), out=values)
            if is_update:
                after -= numbers(lane, moved[0], stride) - origin
                np.maximum(changes, np.abs(after), out=changes)
    for _, _, values, changes, clamped, _ in found.values():
        for moves in (values, changes):
            moves /= step
            moves[~np.isfinite(moves)] = 0
        clamped |= values == 0
    for _ in range(_ROUNDING_RUNS):
        if (moved := run(None)) is None:
            break
        for lane, each in found.items():
            some = slice(None, None, len(each.result) >> 16 | 1)
            after = lane.numbers(moved[1], stride)[some]
            typical = np.median(np.nan_to_num(np.abs(after - each.result[some]), posinf=0))
            found[lane] = each._replace(rounding=max(each.rounding, float(typical)))
    return found
