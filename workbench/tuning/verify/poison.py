"""Finds the elements that a right run overwrites whatever they held, and spoils them.

An output often holds the right answer already, from an earlier run. Without poison, that would
cover for a config that skips part of it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from workbench.devices.array_comparison import Array, ArrayComparison, Lane, wrong_values
from workbench.model.launch.buffer import Buffer
from workbench.support.text import count
from workbench.tuning.verify.answers import Answers, Images

# Runs one launch with these contents in place of some outputs. Returns False if it faulted.
Attempt = Callable[[Images], bool]
# In every float type, these repeat to a huge number, its negative, and NaN. It takes all three to
# tell overwriting from a clamp in place, since fmax and fmin drop NaN.
_FLOAT_BYTES = (0x7B, 0xFB, 0xFF)


class _Skipped(NamedTuple):
    """Elements that the baseline neither writes nor needs to. `image` has them poisoned too."""

    image: Buffer
    elements: Array
    lanes: list[Lane]
    wrong_values: int


class Poison:
    """`images` is what outputs hold before a poisoned run. Poison in those `read` spoils others."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self.images: Images = {}
        self.read: set[str] = set()
        self._skipped: dict[str, _Skipped] = {}

    def learn(self, name: str, attempt: Attempt, is_result: bool) -> None:
        """Poison all of an output to see what is overwritten, then confirm poisoning just that.

        Unless it is known that it `is_result`, an array of which nothing is written is an input.
        """
        answers = self._answers
        arena, output, lanes = answers.arena, answers.outputs[name], answers.loose(name)
        right, stride = arena.read(output.right), output.live.dtype.itemsize

        def wrong_elements(data: Array) -> Array:
            marks = [wrong_values(data, right, stride, lane).any(axis=1) for lane in lanes]
            return np.asarray(np.any(marks, axis=0))

        def is_harmless(image: Buffer, roughly: bool) -> bool:
            poison = {**self.images, name: image}
            finding = answers.judge(poison, roughly=roughly) if attempt(poison) else None
            if finding and finding.without([name]).wrong:
                self.read.add(name)
            return bool(finding and finding.right)

        overwritten, got, image = np.ones(right.size // stride, bool), None, None
        for byte in _FLOAT_BYTES if any(lane.is_float for lane in lanes) else _FLOAT_BYTES[-1:]:
            poison = _unlike(lanes, right, stride, byte)
            if not is_harmless(image := arena.keep(poison, image), roughly=True):
                untouched = ArrayComparison.exact(output.live, image)
                if not (is_result or arena.device.memory.compare([untouched])[0].wrong):
                    return
                # It may be read first, for another output, and only then overwritten.
                got = arena.read(output.live)
                overwritten &= ~wrong_elements(got)
                if not overwritten.any():
                    break
        assert image
        if got is None:
            self.images[name] = image
            answers.note_overwritten(name)
            return
        initial = arena.read(output.before)

        def poisoned_at(elements: Array) -> Array:
            return np.where(np.repeat(elements, stride), poison, initial)

        if overwritten.any():
            if not is_harmless(arena.keep(poisoned_at(overwritten), image), roughly=False):
                return
            self.images[name] = image
        # In an array that is updated in place, an element may be unchanged since 0 was added.
        updated = (initial != right).reshape(-1, stride).any(axis=1) & ~overwritten
        if (is_result or name in self.images) and not updated.any():
            untouched = (got == poison).reshape(-1, stride).all(axis=1)
            if (skipped := untouched & ~overwritten & ~wrong_elements(initial)).any():
                data = poisoned_at(overwritten | skipped)
                spare = None if name in self.images else image
                left = np.where(np.repeat(skipped, stride), poison, right)
                wrong = sum(int(wrong_values(left, right, stride, each).sum()) for each in lanes)
                kept = arena.keep(data, spare)
                self._skipped[name] = _Skipped(kept, skipped, lanes, wrong)

    def learn_scratch(self, name: str, attempt: Attempt) -> None:
        """Clear what earlier launches left there, if the baseline does without it.

        Zeros stay, since a config may rely on those and put them back.
        """
        answers = self._answers
        data = answers.plan.operands[name].within(answers.data)
        if data.any():
            poison = {**self.images, name: answers.arena.keep(np.zeros_like(data))}
            if attempt(poison) and answers.judge(poison, roughly=True).right:
                self.images[name] = poison[name]

    def note_updated(self, names: Collection[str]) -> None:
        """On other data the baseline changes these. So it skips none that it does not overwrite."""
        for name in set(names) - self.images.keys():
            self._skipped.pop(name, None)

    def writes_more(self, attempt: Attempt) -> bool:
        """Tell whether a config writes right values to elements that the baseline skips."""
        for name, (image, _, lanes, left_wrong) in self._skipped.items():
            if attempt({**self.images, name: image}):
                comparisons = list(map(self._answers.outputs[name].comparison, lanes))
                found = self._answers.arena.device.memory.compare(comparisons)
                if sum(each.wrong for each in found) < left_wrong:
                    return True
        return False

    def differing_only_where_skipped(self, answers: Answers) -> list[str]:
        """Return the outputs that a run on other data got right, wherever the baseline writes."""
        found = []
        for name, skipped in self._skipped.items():
            output = answers.outputs[name]
            got, right = map(answers.arena.read, (output.live, output.right))
            stride, lanes = output.live.dtype.itemsize, answers.loose(name)
            marks = (wrong_values(got, right, stride, lane).any(axis=1) for lane in lanes)
            if not any((each & ~skipped.elements).any() for each in marks):
                found.append(name)
        return found

    def notes(self, names: list[str]) -> list[str]:
        return [
            f"No config wrote {count(int(each.elements.sum()), 'element')} of '{name}', "
            "where the right answer stood already."
            for name, each in self._skipped.items()
            if name in names and name in self.images
        ]


def _unlike(lanes: list[Lane], right: Array, stride: int, byte: int) -> Array:
    """Return bytes unlike the right ones. Integers may be indices, so they get only 0 or 1."""
    poison = np.full(right.size, byte, np.uint8)
    for lane in lanes:
        values = lane.numbers(right, stride)
        if lane.is_float:
            lane.raw(poison, stride)[np.isnan(values)] = 0
        else:
            lane.raw(poison, stride)[:] = values == 0
    return poison
