"""A whole number that follows from the problem size, such as a grid's."""

from __future__ import annotations

from math import prod
from typing import Literal, NamedTuple

from workbench.model.results.points import Point
from workbench.support.numbers import ceil_div

Rounding = Literal["up", "down", "power of 2", "divides", "exponent"]
ROUNDINGS: tuple[Rounding, ...] = "up", "down", "power of 2", "divides", "exponent"
LARGEST_EXPONENT = 62


class Term(NamedTuple):
    """`factor` times the axes' product, over `divisor`.

    With "divides" it is 1 if that is whole, and else 0. With "exponent" it is 2 to that power.
    """

    axes: tuple[str, ...]
    factor: int = 1
    divisor: int = 1
    rounding: Rounding = "up"

    def at(self, point: Point) -> int:
        whole: int = self.factor * prod(point[name] for name in self.axes)
        if self.rounding == "exponent":
            return 1 << min(max(whole, 0), LARGEST_EXPONENT)
        if self.rounding == "down":
            return whole // self.divisor
        if self.rounding == "divides":
            return int(whole % self.divisor == 0)
        up = ceil_div(whole, self.divisor)
        return up if self.rounding == "up" else 1 << max(up - 1, 0).bit_length()


class SizeFormula(NamedTuple):
    """`scale` times the terms' product, kept from `least` to `most`."""

    scale: int
    terms: tuple[Term, ...] = ()
    least: int | None = None
    most: int | None = None

    def at(self, point: Point) -> int:
        value = self.scale * prod(each.at(point) for each in self.terms)
        value = value if self.least is None else max(value, self.least)
        return value if self.most is None else min(value, self.most)

    @property
    def is_truth(self) -> bool:
        return any(each.rounding == "divides" for each in self.terms)

    def code(self, names: dict[str, str], in_python: bool) -> str:
        """Spell it with the helpers that an exported file has. `names` are the axes' there."""
        parts = [_term_code(each, names, in_python) for each in self.terms]
        if self.is_truth:
            return (" and " if in_python else " && ").join(parts)
        text = " * ".join(parts if parts and self.scale == 1 else [str(self.scale), *parts])
        for function, bound in (("max", self.least), ("min", self.most)):
            function = function if in_python else f"std::{function}<long long>"
            text = text if bound is None else f"{function}({text}, {bound})"
        return text


def _term_code(term: Term, names: dict[str, str], in_python: bool) -> str:
    whole = " * ".join([*(names[x] for x in term.axes), *[str(term.factor)] * (term.factor != 1)])
    if term.rounding == "divides":
        return f"{whole} % {term.divisor} == 0"
    if term.rounding == "exponent":
        return f"({1 if in_python else '1LL'} << {whole})"
    if term.rounding == "down":
        return f"({whole} {'//' if in_python else '/'} {term.divisor})"
    up = whole if term.divisor == 1 else f"cdiv({whole}, {term.divisor})"
    return up if term.rounding == "up" else f"next_power_of_2({up})"
