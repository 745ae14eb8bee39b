"""Whether a run gave the right answer, and wrote nothing that it should not have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.devices.comparison import (
    Array,
    Comparison,
    Kind,
    Lane,
    Mismatch,
    lanes_of,
    with_tolerances,
    wrong_values,
)
from workbench.devices.timing import Restore
from workbench.model.buffer import Buffer
from workbench.model.text import count
from workbench.runtime.relocation import Pointer
from workbench.tuning.arena import Arena, Guard

Tolerances = tuple[float | None, float | None]


class Output(NamedTuple):
    live: Buffer
    right: Buffer
    lanes: list[Lane]

    def wrong_elements(self, got: Array, right: Array) -> Array:
        """Mark them on the host, given the bytes of both arrays."""
        stride = self.live.dtype.itemsize
        marks = [wrong_values(got, right, stride, lane).any(axis=1) for lane in self.lanes]
        return np.asarray(np.any(marks, axis=0))


class Finding(NamedTuple):
    """`fault` says what was wrong, if anything was. `changed` names the arrays that changed."""

    fault: str | None
    changed: frozenset[str]


class Answers:
    def __init__(self, arena: Arena, pointers: Sequence[Pointer], tolerances: Tolerances) -> None:
        self.arena, self._tolerances = arena, tolerances
        self._pointers = {each.label: each for each in pointers}
        self.arrays = {
            label: Restore(place.within(arena.regions), place.within(arena.saved))
            for label, _, place, *_ in pointers
            if all(place.shape)
        }
        self.writable = [label for label in self.arrays if self._pointers[label].writable]
        self.outputs: dict[str, Output] = {}

    def expect(self, right: Mapping[str, Array]) -> None:
        """Tolerances are for the floats, if there are any. Integers beside them may be indices."""
        lives = {name: self.arrays[name].live for name in right if name in self.arrays}
        floats = any(lane.kind >= Kind.FLOAT for b in lives.values() for lane in lanes_of(b.dtype))
        for name, live in lives.items():
            lanes = [
                with_tolerances(
                    lane,
                    right[name],
                    live.dtype.itemsize,
                    *(self._tolerances if lane.kind >= Kind.FLOAT or not floats else (None, None)),
                )
                for lane in lanes_of(live.dtype)
            ]
            self.outputs[name] = Output(live, self.arena.keep(right[name]), lanes)

    def inputs(self) -> frozenset[str]:
        """Return the const arrays that share no memory with anything that is to be written."""
        written = {self._pointers[name].place.region for name in (*self.writable, *self.outputs)}
        return frozenset(n for n in self.arrays if self._pointers[n].place.region not in written)

    def judge(self, poison: dict[str, Buffer]) -> Finding:
        """Look at what a run left. `poison` is what outputs held before it, if not their data."""
        guards = self.arena.guards
        lanes = [(name, lane) for name, out in self.outputs.items() for lane in out.lanes]
        comparisons = [guard.comparison for guard in guards]
        comparisons += [Comparison.exact(*pair) for pair in self.arrays.values()]
        for name, lane in lanes:
            live, right, _ = self.outputs[name]
            comparisons.append(Comparison(live, right, live.dtype.itemsize, lane))
        found = iter(self.arena.device._compare(comparisons))
        breached = [(guard, m) for guard, m in zip(guards, found, strict=False) if m.wrong]
        changed = frozenset(label for label, m in zip(self.arrays, found, strict=False) if m.wrong)
        wrong = [(*pair, m) for pair, m in zip(lanes, found, strict=True) if m.wrong]

        fault = None
        if breached:
            fault = self._breach(*breached[0])
        elif wrong:
            fault = self._mistake(*wrong[0], poison.get(wrong[0][0]))
        return Finding(fault, changed)

    def _breach(self, guard: Guard, mismatch: Mismatch) -> str:
        there = [p for p in self._pointers.values() if p.place.region == guard.region]
        spans = {p.label: p.place.within(self.arena.regions) for p in there}
        if guard.past_the_end:
            side, name = "past the end", max(spans, key=lambda label: spans[label].end)
            distance = mismatch.first
        else:
            side, name = "before the start", min(spans, key=lambda label: spans[label].address)
            distance = mismatch.first - guard.comparison.got.nbytes
        size = spans[name].dtype.itemsize
        index = (guard.past_the_end * spans[name].nbytes + distance) // size
        return (
            f"It wrote {side} of '{name}', which has {count(spans[name].nbytes // size, 'element')}"
            f", first at {name}[{index}]."
        )

    def _mistake(self, name: str, lane: Lane, mismatch: Mismatch, poison: Buffer | None) -> str:
        live, right, _ = self.outputs[name]
        stride, (index, item) = live.dtype.itemsize, divmod(mismatch.first, lane.length)

        def element(buffer: Buffer) -> Array:
            return self.arena.read(buffer.part(index * stride, stride))

        def spelt(data: Array) -> str:
            whole = live.dtype.names or live.dtype.kind in "bSU"
            return str(data.view(live.dtype)[0] if whole else lane.numbers(data, stride)[0, item])

        got = element(live)
        if poison and np.array_equal(got, element(poison)):
            found = "was not written, or only added to"
        else:
            kept = np.array_equal(got, element(self.arrays[name].saved))
            found = f"is {'still ' * kept}{spelt(got)}"
        place = ", ".join(str(int(i)) for i in np.unravel_index(index, live.shape or 1))
        total = live.nbytes // stride * lane.length
        noun = "values in one field" if live.dtype.names else "elements"
        return (
            f"{mismatch.wrong:,} of {total:,} {noun} of '{name}' are wrong: "
            f"{name}[{place}] {found}, but should be {spelt(element(right))}."
        )
