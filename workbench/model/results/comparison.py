"""`wb.compare`."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, overload

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.display import Tabular
from workbench.model.launch.config import Config
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.benchmark_comparison import BenchmarkComparison
from workbench.model.results.diagnostics import DiagnosticKind, casts_doubt, remark, without
from workbench.model.results.portability import Portability, portability
from workbench.model.results.profile import Profile
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.model.results.run import Run
from workbench.model.results.run_comparison import RunComparison
from workbench.model.results.sweep import RIGHT, UNKNOWN_DEVICE, UNKNOWN_KERNEL, Sweep, Trial
from workbench.model.results.timeline import Timeline
from workbench.model.results.timeline_comparison import TimelineComparison
from workbench.model.results.timing import EMULATION_NOTE, Timing
from workbench.model.stats.differences import (
    MARGIN,
    NOISE,
    VERDICTS,
    Difference,
    Estimate,
    Thresholds,
)
from workbench.model.stats.pooling import allowing_for_scatter, typical_interval
from workbench.support.text import brief, count, rounded, setting

Key = tuple[Any, ...]


class DisjointError(ArgumentValueError):
    """Two sweeps have no config in common."""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """B compared with A. `differences` has one for each config of both, the worst first.

    `portability` covers all the sweeps that were given, and is None for timings. `missing` has the
    configs that ran in A and that B lacks. `interval` holds the ratio that the configs have in
    common, and `overall` is the verdict on that. `ended_early` has "A" or "B" if that sweep did.
    """

    names: tuple[str, ...]
    differences: tuple[Difference, ...]
    margin: float
    warnings: tuple[str, ...]
    portability: Portability | None
    subjects: tuple[Any, ...]
    interval: tuple[float, float]
    overall: str
    missing: tuple[Config, ...] = ()
    ended_early: tuple[str, ...] = ()

    @property
    def regressions(self) -> tuple[Difference, ...]:
        """Those that are slower in B, or that ran in A and failed in B.

        If B is slower `overall`, so are all whose ratio is beyond the margin.
        """
        limit = 1 + self.margin if self.overall == "slower" else math.inf
        every = self.differences
        return tuple(x for x in every if x.verdict == "slower" or x.broke or x.ratio > limit)

    @property
    def counts(self) -> dict[str, int]:
        """How many have each verdict."""
        found = Counter(each.verdict for each in self.differences)
        return {verdict: found[verdict] for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        """The first of "slower", "faster", "undecided" and "same" that any config has, or all do.

        A sweep that ended early is not the "same" as any other.
        """
        found = {each.verdict for each in self.differences}
        if self.overall in ("slower", "faster"):
            found.add(self.overall)
        if self.ended_early:
            found.add("undecided")
        return next((name for name in VERDICTS if name in found), "undecided")

    @property
    def ratio(self) -> float:
        """B's time over A's. For sweeps, it is the geometric mean."""
        ratios = [ratio for each in self.differences if 0 < (ratio := each.ratio) < math.inf]
        return statistics.geometric_mean(ratios) if ratios else math.nan

    @property
    def spans_devices(self) -> bool:
        """Whether the sweeps are from several devices. If unnamed, different winners imply it."""
        devices = {getattr(each, "device_name", "") for each in self.subjects}
        if UNKNOWN_DEVICE in devices and self.portability:
            return any(each != 1 for row in self.portability.slowdowns for each in row)
        return len(devices) > 1

    def __repr__(self) -> str:
        return f"<Comparison of {self.names[1]} with {self.names[0]}: {self.verdict}>"


@overload
def compare(
    a: Profile, b: Profile, *, margin: float = ..., names: Sequence[str] | None = ...
) -> ProfileComparison: ...


@overload
def compare(
    a: Timeline,
    b: Timeline,
    *,
    margin: float = ...,
    noise: float = ...,
    names: Sequence[str] | None = ...,
) -> TimelineComparison: ...


@overload
def compare(a: Run, b: Run, *, names: Sequence[str] | None = ...) -> RunComparison: ...


@overload
def compare(
    a: Benchmark,
    b: Benchmark,
    *,
    margin: float = ...,
    noise: float = ...,
    names: Sequence[str] | None = ...,
) -> BenchmarkComparison: ...


@overload
def compare(
    a: Timing,
    b: Timing,
    c: Timing,
    /,
    *more: Timing,
    margin: float = ...,
    names: Sequence[str] | None = ...,
) -> Benchmark: ...


@overload
def compare(
    a: Sweep | Timing,
    b: Sweep | Timing,
    *more: Sweep,
    margin: float = ...,
    noise: float = ...,
    names: Sequence[str] | None = ...,
) -> Comparison: ...


def compare(
    a: Any,
    b: Any,
    *more: Any,
    margin: float = MARGIN,
    noise: float = NOISE,
    names: Sequence[str] | None = None,
) -> (
    Comparison
    | ProfileComparison
    | TimelineComparison
    | BenchmarkComparison
    | RunComparison
    | Benchmark
):
    """Say whether B is "faster" or "slower" than A, the "same", or "undecided" by the noise.

    Sweeps are compared config by config and as a whole, and also give a portability table, in which
    `more` of them can take part. Times within `margin` are the same. Where there are no samples, a
    ratio is taken to be uncertain by `noise`. Both are fractions.

    Two profiles are set side by side, with the reason why one is faster. Two timelines give the
    kernels that came, went or changed, and two benchmarks the entries that did. Three or more
    timings are ranked, as a `Benchmark` of one point. Two programs' runs give the differences in
    their output, findings and launches.

        wb.compare(before, after).regressions
        wb.compare(on_a100, on_h100, on_l4).portability
    """
    subjects = a, b, *more
    for name, value in (("margin", margin), ("noise", noise)):
        if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= value < 1):
            raise ArgumentValueError(
                f"{name} must be from 0 to under 1, as 0.05 is for 5%, but got {brief(value)}."
            )
    if names is not None:
        listed = isinstance(names, Collection) and not isinstance(names, str)
        names = list(map(str, names)) if listed else []
        if not len(subjects) == len(names) == len(set(names)):
            raise ArgumentValueError(f"names must be a list of {len(subjects)} different names.")
    if isinstance(a, Profile) and isinstance(b, Profile) and not more:
        first, second = names or "AB"
        return ProfileComparison(a, b, (first, second), margin)
    if isinstance(a, Run) and isinstance(b, Run) and not more:
        first, second = names or "AB"
        return RunComparison(a, b, (first, second))
    kinds, thresholds = {type(each) for each in subjects}, Thresholds(margin, noise)
    sweeps = [each for each in subjects if isinstance(each, Sweep)]
    if kinds not in ({Sweep}, {Timing}) and (more or kinds not in ({Timeline}, {Benchmark})):
        raise ArgumentTypeError(
            "wb.compare needs two profiles, timelines, benchmarks or runs, or two or more timings "
            f"or sweeps, but got {', '.join(type(each).__name__ for each in subjects)}. "
            "Open files with wb.load."
        )
    if len({each.emulated for each in subjects}) > 1:
        raise ArgumentValueError(f"Only one side has {EMULATION_NOTE}.")
    if isinstance(a, Timeline | Benchmark):
        first, second = names or "AB"
        if isinstance(a, Benchmark):
            return BenchmarkComparison(a, b, (first, second), thresholds)
        return TimelineComparison(a, b, (first, second), margin + noise)
    if more and not sweeps:
        return _ranked(subjects, names or list(map(letter, range(len(subjects)))), margin)
    notes: list[str] = [remark(f"Times are {EMULATION_NOTE}.")] if a.emulated else []
    if sweeps:
        return _of_sweeps(sweeps, tuple(names or _names(sweeps)), thresholds, notes)
    assert isinstance(a, Timing)
    assert isinstance(b, Timing)
    difference = thresholds.compare_times(None, *(Estimate.of(x.median, x.samples) for x in (a, b)))
    notes += _inherited_warnings(subjects)
    overall = difference.interval, difference.verdict
    return Comparison(
        tuple(names or "AB"), (difference,), margin, tuple(notes), None, subjects, *overall
    )


def _ranked(timings: Sequence[Timing], names: Sequence[str], margin: float) -> Benchmark:
    def entry(name: str, timing: Timing) -> Entry:
        rates = "elapsed", "bytes_per_second", "flops_per_second"
        known = {each: value for each in rates if (value := getattr(timing, each)) is not None}
        return Entry(
            {},
            name,
            "ok",
            "",
            timing.median,
            timing.samples,
            host=timing.host,
            method=timing.method,
            **known,
        )

    notes = [remark("Answers were not checked."), *_inherited_warnings(timings)]
    entries = tuple(map(entry, names, timings))
    return Benchmark(entries, emulated=timings[0].emulated, warnings=tuple(notes), margin=margin)


def letter(place: int) -> str:
    """Return the label of a compared subject: A, B, C and so on."""
    return chr(ord("A") + place) if place < 26 else str(place + 1)


def _names(sweeps: Sequence[Sweep]) -> list[str]:
    devices = [
        each.file_name
        if each.device_name == UNKNOWN_DEVICE and each.file_name
        else each.device_name
        for each in sweeps
    ]
    return [
        device if devices.count(device) == 1 else f"{letter(n)}: {device}"
        for n, device in enumerate(devices)
    ]


def _inherited_warnings(subjects: Sequence[Sweep | Timing]) -> list[str]:
    """Return each side's own warnings, as of a truncated file, since they affect the verdict."""
    a, b = (each.method for each in subjects[:2])
    notes: list[str] = [remark(f"The stated methods differ. A: {a}. B: {b}.")] if a != b else []
    sides: dict[str, list[str]] = {}
    for n, each in enumerate(subjects):
        for text in dict.fromkeys(without(DiagnosticKind.EMULATED, each.warnings)):
            sides.setdefault(text, []).append(letter(n))
    for text, letters in sides.items():
        named = f"{' and '.join(letters)}: {text}"
        notes.append(named if casts_doubt(text) else remark(named))
    return notes


