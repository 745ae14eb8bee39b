"""The sentences that say what a wrong run did."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison, Mismatch
from workbench.model.launch.buffer import Buffer
from workbench.support.text import count
from workbench.tuning.verify.guarded_buffers import Guard, GuardedBuffers
from workbench.tuning.verify.plan import Plan


def stray(plan: Plan, live: Mapping[str, Buffer], guard: Guard, mismatch: Mismatch) -> str:
    there = [name for name, each in plan.operands.items() if each.place.region == guard.region]
    if guard.past_the_end:
        side, name = "past the end", max(there, key=lambda name: live[name].end)
        distance = mismatch.first
    else:
        side, name = "before the start", min(there, key=lambda name: live[name].address)
        distance = mismatch.first - guard.comparison.got.nbytes
    size = live[name].dtype.itemsize
    index = (guard.past_the_end * live[name].nbytes + distance) // size
    return (
        f"It wrote {side} of '{name}', which has {count(live[name].nbytes // size, 'element')}"
        f", first at {name}[{index}]."
    )


def mistake(
    arena: GuardedBuffers,
    name: str,
    comparison: ArrayComparison,
    mismatch: Mismatch,
    before: Buffer,
    poison: Buffer | None,
) -> str:
    live, right, stride, lane, allowed = comparison
    index, item = divmod(mismatch.first, lane.length)

    def element(buffer: Buffer) -> Array:
        return arena.read(buffer.part(index * stride, stride))

    def spelt(data: Array) -> str:
        whole = live.dtype.names or live.dtype.kind in "biuSU"
        return str(data.view(live.dtype)[0] if whole else lane.numbers(data, stride)[0, item])

    got, wanted = element(live), spelt(element(right))
    if poison and np.array_equal(got, element(poison)):
        found = "was not written, or only added to"
        if not element(before).any():
            wanted += ". If it is meant to start as zeros, zero it in a pre_hook"
    elif np.array_equal(got, element(before)):
        found = f"is still {spelt(got)}"
    else:
        found = f"is {spelt(got)}"
        if allowed:
            size = lane.error_dtype.itemsize
            error = arena.read(allowed.part(mismatch.first * size, size)).view(lane.error_dtype)[0]
            wanted += f" ± {error:.2g}" if np.isfinite(error) else ""
    place = ", ".join(str(int(i)) for i in np.unravel_index(index, live.shape or 1))
    total = live.nbytes // stride * lane.length
    if total == 1 and not live.shape:
        return f"'{name}' {found}, but should be {wanted}."
    noun = "values in one field" if live.dtype.names else "elements"
    return (
        f"{mismatch.wrong:,} of {total:,} {noun} of '{name}' are wrong: "
        f"{name}[{place}] {found}, but should be {wanted}."
    )


def on_varied(reason: str, varied: list[str]) -> str:
    return (
        f"With random values in {names(varied)}: {reason} If right configs rely on an input's own "
        "values, name it in scratch=. If they rely on zeros in an output, zero it in a pre_hook."
    )


def names(labels: list[str]) -> str:
    quoted = [f"'{each}'" for each in labels]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
