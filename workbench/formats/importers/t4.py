"""T4, the open format for autotuning results, which Kernel Tuner and others export."""

from __future__ import annotations

import sys
from typing import Any

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats import registry
from workbench.formats.importers import kernel_tuner
from workbench.formats.importers.common.durations import (
    UNITS,
    run_time,
    samples_of,
    seconds,
    spread_of,
    unit_named,
    with_unit,
)
from workbench.formats.importers.common.json_values import expect, frozen, member, reading
from workbench.formats.importers.common.sweeps import Row, configs_of, imported_sweep
from workbench.formats.importers.tables import headings
from workbench.formats.options import LoadOptions
from workbench.model.launch.config import Config
from workbench.model.results.diagnostics import remark
from workbench.model.results.sweep import RIGHT, STATUSES, Sweep, Trial
from workbench.support.json_fields import Record
from workbench.support.text import brief, listed

# The value and the unit of each of a result's measurements, by name.
Measured = dict[str, tuple[Any, str]]

INVALIDITIES = {
    "timeout": ("timeout", "it ran for too long"),
    "compile": ("compile_error", "it did not compile"),
    "runtime": ("crashed", "it failed when it was run"),
    "correctness": ("wrong", "its answer was wrong"),
    "constraints": ("invalid", "it breaks a constraint"),
}


def _is_t4(document: Record) -> bool:
    results = document.get("results")
    return isinstance(results, list) and (
        "schema_version" in document
        or any(isinstance(each, dict) and "invalidity" in each for each in results[:1])
    )


@registry.json_readers.register("T4 results")
def read(document: Record, name: str, options: LoadOptions) -> Sweep | None:
    if not _is_t4(document):
        return None
    options.allow(name, "a T4 file", "unit", "time")
    with reading(name, "T4 file"):
        metadata = member(document, "metadata", dict)
        results = [expect(each, dict, "a result") for each in document["results"]]
        measured = list(map(_measurements, results))
        time_name = _time_measurement(results, measured, name, options)
        in_name = headings.unit_word(time_name) or ""
        for each in measured:
            if time_name in each:
                value, own_unit = each.pop(time_name)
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
        kernel, device = (member(metadata, key, str) for key in ("kernel_name", "device_name"))
        warnings += _warnings(results, trials, time_name)
    emulated = metadata.get("emulated") is True
    early = metadata.get("ended_early") is True or None
    method = "reported in a T4 file"
    return imported_sweep(trials, method, warnings, kernel, device, emulated, early)


def _settings(result: Record) -> Row:
    settings = expect(result.get("configuration"), dict, "a result's 'configuration'")
    return {key: frozen(value) for key, value in settings.items()}


def _measurements(result: Record) -> Measured:
    """Return a result's measurements. The time is under "time", whatever its case in the file."""
    found: Measured = {}
    for each in member(result, "measurements", list):
        name = member(expect(each, dict, "a measurement"), "name", str)
        found[name] = frozen(each.get("value")), member(each, "unit", str)
    spelling = next((name for name in found if name.strip().lower() == "time"), None)
    if spelling and "time" not in found:
        found["time"] = found.pop(spelling)
    return found


def _objectives(results: list[Record]) -> tuple[Any, ...]:
    return tuple(frozen(member(results[0], "objectives", list))) if results else ()


def _time_measurement(
    results: list[Record], measured: list[Measured], name: str, options: LoadOptions
) -> str:
    """Return the name of the measurement that is the time, which the format leaves open."""
    if any("time" in each for each in measured):
        options.allow(name, "a T4 file with the measurement 'time'", "unit")
        return "time"
    units = {key: unit for each in measured for key, (_, unit) in each.items()}
    if options.time is not None:
        if options.time not in units:
            raise ArgumentValueError(
                f"time= names {options.time!r}, but the measurements of '{name}' are "
                f"{listed(map(repr, units)) or 'none'}."
            )
        if headings.is_rate(options.time) or not _suits(units[options.time]):
            raise FormatError(f"In '{name}', {options.time!r} is not a time, by its name or unit.")
        return options.time
    durations = [k for k, u in units.items() if headings.is_time(with_unit(k, u)) and _suits(u)]
    likely = [key for key in durations if key in _objectives(results)]
    # Samples are preferred to a measurement that was not an objective.
    if not likely and not any(member(each, "times", dict).get("runtimes") for each in results):
        likely = durations
    if len(likely) > 1:
        raise FormatError(
            f"'{name}' has several measurements that could be the time. "
            f"Pass time= with one of {listed(map(repr, likely))}."
        )
    return likely[0] if likely else "time"


def _suits(unit: str) -> bool:
    """Tell whether a time could have this unit, which may be blank."""
    return not unit or unit_named(unit) is not None


def _unit(metadata: Record, measured: list[Measured], name: str, options: LoadOptions) -> float:
    """Return the unit of every time that has none of its own."""
    words = [metadata.get("timeunit"), *(each["time"][1] for each in measured if "time" in each)]
    if stated := next(filter(None, map(unit_named, words)), None):
        options.allow(name, "a T4 file that gives its unit", "time")
        return stated
    if measured and options.unit is None:
        raise FormatError(f"'{name}' gives no unit that we know for its times. Pass unit={UNITS}.")
    return unit_named(options.unit) or 1.0


def _trial(config: Config, result: Record, measured: Measured, unit: float, checked: bool) -> Trial:
    times = dict(member(result, "times", dict))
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
        member(result, "reason", str) or reason,
        samples,
        compile_time=seconds(compiling, unit),
        reported_time=time if status in RIGHT else None,
        metrics=metrics,
        spread=spread_of(member(result, "spread", list), unit),
    )


def _outcome(result: Record, value: Any, timed: bool) -> tuple[str, str]:
    """Return the status and the reason. Our own field `status` cannot make a failure a success."""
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


def _warnings(results: list[Record], trials: list[Trial], time_name: str) -> list[str]:
    warnings: list[str] = []
    objectives = (each for each in _objectives(results) if each != time_name)
    if others := [repr(each) for each in objectives if str(each).lower() != "time"]:
        warnings.append(
            remark(f"The file was tuned for {', '.join(others)}, but trials are ranked by time.")
        )
    pairs = zip(results, trials, strict=True)
    if any(trial.status in RIGHT and each.get("correctness") == 0 for each, trial in pairs):
        warnings.append(
            "Every correctness is 0, which is taken to mean that no answer was checked."
        )
    return warnings