def _shared_settings(sweeps: Sequence[Sweep]) -> list[str]:
    """Return the settings to match by: not one that a sweep holds fixed and another lacks."""
    own = [dict.fromkeys(" ".join({t.config.names_key for t in s.trials}).split()) for s in sweeps]
    varied = {name for each in sweeps for name in each.columns.varied}
    every = dict.fromkeys(
        name for each in (*(s.columns.varied for s in sweeps), *own) for name in each
    )
    return [name for name in every if name in varied or all(name in each for each in own)]


def _comparable(value: Any) -> Any:
    """A file may have a hook, a dtype or a tuple only as its text."""
    return rounded(value) if value is None or isinstance(value, int | float) else setting(value)


def _by_config(sweep: Sweep, names: Sequence[str]) -> dict[Key, Trial]:
    """Return the trials by their settings. Of a config's repeats, the fastest is kept."""
    found: dict[Key, Trial] = {}
    for trial in sweep.trials:
        key = tuple(map(_comparable, map(trial.config.settings().get, names)))
        known = found.get(key)
        if known is None or trial.time < known.time or known.status not in RIGHT:
            found[key] = trial
    return found


def _of_sweeps(
    sweeps: Sequence[Sweep], names: tuple[str, ...], thresholds: Thresholds, notes: list[str]
) -> Comparison:
    settings = _shared_settings(sweeps)
    first, second, *_ = tables = [_by_config(each, settings) for each in sweeps]
    pairs = [(trial, second[key]) for key, trial in first.items() if key in second]
    a, b = (each.trials[0].config.settings() if each.trials else {} for each in sweeps[:2])
    # With one config each, every setting is fixed, and so any two would match.
    if not pairs or (a and b and a.keys().isdisjoint(b)):
        raise DisjointError(
            f"The sweeps have no config in common. A has {count(len(first), 'config')} "
            f"({', '.join(a) or 'no settings'}), and B {len(second):,} "
            f"({', '.join(b) or 'no settings'})."
        )
    separate = [thresholds.compare_trials(*pair) for pair in pairs]
    usual = statistics.median([x.a for x in separate if x.ratio > 0] or [0])
    interval = thresholds.allowing_for_timer(*typical_interval(separate), usual)
    differences = sorted(
        allowing_for_scatter(separate, thresholds),
        key=lambda each: (not each.broke, VERDICTS.index(each.verdict), _extremity(each)),
    )
    notes += _coverage(sweeps, tables, len(pairs))
    timed = [t for pair in pairs if all(x.status in RIGHT for x in pair) for t in pair]
    if not timed:
        notes.append("No config has a time in both A and B.")
    if any(Estimate.of_trial(t).range is None for t in timed):
        notes.append(
            remark(f"Where there are too few samples, noise is taken to be {thresholds.noise:.0%}.")
        )
    notes += _mismatches(sweeps) + _inherited_warnings(sweeps)
    varied = [n for at, n in enumerate(settings) if len({k[at] for t in tables for k in t}) > 1]
    missing = tuple(t.config for key, t in first.items() if key not in second and t.status in RIGHT)
    # Where B's file does not say how its sweep ended, having only a part of A is the sign.
    partial = sweeps[1].ended_early is None and bool(missing) and len(pairs) == len(second)
    early = sweeps[0].ended_early, sweeps[1].ended_early or partial
    return Comparison(
        names,
        tuple(differences),
        thresholds.margin,
        tuple(notes),
        portability(names, tables, varied),
        tuple(sweeps),
        interval,
        thresholds.verdict(*interval),
        missing,
        tuple(side for side, ended in zip("AB", early, strict=True) if ended),
    )


