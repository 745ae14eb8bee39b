"""Finds the formula behind a number that a user's code worked out at several problem sizes."""

from __future__ import annotations

import random
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement, product
from math import prod
from typing import Any

from workbench.model.results.dispatch import Span
from workbench.model.results.points import Point, varied_axes
from workbench.model.results.size_formula import LARGEST_EXPONENT, SizeFormula, Term

_MOST_HINTS, _MOST_PAIRED, _RANDOM = 12, 48, 3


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
    is_small = {x: all(0 <= each[x] <= LARGEST_EXPONENT for each in points) for x in axes}
    # A value at neither end is not clamped, and so shows the scale.
    sample = next((pair for pair in pairs if low < pair[1] < high), None)
    for least, most in ((None, None), (None, high), (low, None), (low, high)):
        for terms in _truths(axes, numbers) if is_truth else _products(axes, numbers, is_small):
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
    made += [each * more for more in (2, 4, 8, 16, 32, 3, 5, 6, 7, 12, 24) for each in hints]
    made += [more << power for more in (3, 5, 7) for power in range(11)]
    made += [each // 32 for each in hints if each % 32 == 0]
    return list(dict.fromkeys([1, *hints, *(1 << power for power in range(17)), *made]))


def _products(
    axes: list[str], hints: list[int], is_small: dict[str, bool]
) -> Iterator[tuple[Term, ...]]:
    divisors = _divisors(hints)
    powers = [x for size in (1, 2, 3) for x in combinations_with_replacement(axes, size)]
    for factor in (1, *hints):
        yield from ((Term(each, factor, by),) for each, by in product(powers, divisors))
    for name, by in product(axes, divisors):
        yield (Term((name,), 1, by, "power of 2"),)
        yield (Term((name,), 1, by, "down"),)
    yield from ((Term((name,), rounding="exponent"),) for name in axes if is_small[name])
    for first, second in combinations_with_replacement(axes, 2):
        for a, b in product(divisors[:_MOST_PAIRED], repeat=2):
            yield Term((first,), 1, a), Term((second,), 1, b)


def _truths(axes: list[str], hints: list[int]) -> Iterator[tuple[Term, ...]]:
    tests = [Term((name,), 1, by, "divides") for name, by in product(axes, _divisors(hints))]
    yield from ((each,) for each in tests)
    likely = [each for each in tests if each.divisor in hints]
    for size in (2, 3):
        yield from combinations(likely, size)


def telling_points(spans: Mapping[str, Span], formula: SizeFormula, is_truth: bool) -> list[Point]:
    """Return sizes of a region at which a wrong formula is likely to show.

    They are a few at random, and both sides of its first, middle and last step along each axis.
    For a truth value, they are odd multiples of powers of two, and of three times those.
    """
    rng, top = random.Random(0), {axis: span.high for axis, span in spans.items()}
    sizes = {axis: range(span.low, span.high + 1, span.step) for axis, span in spans.items()}
    found = [{axis: rng.choice(each) for axis, each in sizes.items()} for _ in range(_RANDOM)]
    for axis, every in sizes.items():
        if is_truth:
            steps = [factor << power for factor in (1, 3) for power in range(13)]
            odd = (((every[-1] // step - 1) | 1) * step for step in steps)
            found += [top | {axis: each} for each in odd]
        elif formula.terms and not _is_exact(formula):

            def value(size: int, axis: str = axis) -> int:
                return formula.at(top | {axis: size})

            low, high = value(every[0]), value(every[-1])
            for level in (low, (low + high) // 2, high - 1):
                after = bisect_right(every, level, key=value)
                found += [top | {axis: each} for each in every[max(after - 1, 0) : after + 1]]
    return [x for x in found if spans and all(span.has(x[axis]) for axis, span in spans.items())]


def _is_exact(formula: SizeFormula) -> bool:
    """Tell whether it has no steps to find, as it neither rounds nor is clamped."""
    is_plain = all(each.divisor == 1 and each.rounding == "up" for each in formula.terms)
    return is_plain and formula.least is None and formula.most is None
