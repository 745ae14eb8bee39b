"""What a sweep checks, as plain data that can be sent to a worker."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import NamedTuple

from workbench.devices.array_comparison import Array
from workbench.runtime.memory.relocation import ArrayLocation
from workbench.tuning.verify.tolerance import Tolerances

# Raise it when a check gets stricter, so that no saved verdict of a weaker one is reused.
CHECKS_VERSION = 2


class Operand(NamedTuple):
    """Memory that a launch may use. `variable` is the name by which its code knows a variable.

    The launch's own config does not touch an `unused` one. A `gap` lies between two views.
    """

    place: ArrayLocation
    writable: bool
    variable: str | None = None
    unused: bool = False
    holds_addresses: bool = False
    gap: bool = False

    @property
    def nbytes(self) -> int:
        return prod(self.place.shape) * self.place.dtype.itemsize

    def within(self, regions: Sequence[Array] | Mapping[int, Array]) -> Array:
        """View its bytes among those of the regions, on the host."""
        return regions[self.place.region][self.place.offset :][: self.nbytes]


class Plan(NamedTuple):
    """`given` has the bytes of the right outputs from `expected` or a reference, if there is one.

    Kernels may count on the `zeroed` arrays to hold zeros. What they leave in `scratch` may differ.
    Other outputs are compared with a baseline config's. A config that differs from it is wrong if
    that config is `trusted`, and otherwise nobody can say which is right. The `unnamed`
    arrays are in the kernel's parameters, but nowhere else in its source. Only if
    `isolated` can a run that never ends be stopped.
    """

    operands: dict[str, Operand]
    given: dict[str, Array] | None
    tolerances: Tolerances
    zeroed: Collection[str]
    scratch: Collection[str]
    trusted: bool
    has_reference: bool
    unnamed: Collection[str]
    isolated: bool

    @property
    def outputs(self) -> list[str]:
        """The names of all that is compared."""
        gaps_too = self.given is None
        writable = (n for n, e in self.operands.items() if e.writable or (e.gap and gaps_too))
        named = (name for name in self.given or () if name in self.operands)
        return [name for name in dict.fromkeys([*named, *writable]) if name not in self.scratch]

    @property
    def state(self) -> frozenset[str]:
        """The names of what one launch leaves for the next, since the user does not set it anew."""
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
