"""Finds the kernel that a program launched in another compile of its file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from workbench.devices.compiling.symbols import readable_names

LAMBDA = re.compile(r"\{lambda|\$_\d")
# nvcc puts what is static in a namespace whose name differs between compiles.
_STATIC = re.compile(r"_INTERNAL_\w+::")


class BuiltKernel(NamedTuple):
    """A kernel's linker name. If it takes a lambda, `lambdas` has all of its file's that do.

    Lambdas are told apart by their number in a function. An #if that adds or removes one gives
    that number to another, so a compile whose kernels differ in their lambdas is not trusted.
    """

    symbol: str
    lambdas: tuple[str, ...] = ()

    @classmethod
    def of(cls, symbol: str, in_file: Iterable[str]) -> BuiltKernel:
        return cls(symbol, _with_lambdas(in_file) if _with_lambdas([symbol]) else ())

    def among(self, kernels: Collection[str]) -> str | None:
        """Return its linker name in a compile that has these kernels, if it is surely there."""
        if self.lambdas and self.lambdas != _with_lambdas(kernels):
            return None
        if self.symbol in kernels:
            return self.symbol
        alike = [each for each in kernels if _declaration(each) == _declaration(self.symbol)]
        return alike[0] if len(alike) == 1 else None


def _declaration(symbol: str) -> str:
    return _STATIC.sub("", readable_names(symbol)[1])


def _with_lambdas(symbols: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(LAMBDA.search, set(map(_declaration, symbols)))))
