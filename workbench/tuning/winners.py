"""Keeps an autotuned kernel's sweeps on disk, in the cache that compiled code is in."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from workbench.devices import cache
from workbench.devices.base import Device
from workbench.formats import sweep_file
from workbench.formats.sweep_records import config_key, config_record
from workbench.kernels.kernel import Kernel
from workbench.model import functions
from workbench.model.config import Config
from workbench.model.sweep import Sweep


def remembered(
    kernel: Kernel, device: Device, configs: list[Config], facts: Any, make: Callable[[], Sweep]
) -> Sweep:
    """Return the sweep from disk or from `make`. `facts` is all else that could change it."""
    everything = (
        kernel.cluster_dim,
        kernel.reference,
        device.description,
        device._stopwatch.method,
        tuple(device._versions().items()),
        tuple((config_key(config_record(config)), config.pre_hook) for config in configs),
        facts,
    )
    digest = functions.digest(everything, variables=True)
    fingerprint = kernel._fingerprint() if kernel._fully_known else None

    def entry() -> cache.Entry:
        sweep, places = make(), {config: n for n, config in enumerate(configs)}
        assert sweep.start
        order = [places[trial.config] for trial in (sweep.start, *sweep.trials)]
        return {"sweep": sweep_file.dumps(sweep), "configs": json.dumps(order).encode()}

    found = cache.cached(("autotune", str(sweep_file.VERSION), fingerprint, digest), entry)
    sweep = sweep_file.parse(found["sweep"], "the autotune cache")
    assert sweep.start
    stored = zip((sweep.start, *sweep.trials), json.loads(found["configs"]), strict=True)
    start, *trials = (replace(trial, config=configs[place]) for trial, place in stored)
    warnings = tuple(each for each in sweep.warnings if each != sweep_file.HOOK_NOTE)
    return replace(sweep, start=start, trials=tuple(trials), warnings=warnings)
