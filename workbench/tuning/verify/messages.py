"""The sentences that say what a wrong run did."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison, Mismatch
from workbench.model.launch.buffer import Buffer
from workbench.support.text import count
from workbench.tuning.verify.guarded_buffers import Guard, GuardedBuffers
from workbench.tuning.verify.plan import Plan


def out_of_bounds(plan: Plan, live: Mapping[str, Buffer], guard: Guard, mismatch: Mismatch) -> str:
    there = [name for name, each in plan.operands.items() if each.place.region == guard.region]
    if guard.past_the_end:
        side, name = "past the end", max(there, key=lambda name: live[name].end)
        offset = live[name].nbytes + mismatch.first
    else:
        side, name = "before the start", min(there, key=lambda name: live[name].address)
        offset = mismatch.first - guard.comparison.got.nbytes
    size = live[name].dtype.itemsize
    return (
        f"It wrote {side} of '{name}', which has {count(live[name].nbytes // size, 'element')}"
        f", first at {name}[{offset // size}]."
    )


def wrong_output(
    buffers: GuardedBuffers,
    name: str,
    comparison: ArrayComparison,
    mismatch: Mismatch,
    before: Buffer,
    poison: Buffer | None,
) -> str:
    """Describe the first wrong value. The run started from `poison` if given, else `before`."""
    live, right, stride, lane, allowed = comparison
    index, item = divmod(mismatch.first, lane.length)

    def element(buffer: Buffer) -> Array:
        return buffers.read(buffer.part(index * stride, stride))

    def formatted(data: Array) -> str:
        whole = live.dtype.names or live.dtype.kind in "biuSU"
        return str(data.view(live.dtype)[0] if whole else lane.numbers(data, stride)[0, item])

    got, wanted = element(live), formatted(element(right))
    if poison and np.array_equal(got, element(poison)):
        found = "was not written, or only added to"
        if not element(before).any():
            wanted += ". If it is meant to start as zeros, zero it in a pre_hook"
    elif np.array_equal(got, element(before)):
        found = f"is still {formatted(got)}"
    else:
        found = f"is {formatted(got)}"
        if allowed:
            size = lane.error_dtype.itemsize
            error = buffers.read(allowed.part(mismatch.first * size, size)).view(lane.error_dtype)[
                0
            ]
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


def on_varied_data(reason: str, varied: list[str]) -> str:
    return (
        f"With random values in {quoted(varied)}: {reason} If right configs rely on an input's own "
        "values, name it in scratch=. If they rely on zeros in an output, zero it in a pre_hook."
    )


def quoted(names: Iterable[str]) -> str:
    """Format names as a list in a sentence: 'a', 'b' and 'c'."""
    *others, last = (f"'{each}'" for each in names)
    return f"{', '.join(others)} and {last}" if others else last