def _coverage(sweeps: Sequence[Sweep], tables: list[dict[Key, Trial]], shared: int) -> list[str]:
    notes: list[str] = []
    for n, (sweep, table) in enumerate(zip(sweeps, tables, strict=True)):
        if n < 2 and (alone := len(table) - shared):
            notes.append(remark(f"{count(alone, 'config is', 'configs are')} only in {letter(n)}."))
        if table.keys().isdisjoint(tables[0]):
            notes.append(f"{letter(n)} has no config in common with A.")
        if len(table) < len(sweep.trials):
            notes.append(
                remark(f"{letter(n)} repeats configs, and only the fastest of each counts.")
            )
    return notes


def _mismatches(sweeps: Sequence[Sweep]) -> list[str]:
    notes: list[str] = []
    if len(kernels := {each.kernel_name for each in sweeps} - {UNKNOWN_KERNEL}) > 1:
        notes.append(f"The kernels have different names: {', '.join(sorted(kernels))}.")
    if len({each.device_name for each in sweeps[:2]} - {UNKNOWN_DEVICE}) > 1:
        notes.append(remark("A and B are from different devices."))
    if objectives := sorted({each.objective for each in sweeps} - {"time"}):
        notes.append(remark(f"Times are compared, and not {' or '.join(objectives)}."))
    return notes


def _extremity(difference: Difference) -> float:
    ratio = difference.ratio
    return -abs(math.log(ratio)) if ratio > 0 else 0.0
