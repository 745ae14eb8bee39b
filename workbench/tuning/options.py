"""`wb.tune`'s keywords, checked."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.devices.selection import full_name
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.results.sweep import ENERGY
from workbench.support.text import brief
from workbench.timing.sampling import check_cache, metric_list
from workbench.tuning.search.prior import sweeps_of

MAX_TIMEOUT = 1e6


def names(what: str, given: Any) -> tuple[str, ...]:
    """Check the keyword `what`, which takes one argument name, several, or None."""
    found = (given,) if isinstance(given, str) else tuple(given) if np.iterable(given) else given
    if given is not None and not (type(found) is tuple and all(type(n) is str for n in found)):
        raise ArgumentTypeError(f"{what} must be a list of argument names, but got {brief(given)}.")
    return found or ()


@dataclass(frozen=True)
class TuneOptions:
    """`scratch` and `metrics` become tuples of names, as does `devices` unless "all" or None.

    The trials' copies of the `zeroed` arrays start as zeros.
    """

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
    devices: Any = None
    scratch: Any = ()
    metrics: Any = ()
    objective: str = "time"
    prior: Any = ()

    def __post_init__(self) -> None:
        self._check_placement()
        object.__setattr__(self, "scratch", names("scratch", self.scratch))
        object.__setattr__(self, "prior", sweeps_of(self.prior))
        if self.prior and self.budget is None:
            raise ArgumentValueError("prior= guides a search, so it needs budget=.")
        if self.objective not in ("time", ENERGY):
            raise ArgumentValueError(
                f"objective must be 'time' or 'energy', but got {brief(self.objective)}. To rank "
                "by a counter, pass it in metrics=, and call sweep.ranked_by."
            )
        needed = (ENERGY,) if self.objective == ENERGY else ()
        object.__setattr__(self, "metrics", metric_list([*metric_list(self.metrics), *needed]))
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

    def _check_placement(self) -> None:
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
            object.__setattr__(self, "devices", _device_names(self.devices))
        if self.executor is not None:
            _check_executor(self.executor)


def _device_names(given: Any) -> tuple[str, ...] | str:
    """Check `devices=`, and return "all" or each device's full name."""
    if isinstance(given, str) and given == "all":
        return given
    wanted = "devices must be 'all' or a list such as ['cuda:0', 'cuda:1']"
    if not isinstance(given, list | tuple):
        raise ArgumentTypeError(f"{wanted}, but got {brief(given)}.")
    if not given:
        raise ArgumentValueError(f"{wanted}, but the list is empty.")
    names: list[str] = []
    for each in given:
        if (name := full_name(each.name if isinstance(each, Device) else str(each))) is None:
            raise ArgumentValueError(f"{wanted}, but it holds {brief(each)}.")
        if name != "cpu" and name in names:
            raise ArgumentValueError(
                f"devices names {name} twice, but a GPU times one trial at a time. Name it once."
            )
        names.append(name)
    return tuple(names)


def _check_executor(executor: Any) -> None:
    """Whoever has a client or a cluster has imported Dask."""
    dask = sys.modules.get("distributed")
    if not (dask and isinstance(executor, dask.Client | dask.deploy.Cluster)):
        raise ArgumentTypeError(
            "executor must be a distributed.Client or a Dask cluster, such as a LocalCluster, but "
            f"got {brief(executor)}. Dask comes with the extra 'dask'. For this machine's GPUs, "
            "pass devices='all'."
        )
    if executor.asynchronous:
        raise ArgumentValueError(
            "executor is asynchronous, but wb.tune blocks until the sweep ends. "
            "Make one without asynchronous=True."
        )
