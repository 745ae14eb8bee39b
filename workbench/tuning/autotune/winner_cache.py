"""Keeps an autotuned kernel's sweeps on disk, in the cache that compiled code is in."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from workbench.devices.arrays import describe
from workbench.devices.compiling import disk_cache
from workbench.devices.interfaces.device import Device
from workbench.formats.sweep import sweep_file
from workbench.formats.sweep.records import config_key, config_record
from workbench.languages.definition import Definition
from workbench.model.launch.config import Config
from workbench.model.results.diagnostics import DiagnosticKind, without
from workbench.runtime.memory.transfers import to_numpy
from workbench.support import user_functions
from workbench.tuning.sweep.driver import Result
from workbench.tuning.verify.plan import CHECKS_VERSION


class _UnstorableError(Exception):
    """Carries a sweep out past the cache, if its verdicts might be different next time."""

    def __init__(self, result: Result) -> None:
        self.result = result


def cached_sweep(
    kernel: Definition,
    device: Device,
    configs: list[Config],
    context: Any,
    sweep_now: Callable[[], Result],
) -> Result:
    """Return the sweep from disk or from `sweep_now`. `context` is the rest of the cache key."""
    setup = (
        kernel.cluster_dim,
        CHECKS_VERSION,
        device.description,
        device.timer.method,
        tuple(device.executor.versions().items()),
        tuple(config_key(config_record(config)) for config in configs),
        context,
    )
    # These decide what is right, so the arrays and objects that they read count too.
    checks = (kernel.reference, *dict.fromkeys(config.pre_hook for config in configs))
    digests = (
        user_functions.digest(setup, variables=True),
        user_functions.digest_with_data(checks, _array_digest),
    )
    fingerprint = kernel.fingerprint() if kernel.fully_known else None

    def entry() -> disk_cache.Entry:
        if (result := sweep_now()).blind_spot or not result.final:
            raise _UnstorableError(result)
        # A hook cannot be stored, so each trial's config is stored as its index in `configs`.
        sweep, indices = result.sweep, {config: n for n, config in enumerate(configs)}
        assert sweep.start
        order = [indices[trial.config] for trial in (sweep.start, *sweep.trials)]
        return {"sweep": sweep_file.dumps(sweep), "configs": json.dumps(order).encode()}

    try:
        found = disk_cache.cached(
            ("autotune", str(sweep_file.VERSION), fingerprint, *digests), entry
        )
    except _UnstorableError as error:
        return error.result
    sweep = sweep_file.parse(found["sweep"], "the autotune cache")
    assert sweep.start
    stored = zip((sweep.start, *sweep.trials), json.loads(found["configs"]), strict=True)
    start, *trials = (replace(trial, config=configs[n]) for trial, n in stored)
    warnings = without(DiagnosticKind.HOOK_NOT_STORED, sweep.warnings)
    return Result(replace(sweep, start=start, trials=tuple(trials), warnings=warnings), None, True)


def _array_digest(value: Any) -> str | None:
    """Return a hash of an array's contents, or None for any other value."""
    if describe(value, "An array that a reference or a hook uses") is None:
        return None
    if (array := to_numpy(value)).dtype.hasobject:
        raise TypeError("An array of objects holds only their addresses.")
    return f"{array.dtype} {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()}"
