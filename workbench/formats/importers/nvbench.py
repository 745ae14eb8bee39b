"""NVBench's JSON: several benchmarks, each run on several devices. Its numbers are strings."""

from __future__ import annotations

from collections import Counter
from typing import Any

from workbench.errors import ArgumentValueError, FormatError
from workbench.formats import registry
from workbench.formats.importers.common.durations import run_time, seconds, spread_of, with_unit
from workbench.formats.importers.common.json_values import expect, frozen, member, reading
from workbench.formats.importers.common.sweeps import Row, configs_of, imported_sweep
from workbench.formats.options import LoadOptions
from workbench.formats.sweep_set import Candidate, SweepSet, select
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep, Trial
from workbench.support.json_fields import Record
from workbench.support.text import rounded

# The start of a summary's tag, and what it times. A sweep uses the first that it has.
_CLOCKS = {
    "nv/cold/time/gpu": "the mean GPU time of isolated runs",
    "nv/cpu_only/time/cpu": "the mean CPU time",
    "nv/batch/time/gpu": "the mean GPU time in a batch",
}
_UNITS = {"duration": "s", "bytes": "B", "byte_rate": "B/s", "frequency": "Hz", "percentage": "%"}
_TYPES = {"int64": int, "float64": float}


@registry.json_readers.register("NVBench's results")
def read(document: Record, name: str, options: LoadOptions) -> SweepSet | None:
    if not {"benchmarks", "devices"} <= document.keys():
        return None
    options.allow(name, "an NVBench file", "benchmark", "device")
    with reading(name, "NVBench file"):
        runs = _runs(document)
        if not runs:
            raise FormatError(f"'{name}' is an NVBench file with no results.")
        benchmarks = list(dict.fromkeys(benchmark for benchmark, _ in runs))
        devices = list(dict.fromkeys(device for _, device in runs))
        labels = {_label(*run): run for run in runs}
        if isinstance(options.benchmark, str) and options.benchmark in labels:
            wanted = {labels[options.benchmark]}
        else:
            named = set(select("benchmark", options.benchmark, benchmarks, name))
            wanted = {run for run in runs if run[0] in named}
        places = set(select("device", options.device, devices, name))
        sweeps = {
            label: _sweep(runs[run], *run)
            for label, run in labels.items()
            if run in wanted and run[1] in places
        }
    if not sweeps:
        raise ArgumentValueError(
            f"In '{name}', benchmark {options.benchmark!r} was not run on device "
            f"{options.device!r}."
        )
    selectors = "benchmark= (a name or a number) and device= (a number or part of a name)"
    return SweepSet(sweeps, selectors, {label: labels[label][0].name for label in sweeps})


def _records(parent: Record, key: str) -> list[Record]:
    return [expect(each, dict, f"one of '{key}'") for each in member(parent, key, list)]


def _runs(document: Record) -> dict[tuple[Candidate, Candidate], list[Record]]:
    """Return the states of each benchmark on each device."""
    names = {frozen(d.get("id")): member(d, "name", str) for d in _records(document, "devices")}
    benchmarks = _records(document, "benchmarks")
    uses = Counter(member(each, "name", str) for each in benchmarks)
    runs: dict[tuple[Candidate, Candidate], list[Record]] = {}
    for number, record in enumerate(benchmarks):
        name = member(record, "name", str)
        benchmark = Candidate(number, name, name if uses[name] == 1 else f"{name} #{number}")
        for state in _records(record, "states"):
            # A benchmark that needs no GPU has no device.
            place = state.get("device")
            if place is not None and type(place) is not int:
                raise ValueError("a state's 'device' is not a whole number")
            place = None if place is None or place < 0 else place
            where = "CPU" if place is None else names.get(place, "")
            runs.setdefault((benchmark, Candidate(place, where, where)), []).append(state)
    return runs


def _label(benchmark: Candidate, device: Candidate) -> str:
    return benchmark.label + ("" if device.number is None else f", device {device.number}")


def _sweep(states: list[Record], benchmark: Candidate, device: Candidate) -> Sweep:
    axes = (_records(state, "axis_values") for state in states)
    # NVBench makes a range of floats by adding up its step, and prints it without the error.
    rows: list[Row] = [{member(a, "name", str): rounded(_value(a)) for a in row} for row in axes]
    configs, warnings = configs_of(rows)
    summaries = [
        {expect(each.get("tag"), str, "a 'tag'"): each for each in _records(state, "summaries")}
        for state in states
    ]
    used = (clock for clock in _CLOCKS if any(f"{clock}/mean" in each for each in summaries))
    clock = next(used, next(iter(_CLOCKS)))
    trials = [_trial(*parts, clock) for parts in zip(configs, states, summaries, strict=True)]
    method = f"reported by NVBench: {_CLOCKS[clock]}"
    return imported_sweep(trials, method, warnings, benchmark.name, device.name)


def _value(record: Record) -> Any:
    value, convert = frozen(record.get("value")), _TYPES.get(member(record, "type", str))
    return convert(value) if convert and isinstance(value, str) else value


def _trial(config: Config, state: Record, summaries: dict[str, Record], clock: str) -> Trial:
    values = {
        tag: _value(datum)
        for tag, summary in summaries.items()
        for datum in _records(summary, "data")
        if datum.get("name") == "value"
    }
    time = run_time(values.pop(f"{clock}/mean", None), 1.0)
    metrics: dict[str, Any] = {}
    for tag, value in values.items():
        unit = _UNITS.get(member(summaries[tag], "hint", str), "")
        name = with_unit(_metric_name(tag, member(summaries[tag], "name", str)), unit)
        # NVBench's percentages are fractions.
        scaled = value * 100 if unit == "%" and isinstance(value, float) else value
        metrics[with_unit(tag, unit) if name in metrics else name] = scaled
    if state.get("is_skipped"):
        cause = member(state, "skip_reason", str) or "It gave no reason."
        return Trial(config, "invalid", f"NVBench skipped it: {cause}", metrics=metrics)
    if time is None:
        return Trial(config, "invalid", "NVBench reported no time.", metrics=metrics)
    deviation = seconds(values.get(f"{clock}/stdev/relative"), time)
    if deviation is None:
        deviation = seconds(values.get(f"{clock}/stdev/absolute"), 1.0)
    ends = () if deviation is None else (max(time - deviation, 0.0), time + deviation)
    return Trial(config, "ok", reported_time=time, metrics=metrics, spread=spread_of(ends, 1.0))


def _metric_name(tag: str, name: str) -> str:
    """Return a name that stands alone. NVBench's own repeat, and rely on the previous column."""
    if name == "Noise":
        name = "CPU Noise" if "/cpu/" in tag else "GPU Noise"
    if name and tag.startswith("nv/batch/") and not name.startswith("Batch"):
        name = f"Batch {name}"
    return name or tag
