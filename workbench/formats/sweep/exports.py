"""A sweep in other tools' terms: CSV, T4, and a list of Triton configs."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.formats.importers import cells
from workbench.formats.importers.own_table import CSV_OUTCOME
from workbench.formats.importers.t4 import INVALIDITIES
from workbench.formats.importers.table import FLAGS
from workbench.model.results.sweep import RIGHT, Sweep, Trial
from workbench.support.text import apart, duration, literal, setting, shortened

# Spreadsheets take 32,767 characters.
_LONGEST_CELL = 32_000
_FACTS = ("registers", "spills", "shared_mem", "occupancy")
_INVALIDITY = dict.fromkeys(RIGHT, "correct") | {
    status: word for word, (status, _) in INVALIDITIES.items()
}
_TRITON_DTYPE = re.compile(r"triton\.language\.[a-z][a-z0-9]*")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\s]")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
# A spreadsheet makes a number, a date, a time or an error of these.
_CONVERTED = re.compile(
    rf"(?=.*\d)([\d\s.,:/+\-−%$€£¥'’]|(?<=[\d.])[et](?=[-+\d])|[ap]m|{_MONTH})+"
    r"|\([\d.]+(,\d+)*\)|#[a-z/0]+[!?]",
    re.I,
)


def _milliseconds(seconds: float) -> float:
    return float(f"{seconds * 1e3:.12g}")


def _extras(trial: Trial) -> dict[str, Any]:
    facts = {name: value for name in _FACTS if (value := getattr(trial, name)) is not None}
    return {**facts, **trial.metrics}


def _guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet, or we, would read as something else."""
    typed = not isinstance(cells.value(text), str) or cells.is_blank(text)
    converted = len(text) <= 200 and _CONVERTED.fullmatch(text)
    return f"'{text}" if typed or converted or _FORMULA.match(text) else text


def _cell(value: Any) -> Any:
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if value is None or isinstance(value, int | float | np.floating):
        return "" if value != value else value
    return _guarded(shortened(setting(value), _LONGEST_CELL))


def as_csv(sweep: Sweep) -> bytes:
    """The byte-order mark tells a spreadsheet that it is UTF-8."""
    settings = [trial.config.settings() for trial in sweep.trials]
    extras = list(map(_extras, sweep.trials))
    names, metrics = (
        [*dict.fromkeys(n for row in rows for n in row)] for rows in (settings, extras)
    )
    flags = [name for name in FLAGS if getattr(sweep, name)]
    results, taken = [*CSV_OUTCOME, *flags], [*CSV_OUTCOME, *FLAGS, "time"]
    columns = apart(names, taken, "param_")
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, [*columns, *results, *apart(metrics, taken + columns, "metric_")]))
    for trial, own, others in zip(sweep.trials, settings, extras, strict=True):
        time, reason = _milliseconds(trial.time), trial.reason or None
        outcome = trial.status, time, reason, *(True for _ in flags)
        writer.writerow(map(_cell, [*map(own.get, names), *outcome, *map(others.get, metrics)]))
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _json(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_json, value))
    plain = value is None or isinstance(value, int | str)
    return value if plain or (isinstance(value, float) and math.isfinite(value)) else setting(value)


def _t4_result(trial: Trial) -> dict[str, Any]:
    right = trial.status in RIGHT
    time = _milliseconds(trial.time) if right else trial.status
    extras = ({"name": n, "value": _json(v), "unit": ""} for n, v in _extras(trial).items())
    times: dict[str, Any] = {"runtimes": list(map(_milliseconds, trial.samples))}
    if trial.compile_time is not None:
        times["compilation"] = times["compilation_time"] = _milliseconds(trial.compile_time)
    return {
        "configuration": {name: _json(value) for name, value in trial.config.settings().items()},
        "times": times,
        "invalidity": _INVALIDITY[trial.status],
        "correctness": int(right),
        "measurements": [{"name": "time", "value": time, "unit": "ms"}, *extras],
        "objectives": ["time"],
        "status": trial.status,
        "reason": trial.reason,
        **({"spread": list(map(_milliseconds, trial.spread))} if trial.spread else {}),
    }


def as_t4(sweep: Sweep) -> bytes:
    """The unit is spelt as the format spells it."""
    names = "kernel_name", "device_name", "emulated", "ended_early"
    about = {name: getattr(sweep, name) for name in names}
    document = {
        "schema_version": "1.0.0",
        "metadata": {"timeunit": "miliseconds", **about},
        "results": list(map(_t4_result, sweep.trials)),
    }
    return json.dumps(document, allow_nan=False).encode()


def _argument(value: Any) -> str:
    """A file has a dtype as its name. No other text from a file may become code."""
    return value if isinstance(value, str) and _TRITON_DTYPE.fullmatch(value) else literal(value)


def _comment(text: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())


def triton_list(sweep: Sweep, trials: Iterable[Trial]) -> str:
    lines = []
    for trial in trials:
        kwargs, fields = trial.config.kwargs.items(), dict(trial.config.given_fields)
        hook = fields.pop("pre_hook", None)
        given = [f"{{{', '.join(f'{name!r}: {_argument(value)}' for name, value in kwargs)}}}"]
        given += [f"{name}={literal(value)}" for name, value in fields.items()]
        said = duration(trial.time) + f", with the pre_hook {setting(hook)}" * bool(hook)
        lines.append(f"    triton.Config({', '.join(given)}),  {_comment(said)}")
    if not lines:
        raise ArgumentValueError("No config of this sweep ran well, so there is none to list.")
    about = (
        f"The best of {sweep.kernel_name} on {sweep.device_name}"
        + f", by {sweep.objective}" * (sweep.objective != "time")
        + ", in emulation" * sweep.emulated
    )
    return "\n".join([f"[  {_comment(about)}", *lines, "]"])
