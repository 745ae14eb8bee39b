"""What a sweep checks, as plain data that can be sent to a worker."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import NamedTuple

from workbench.devices.array_comparison import Array
from workbench.runtime.memory.relocation import ArrayLocation
from workbench.tuning.verify.tolerance_rules import Tolerances

# Raise it when a check gets stricter, so that no saved verdict of a weaker one is reused.
CHECKS_VERSION = 2


class Operand(NamedTuple):
    """An array or a variable that a launch may use."""

    place: ArrayLocation
    writable: bool
    # For a variable, its name in the source.
    variable: str | None = None
    # The launch's own config does not touch it.
    unused: bool = False
    holds_addresses: bool = False
    # It is no argument, but the memory between two views of one allocation.
    gap: bool = False

    @property
    def nbytes(self) -> int:
        return prod(self.place.shape) * self.place.dtype.itemsize

    def within(self, regions: Sequence[Array] | Mapping[int, Array]) -> Array:
        """View its bytes among those of the regions, on the host."""
        return regions[self.place.region][self.place.offset :][: self.nbytes]

    def elements(self, data: Array) -> Array:
        """View bytes of its type with a row for each element."""
        return data.reshape(-1, self.place.dtype.itemsize)


class Plan(NamedTuple):
    """Outputs are compared with what is `given`, and the rest with the baseline config's."""

    operands: dict[str, Operand]
    # The bytes of the right outputs from `expected` or a reference, if there is either.
    given: dict[str, Array] | None
    tolerances: Tolerances
    # The arrays that kernels may rely on to hold zeros.
    zeroed: Collection[str]
    # The operands in which configs may leave different values.
    scratch: Collection[str]
    # Whether a config that differs from the baseline is wrong. If not, either may be right.
    trusted: bool
    has_reference: bool
    # The arrays that the source names in the kernel's parameters, but nowhere else.
    unnamed: Collection[str]
    # Whether trials run in a worker process, so that an endless one can be stopped.
    isolated: bool

    @property
    def outputs(self) -> list[str]:
        """The names of the operands that are compared."""
        gaps_too = self.given is None
        writable = (n for n, e in self.operands.items() if e.writable or (e.gap and gaps_too))
        named = (name for name in self.given or () if name in self.operands)
        return [name for name in dict.fromkeys([*named, *writable]) if name not in self.scratch]

    @property
    def state(self) -> frozenset[str]:
        """The operands that carry over between launches: the user does not reset them."""
        given = self.given
        return frozenset(
            name
            for name, each in self.operands.items()
            if each.writable
            and name not in (*self.zeroed, *(given or ()))
            and (each.variable or given is not None or name in self.scratch)
        )

    @property
    def read_only(self) -> frozenset[str]:
        """The names of gaps, and of const arrays that share no region with what is written."""
        operands, given = self.operands.items(), self.given or ()
        written = {each.place.region for name, each in operands if each.writable or name in given}
        return frozenset(
            name for name, each in operands if each.gap or each.place.region not in written
        )
