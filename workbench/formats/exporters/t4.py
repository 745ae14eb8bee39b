"""A sweep as T4 results, with our own fields added."""

from __future__ import annotations

import json
import math
from typing import Any, BinaryIO

from workbench.formats import registry
from workbench.formats.exporters.trial_values import milliseconds, resources_and_metrics
from workbench.formats.importers.t4 import INVALIDITIES
from workbench.model.results.sweep import RIGHT, Sweep, Trial
from workbench.support.text import setting

_INVALIDITY = dict.fromkeys(RIGHT, "correct") | {
    status: word for word, (status, _) in INVALIDITIES.items()
}


def _json(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_json, value))
    plain = value is None or isinstance(value, int | str)
    return value if plain or (isinstance(value, float) and math.isfinite(value)) else setting(value)


def _t4_result(trial: Trial) -> dict[str, Any]:
    right = trial.status in RIGHT
    time = milliseconds(trial.time) if right else trial.status
    extras = (
        {"name": n, "value": _json(v), "unit": ""} for n, v in resources_and_metrics(trial).items()
    )
    times: dict[str, Any] = {"runtimes": list(map(milliseconds, trial.samples))}
    if trial.compile_time is not None:
        times["compilation"] = times["compilation_time"] = milliseconds(trial.compile_time)
    return {
        "configuration": {name: _json(value) for name, value in trial.config.settings().items()},
        "times": times,
        "invalidity": _INVALIDITY[trial.status],
        "correctness": int(right),
        "measurements": [{"name": "time", "value": time, "unit": "ms"}, *extras],
        "objectives": ["time"],
        "status": trial.status,
        "reason": trial.reason,
        **({"spread": list(map(milliseconds, trial.spread))} if trial.spread else {}),
    }


def _write(sweep: Sweep, file: BinaryIO) -> None:
    names = "kernel_name", "device_name", "emulated", "ended_early"
    about = {name: getattr(sweep, name) for name in names}
    document = {
        "schema_version": "1.0.0",
        # The format spells the unit so.
        "metadata": {"timeunit": "miliseconds", **about},
        "results": list(map(_t4_result, sweep.trials)),
    }
    file.write(json.dumps(document, allow_nan=False).encode())


registry.register_writer(
    registry.Writer("t4", "T4", Sweep, _write, (".t4.json", ".t4"), (".json", ".txt"))
)
