"""Decides whether a replay gives the original's output. Memory is compared as bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.errors import LiftError
from workbench.model.launch.buffer import Buffer
from workbench.support.text import count

# The bytes of each piece of memory.
Contents = Sequence[np.ndarray]
# Runs the kernel from these contents, and returns what they become.
Replay = Callable[[Contents], Contents]

_FEWEST_REPLAYS, _MOST_REPLAYS = 3, 8
# The original ran in other conditions, and a few replays do not show all that can happen. So it may
# be this much further from them than they are from each other: in all words, and in the worst.
_FACTORS, _SPARE_BITS = np.array([2, 1]), 8


def put(device: Device, buffers: Sequence[Buffer], contents: Contents) -> None:
    for buffer, data in zip(buffers, contents, strict=True):
        device.memory.upload(buffer, data)
    device.synchronize()


def replay(
    device: Device, run: Callable[[], None], buffers: Sequence[Buffer], contents: Contents
) -> Contents:
    put(device, buffers, contents)
    run()
    return [device.memory.download(each) for each in buffers]


def are_same(first: Contents, second: Contents) -> bool:
    return all(map(np.array_equal, first, second))


def is_deterministic(run: Replay, before: Contents, after: Contents) -> bool:
    """Raises `LiftError` unless the replays end at `after`, to within their own spread."""
    replays = [run(before) for _ in range(_FEWEST_REPLAYS)]
    if all(are_same(each, after) for each in replays):
        return True
    replays += [run(before) for _ in range(_MOST_REPLAYS - _FEWEST_REPLAYS)]
    for position, original in enumerate(after):
        own = [each[position] for each in replays]
        if any(np.array_equal(original, each) for each in own):
            continue
        distance = np.min([_bits_apart(original, each) for each in own], axis=0)
        spread = np.max([_bits_apart(*pair) for pair in pairwise(own)], axis=0)
        if not spread.any() or (distance > spread * _FACTORS + _SPARE_BITS).any():
            wrong = int(min(np.count_nonzero(original != each) for each in own))
            raise LiftError(
                f"Its replay gives other output than the original, in {count(wrong, 'byte')}. It "
                "may depend on a __device__ variable, a texture or another stream's work, or leave "
                "addresses in its output."
            )
    return False


def _bits_apart(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the sum and the largest of their 32-bit words' differences, as lengths in bits.

    For numbers of any type, that counts the digits on which the two disagree.
    """
    a, b = (np.pad(each, (0, -len(each) % 4)).view(np.uint32) for each in (first, second))
    differ = a != b
    bits = np.log2(1.0 + np.abs(a[differ].astype(np.int64) - b[differ]))
    return float(bits.sum()), float(bits.max(initial=0))


def rewrites_a_part(run: Replay, contents: Contents, parts: Iterable[tuple[int, slice]]) -> bool:
    """For a kernel that changed nothing, tell whether it puts back some part that is zeroed.

    That is the usual case when the same step runs twice, and its output reuses the same memory.
    A part is a position in `contents`, and a slice of those bytes.
    """
    for position, part in parts:
        zeroed = [*contents[:position], contents[position].copy(), *contents[position + 1 :]]
        zeroed[position][part] = 0
        result = list(run(zeroed)) if contents[position][part].any() else zeroed
        # What it does not write stays zero.
        if (written := result[position][part] != 0).any():
            result[position] = result[position].copy()
            result[position][part][~written] = contents[position][part][~written]
            if are_same(result, contents):
                return True
    return False
