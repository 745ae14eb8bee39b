"""Configs and trials as the JSON objects of a sweep file, and back."""

from __future__ import annotations

import hashlib
import json
import math
import os
from contextlib import suppress
from typing import Any

from workbench.model.launch.bounds import axes, dim3
from workbench.model.launch.config import FIELDS, Config
from workbench.model.results.sweep import RIGHT, STATUSES, Trial
from workbench.support import user_functions
from workbench.support.json_fields import Record
from workbench.support.text import brief

_SIZES = ("grid", "block")
_AMOUNTS = ("registers", "shared_mem", "occupancy", "spills", "compile_time")


def config_record(config: Config) -> Record:
    """Return a config as JSON. A hook is stored as its name and a hash, and so is an override."""
    stored: Record = {k: v for k, v in config.settings().items() if k not in config.kwargs}
    stored["kwargs"] = json.loads(json.dumps(dict(config.kwargs), default=_name))
    if config.pre_hook:
        stored["pre_hook"] = getattr(
            config.pre_hook, "__qualname__", type(config.pre_hook).__name__
        )
        # Its variables may change as it runs.
        stored["pre_hook_sha256"] = user_functions.digest(config.pre_hook, variables=False)
    # Where the file is missing or unreadable, the trial's own reason says so.
    if config.ir_override and os.path.isfile(path := os.path.expanduser(config.ir_override)):
        with suppress(OSError), open(path, "rb") as file:
            stored["ir_override_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
    return stored


def _name(value: object) -> str:
    """Spell a value that JSON cannot hold. A function's repr has an address, which would change."""
    return str(getattr(value, "__qualname__", None) or repr(value))


def config_from(stored: Record) -> Config:
    kwargs = {name: _frozen(value) for name, value in dict(stored["kwargs"]).items()}
    return Config(kwargs, **{n: stored[n] for n in FIELDS if n in stored and n != "pre_hook"})


def config_key(stored: Record) -> str:
    return json.dumps(stored, sort_keys=True)


def trial_record(trial: Trial) -> Record:
    names = ("status", "reason", "samples", *_SIZES, *_AMOUNTS)
    record = {"config": config_record(trial.config), **{n: getattr(trial, n) for n in names}}
    return record | {"metrics": dict(trial.metrics)} if trial.metrics else record


def trial_from(record: Record) -> Trial:
    """Raises `KeyError`, `TypeError`, `ValueError` or `OverflowError` for a damaged record."""
    stored, status, reason = dict(record["config"]), record["status"], record["reason"]
    if status not in STATUSES or not isinstance(reason, str):
        raise ValueError(f"the status {brief(status)} or its reason is not valid")
    samples = samples_from(record["samples"])
    if status in RIGHT and not samples:
        raise ValueError(f"its status is {status}, but it has no samples")
    fields: Record = {k: dim3(axes(k, record[k])) for k in _SIZES if record[k] is not None}
    for key in _AMOUNTS:
        if record[key] is not None:
            fields[key] = _amount(key, record[key])
    if "metrics" in record:
        fields["metrics"] = {k: _amount(k, v) for k, v in dict(record["metrics"]).items()}
    return Trial(config_from(stored), status, reason, samples, **fields)


def samples_from(values: Any) -> tuple[float, ...]:
    if not isinstance(values, list):
        raise ValueError(f"'samples' has {brief(values)} in place of a list")
    return tuple(float(_amount("samples", each)) for each in values)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _amount(key: str, value: Any) -> Any:
    if type(value) not in (int, float) or not 0 <= float(value) < math.inf:
        raise ValueError(f"'{key}' has {brief(value)} in place of a number")
    return value
