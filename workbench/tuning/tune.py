"""`wb.tune`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from workbench.devices.interfaces.device import Device
from workbench.errors import ArgumentTypeError, warn
from workbench.lifting.lift import with_own_code
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep
from workbench.runtime.launch.launch import Launch
from workbench.support.text import brief
from workbench.tuning.options import TuneOptions
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.driver import run


def tune(
    cmd: Launch,
    configs: Space | Iterable[Config] | None = None,
    *,
    expected: Mapping[str, Any] | None = None,
    scratch: Iterable[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    budget: int | None = None,
    timeout: float | None = None,
    save: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    prior: Sweep | Iterable[Sweep] | None = None,
    prune: bool = True,
    isolate: bool = True,
    progress: bool = True,
    cache: str | None = None,
    metrics: Iterable[str] | None = None,
    objective: str = "time",
    executor: Any = None,
    devices: Sequence[str | Device] | str | None = None,
) -> Sweep:
    """Check and time each config from the same data. `cmd` and its arrays stay as they are.

    Outputs are checked against `expected` (right outputs by name), else the kernel's `reference`,
    else what `cmd` itself gives. So are the arrays and variables that those leave out, unless they
    are named in `scratch`. Raises `VerificationError` if the data cannot tell right from wrong.

    With `budget`, a search that `seed` starts picks that many configs. `timeout` is the seconds
    that one run may take. `save` appends each trial to a file, from which the same call resumes.
    An interrupt returns the trials so far. `prior` has sweeps of other sizes or GPUs, from which
    the search starts.

    `configs` may be left out for a kernel that came autotuned: its own are pruned and tried.
    `cache` is as for `wb.measure`. It is "hot" unless given, but "dirty" for a Triton kernel.

    `metrics` adds hardware counters, by Nsight Compute's names, or "energy" to each trial that
    passes. With `objective="energy"`, the fewest joules per run win. Both need a GPU.

    Trials run in a worker process, so a fault or an endless loop costs one row; `isolate=False`
    runs them in this one. `prune=False` gives clear losers as many samples as the rest.

    `devices` spreads the trials over this machine's GPUs: "all", or a list of names. `executor`
    spreads them over a Dask cluster, given as itself or as its `distributed.Client`. Only one model
    of GPU takes part, and the finals run on one device.

        sweep = wb.tune(cmd, wb.Space(num_warps=[1, 2, 4, 8]))
        cmd.set_config(sweep.best.config)
    """
    if not isinstance(cmd, Launch):
        raise ArgumentTypeError(
            f"wb.tune needs a Launch, but got {brief(cmd)}. "
            "Record one with wb.launch(..., record_cmd=True)."
        )
    options = TuneOptions(
        *(expected, rtol, atol, budget, timeout, save, seed, prune, isolate, progress, cache),
        executor=executor,
        devices=devices,
        scratch=scratch,
        metrics=metrics,
        objective=objective,
        prior=prior,
    )
    sweep = run(with_own_code(cmd), configs, options).sweep
    if sweep.ended_early:
        warn(sweep.warnings[-1])
    return sweep
