"""Configs and sweeps from a foreign file's values. A name that `Config` cannot take is changed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from workbench.model.launch.config import FIELDS, Config, config_of
from workbench.model.results.diagnostics import remark
from workbench.model.results.sweep import UNKNOWN_DEVICE, UNKNOWN_KERNEL, Sweep, Trial

Row = Mapping[str, Any]


def imported_sweep(
    trials: Iterable[Trial],
    method: str,
    warnings: Iterable[str],
    kernel: object = None,
    device: object = None,
    emulated: bool = False,
    ended_early: bool | None = False,
) -> Sweep:
    """Make the sweep of another tuner's file, which never says how answers were checked."""
    return Sweep(
        trials=tuple(trials),
        kernel_name=str(kernel or UNKNOWN_KERNEL),
        device_name=str(device or UNKNOWN_DEVICE),
        emulated=emulated,
        method=method,
        checked_against="unknown",
        warnings=tuple(warnings),
        ended_early=ended_early,
    )


def configs_of(rows: list[Row]) -> tuple[list[Config], list[str]]:
    """Return a config for each row of hashable values, and the warnings about their names."""
    names = config_names((key for row in rows for key in row), rows)
    configs = [config_of({names[key]: value for key, value in row.items()}) for row in rows]
    return configs, rename_warnings(names)


def config_names(keys: Iterable[str], rows: Collection[Row]) -> dict[str, str]:
    """Map each parameter to a name that a Config takes: its own, where that can be."""
    names = {key: key for key in keys}
    used = set(names)
    for key in names:
        if not key.isidentifier() or (key in FIELDS and not _fits_field(key, rows)):
            name = re.sub(r"\W", "_", key, flags=re.ASCII)
            if not name.isidentifier() or name in FIELDS:
                name = f"param_{name}"
            while name in used:
                name += "_"
            used.add(name)
            names[key] = name
    return names


def rename_warnings(names: dict[str, str]) -> list[str]:
    renamed = [f"{key!r} is {name}" for key, name in names.items() if key != name]
    return [remark(f"Parameters were renamed: {', '.join(renamed)}.")] if renamed else []


def _fits_field(field: str, rows: Collection[Row]) -> bool:
    # A file must not choose code for us to run.
    if field in ("pre_hook", "ir_override"):
        return False
    least = 0 if field == "num_stages" else 1
    return all(type(row[field]) is int and row[field] >= least for row in rows if field in row)
