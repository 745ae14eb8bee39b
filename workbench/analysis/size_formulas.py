"""Finds the formula behind a number that a user's code worked out at several problem sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement, product
from math import prod
from typing import Any

from workbench.model.results.points import Point, varied_axes
from workbench.model.results.size_formula import SizeFormula, Term

_MOST_HINTS, _MOST_PAIRED = 12, 48


def formula_for(
    points: Sequence[Point], values: Sequence[Any], hints: Iterable[Any] = ()
) -> SizeFormula | None:
    """Return the simplest that gives every value. `hints` are numbers that it may well contain."""
    if not all(isinstance(each, int) for each in values):
        return None
    low, high = min(values), max(values)
    if low == high:
        return SizeFormula(int(low))
    axes = [x for x in varied_axes(points) if all(type(each[x]) is int for each in points)]
    numbers = sorted({each for each in hints if type(each) is int and each > 1})[:_MOST_HINTS]
    pairs, is_truth = list(zip(points, values, strict=True)), type(values[0]) is bool
    # A value at neither end is not clamped, and so shows the scale.
    sample = next((pair for pair in pairs if low < pair[1] < high), None)
    for least, most in ((None, None), (None, high), (low, None), (low, high)):
        for terms in _truths(axes, numbers) if is_truth else _products(axes, numbers):
            point, value = sample or max(pairs, key=lambda pair: pair[1])
            scale, rest = divmod(value, prod(each.at(point) for each in terms) or value + 1)
            formula = SizeFormula(scale, terms, least, most)
            if not rest and all(formula.at(each) == wanted for each, wanted in pairs):
                return formula
        if sample is None:
            break
    return None


def _divisors(hints: list[int]) -> list[int]:
    """A block may take several items a thread, or a row a warp."""
    made = [prod(x) for size in (1, 2, 3) for x in combinations_with_replacement(hints, size)]
    made += [each * more for more in (2, 4, 8, 16, 32) for each in hints]
    made += [each // 32 for each in hints if each % 32 == 0]
    return list(dict.fromkeys([1, *hints, *(1 << power for power in range(17)), *made]))


def _products(axes: list[str], hints: list[int]) -> Iterator[tuple[Term, ...]]:
    divisors = _divisors(hints)
    powers = [x for size in (1, 2, 3) for x in combinations_with_replacement(axes, size)]
    for factor in (1, *hints):
        yield from ((Term(each, factor, by),) for each, by in product(powers, divisors))
    for name, by in product(axes, divisors):
        yield (Term((name,), 1, by, "power of 2"),)
        yield (Term((name,), 1, by, "down"),)
    for first, second in combinations_with_replacement(axes, 2):
        for a, b in product(divisors[:_MOST_PAIRED], repeat=2):
            yield Term((first,), 1, a), Term((second,), 1, b)


def _truths(axes: list[str], hints: list[int]) -> Iterator[tuple[Term, ...]]:
    tests = [Term((name,), 1, by, "divides") for name, by in product(axes, hints)]
    for size in (1, 2, 3):
        yield from combinations_with_replacement(tests, size)
