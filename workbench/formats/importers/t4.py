"""T4, the open format for autotuning results, which Kernel Tuner and others export."""

from __future__ import annotations

import sys
from typing import Any

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.importers import headings, kernel_tuner
from workbench.formats.importers.options import UNITS, Found, LoadOptions, alone, listed
from workbench.formats.importers.settings import Row, configs_of
from workbench.formats.importers.values import (
    expect,
    frozen,
    optional,
    reading,
    reported,
    run_time,
    samples_of,
    seconds,
    spread_of,
    unit_named,
    with_unit,
)
from workbench.model.launch.config import Config
from workbench.model.results.sweep import RIGHT, STATUSES, Trial
from workbench.support.text import brief

INVALIDITIES = {
    "timeout": ("timeout", "it ran for too long"),
    "compile": ("compile_error", "it did not compile"),
    "runtime": ("crashed", "it failed when it was run"),
    "correctness": ("wrong", "its answer was wrong"),
    "constraints": ("invalid", "it breaks a constraint"),
}


def recognises(document: dict[str, Any]) -> bool:
    results = document.get("results")
    return isinstance(results, list) and (
        "schema_version" in document
        or any(isinstance(each, dict) and "invalidity" in each for each in results[:1])
    )


def read(document: dict[str, Any], name: str, options: LoadOptions) -> Found:
    options.allow(name, "a T4 file", "unit", "time")
    with reading(name, "T4 file"):
        metadata = optional(document, "metadata", dict)
        results = [expect(each, dict, "a result") for each in document["results"]]
        measured = list(map(_measurements, results))
        clock = _clock(results, measured, name, options)
        in_name = headings.unit_word(clock) or ""
        for each in measured:
            if clock in each:
                value, own_unit = each.pop(clock)
                each["time"] = value, own_unit or in_name
        unit = _unit(metadata, measured, name, options)
        configs, warnings = configs_of(list(map(_settings, results)))
        # A tuner that checks no answers may write a correctness of 0 for them all.
        checked = any(each.get("correctness") for each in results)
        trials = []
        for number, parts in enumerate(zip(configs, results, measured, strict=True)):
            try:
                trials.append(_trial(*parts, unit, checked))
            except ValueError as error:
                raise ValueError(f"in result {number}, {error}") from None
        kernel, device = (optional(metadata, key, str) for key in ("kernel_name", "device_name"))
        warnings += _doubts(results, trials, clock)
    emulated = metadata.get("emulated") is True
    early = metadata.get("ended_early") is True or None
    return alone(
        reported(trials, "reported in a T4 file", warnings, kernel, device, emulated, early)
    )


def _settings(result: dict[str, Any]) -> Row:
    settings = expect(result.get("configuration"), dict, "a result's 'configuration'")
    return {key: frozen(value) for key, value in settings.items()}


def _measurements(result: dict[str, Any]) -> dict[str, tuple[Any, str]]:
    """Return each value and its unit, by name. The time is under "time", whatever its case."""
    found: dict[str, tuple[Any, str]] = {}
    for each in optional(result, "measurements", list):
        name = optional(expect(each, dict, "a measurement"), "name", str)
        found[name] = frozen(each.get("value")), optional(each, "unit", str)
    if "time" not in found and (
        name := next((n for n in found if n.strip().lower() == "time"), "")
    ):
        found["time"] = found.pop(name)
    return found


def _objectives(results: list[dict[str, Any]]) -> tuple[Any, ...]:
    return tuple(frozen(optional(results[0], "objectives", list))) if results else ()


def _clock(
    results: list[dict[str, Any]],
    measured: list[dict[str, tuple[Any, str]]],
    name: str,
    options: LoadOptions,
) -> str:
    """Return the name of the measurement that is the time, which the format leaves open."""
    if any("time" in each for each in measured):
        options.allow(name, "a T4 file with the measurement 'time'", "unit")
        return "time"
    units = {key: unit for each in measured for key, (_, unit) in each.items()}
    if options.time is not None:
        if options.time in units and not (
            _suits(units[options.time]) and not headings.is_rate(options.time)
        ):
            raise FormatError(f"In '{name}', {options.time!r} is not a time, by its name or unit.")
        if options.time in units:
            return options.time
        raise ArgumentValueError(
            f"time= names {options.time!r}, but the measurements of '{name}' are "
            f"{listed(map(repr, units)) or 'none'}."
        )
    timely = [k for k, u in units.items() if headings.is_time(with_unit(k, u)) and _suits(u)]
    likely = [key for key in timely if key in _objectives(results)]
    # Samples stand in for a time, more surely than a measurement that was not tuned for.
    if not likely and not any(optional(each, "times", dict).get("runtimes") for each in results):
        likely = timely
    if len(likely) > 1:
        raise FormatError(
            f"'{name}' has several measurements that could be the time. "
            f"Pass time= with one of {listed(map(repr, likely))}."
        )
    return likely[0] if likely else "time"


