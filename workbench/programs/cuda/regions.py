"""Which of a program's allocations to copy for a launch, so that a replay does what it did.

CUDA puts allocations side by side. So the end of one may be the start of the next, and `x - 1` may
lie in the one before `x`. Where a pointer could belong to either, both are copied as one region.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from workbench.support.numbers import round_up

_ALIGNMENT = 512


def regions_of(
    pointers: Mapping[str, int],
    allocations: Mapping[str, range],
    find: Callable[[int], range | None],
    may_end_a_range: Callable[[str], bool],
) -> dict[range, list[range]]:
    """Return each region's allocations. Those that the `pointers` are in have the same labels.

    `find` gives the allocation that has an address.
    """
    needed = set(allocations.values())
    ends, joined = {each.stop for each in needed}, set[range]()
    for label, address in pointers.items():
        own = allocations[label]
        if address == own.start:
            if address in ends and may_end_a_range(label):
                joined.add(own)
        elif (following := find(round_up(own.stop, _ALIGNMENT))) and (
            following.start - address < min(address - own.start, len(following))
        ):
            joined.add(following)
    groups: list[list[range]] = []
    for each in sorted(needed | joined, key=lambda each: each.start):
        if each not in joined:
            groups.append([])
        groups[-1].append(each)
    return {range(group[0].start, group[-1].stop): group for group in groups}
