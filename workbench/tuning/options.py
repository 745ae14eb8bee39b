"""`wb.tune`'s keywords, checked."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.support.text import brief
from workbench.timing.sampling import check_cache
from workbench.tuning.distributed.hosts import device_names

MAX_TIMEOUT = 1e6


def names(what: str, given: Any) -> tuple[str, ...]:
    found = (given,) if isinstance(given, str) else tuple(given) if np.iterable(given) else given
    if given is not None and not (type(found) is tuple and all(type(n) is str for n in found)):
        raise ArgumentTypeError(f"{what} must be a list of argument names, but got {brief(given)}.")
    return found or ()


@dataclass(frozen=True)
class TuneOptions:
    """The trials' copies of the `zeroed` arrays start as zeros."""

    expected: Mapping[str, Any] | None = None
    rtol: float | None = None
    atol: float | None = None
    budget: int | None = None
    timeout: float | None = None
    save: str | os.PathLike[str] | None = None
    seed: int | None = None
    prune: bool = True
    isolate: bool = True
    progress: bool = True
    cache: str | None = None
    zeroed: Collection[str] = ()
    executor: Any = None
    devices: Sequence[str | Device] | str | None = None
    scratch: Collection[str] = ()

    def __post_init__(self) -> None:
        self._check_spread()
        object.__setattr__(self, "scratch", names("scratch", self.scratch))
        if self.cache is not None:
            check_cache(self.cache)
        for name, wanted, low, high in (
            ("rtol", "a number from 0 up", 0, math.inf),
            ("atol", "a number from 0 up", 0, math.inf),
            ("timeout", f"seconds, above 0 and up to {MAX_TIMEOUT:,.0f}", 1e-9, MAX_TIMEOUT),
        ):
            if (value := getattr(self, name)) is not None:
                if not (isinstance(value, Real) and low <= float(value) <= high):
                    raise ArgumentValueError(f"{name} must be {wanted}, but got {brief(value)}.")
                object.__setattr__(self, name, float(value))

    def _check_spread(self) -> None:
        given = [name for name in ("executor", "devices") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ArgumentValueError(
                "Pass executor= for a cluster or devices= for this machine, but not both."
            )
        if given and not self.isolate:
            raise ArgumentValueError(
                f"isolate=False runs trials in this process, and {given[0]}= runs them in others. "
                "Leave out one of the two."
            )
        if self.devices is not None:
            object.__setattr__(self, "devices", device_names(self.devices))
        if self.executor is not None:
            from workbench.tuning.distributed.cluster import check_executor

            check_executor(self.executor)