def _suits(unit: str) -> bool:
    return not unit or unit_named(unit) is not None


def _unit(
    metadata: dict[str, Any],
    measured: list[dict[str, tuple[Any, str]]],
    name: str,
    options: LoadOptions,
) -> float:
    """Return the unit of every time that has none of its own."""
    words = [metadata.get("timeunit"), *(each["time"][1] for each in measured if "time" in each)]
    if stated := next(filter(None, map(unit_named, words)), None):
        options.allow(name, "a T4 file that gives its unit", "time")
        return stated
    if unit := unit_named(options.unit) or (not measured and 1.0):
        return unit
    raise FormatError(f"'{name}' gives no unit that we know for its times. Pass unit={UNITS}.")


def _trial(
    config: Config,
    result: dict[str, Any],
    measured: dict[str, tuple[Any, str]],
    unit: float,
    checked: bool,
) -> Trial:
    times = dict(optional(result, "times", dict))
    samples = samples_of(times.pop("runtimes", None), unit, "runtimes")
    # The schema has one name, and the files have the other.
    compiling = times.pop("compilation", times.pop("compilation_time", None))
    value, own_unit = measured.pop("time", (None, ""))
    if run_time(value, 1.0) and not _suits(own_unit):
        raise ValueError(f"the time has the unit {own_unit!r}")
    time = run_time(value, unit_named(own_unit) or unit)
    timed = bool(time or (value is None and samples and min(samples) > 0))
    status, reason = _outcome(result, value, timed)
    if status in RIGHT and checked and result.get("correctness") == 0:
        status, reason = "wrong", "The file gives a correctness of 0."
    metrics = {with_unit(key, its_unit): each for key, (each, its_unit) in measured.items()}
    for key, each in times.items():
        metrics[sys.intern(f"{key.removesuffix('_time')}_time (s)")] = seconds(each, unit)
    if "timestamp" in result:
        metrics.setdefault("timestamp", frozen(result["timestamp"]))
    return Trial(
        config,
        status,
        optional(result, "reason", str) or reason,
        samples,
        compile_time=seconds(compiling, unit),
        reported_time=time if status in RIGHT else None,
        metrics=metrics,
        spread=spread_of(optional(result, "spread", list), unit),
    )


def _outcome(result: dict[str, Any], value: Any, timed: bool) -> tuple[str, str]:
    """`status` is our own addition to the format. It cannot make a failure a success."""
    invalidity = expect(result.get("invalidity"), str, "'invalidity'")
    if value in kernel_tuner.FAILURES:
        status, reason = kernel_tuner.failure(value)
    elif invalidity.lower() != "correct":
        status, meaning = INVALIDITIES.get(invalidity.lower(), ("invalid", "it failed"))
        reason = f"The file gives the invalidity {invalidity!r}: {meaning}."
    elif timed:
        status, reason = "ok", ""
    else:
        given = "no time" if value is None else f"{brief(value)} in place of a time"
        status, reason = "invalid", f"The file gives {given}."
    ours = result.get("status")
    if ours in STATUSES and (status == "ok" or ours not in RIGHT):
        status = ours
    return status, reason or ("" if status == "ok" else f"The file gives the status {status!r}.")


def _doubts(results: list[dict[str, Any]], trials: list[Trial], clock: str) -> list[str]:
    doubts = []
    objectives = (each for each in _objectives(results) if each != clock)
    if others := [repr(each) for each in objectives if str(each).lower() != "time"]:
        doubts.append(f"The file was tuned for {', '.join(others)}, but trials are ranked by time.")
    pairs = zip(results, trials, strict=True)
    if any(trial.status in RIGHT and each.get("correctness") == 0 for each, trial in pairs):
        doubts.append("Every correctness is 0, which is taken to mean that no answer was checked.")
    return doubts
