"""The launches that an Nsight Compute file holds, and the result that is made of them."""

from __future__ import annotations

from dataclasses import dataclass, field

from workbench.analysis.accesses import accesses_of, active_lanes_of
from workbench.analysis.diagnosis import diagnosed, of_several
from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.importers.common.sweeps import imported_sweep
from workbench.formats.options import LoadOptions
from workbench.model import live_objects
from workbench.model.launch.config import Config
from workbench.model.results import metrics
from workbench.model.results.diagnostics import remark
from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Profile
from workbench.model.results.sweep import UNKNOWN_DEVICE, Sweep, Trial
from workbench.support.text import brief, listed

MAX_LAUNCHES = 10_000
METHOD = "reported by Nsight Compute"
_FEW_METRICS = remark(
    "This file lacks the counters behind most causes. Record with ncu --set full and, for a CSV "
    "file, export with --page raw."
)
_NO_LINES = remark("For lines, compile with -lineinfo, and record with ncu --import-source yes.")


@dataclass
class ReportedLaunch:
    """`values` are in CUPTI's units: nanoseconds, bytes, and so on."""

    name: str
    device: str = UNKNOWN_DEVICE
    arch: str = ""
    values: dict[str, float] = field(default_factory=dict)
    source: str = ""
    lexer: str = "cuda"
    instructions: tuple[Instruction, ...] = ()


def require_few(name: str, launches: int) -> None:
    if launches > MAX_LAUNCHES:
        raise FormatError(
            f"'{name}' has more than the limit of {MAX_LAUNCHES:,} launches. Record fewer, with "
            "ncu --kernel-name or --launch-count."
        )


def result_of(launches: list[ReportedLaunch], name: str, options: LoadOptions) -> Profile | Sweep:
    """Return the profile of the slowest launch. A file with nothing but times gives a sweep."""
    options.allow(name, "from Nsight Compute", "benchmark", "decimal")
    if not launches:
        raise FormatError(f"'{name}' is from Nsight Compute, and has no kernel in it.")
    if not any(map(_has_counters, launches)):
        return _times(launches, name)
    profiles, wanted = list(map(_profile, launches)), options.benchmark
    fitting = [p for n, p in enumerate(profiles) if wanted in (None, n, p.kernel_name)]
    if not fitting:
        every = listed(f"{n} ({each.kernel_name})" for n, each in enumerate(profiles))
        raise ArgumentValueError(f"benchmark is {brief(wanted)}, but '{name}' has: {every}.")
    return live_objects.note(of_several(max(fitting, key=lambda each: each.time or 0), profiles))


def _has_counters(launch: ReportedLaunch) -> bool:
    plain = metrics.TIME, metrics.CYCLES, metrics.CLOCK
    bookkeeping = "launch__", "device__", "profiler__", "numa__", "nvlink__", "c2clink__"
    return any(not (each in plain or each.startswith(bookkeeping)) for each in launch.values)


def _times(launches: list[ReportedLaunch], name: str) -> Sweep:
    if not all(each.values.get(metrics.TIME) for each in launches):
        raise FormatError(f"'{name}' is from Nsight Compute, but has neither counters nor times.")
    trials = [
        Trial(
            Config({"Name": each.name, "ID": n}),
            "ok",
            reported_time=1e-9 * each.values[metrics.TIME],
        )
        for n, each in enumerate(launches)
    ]
    return imported_sweep(trials, METHOD, [], ended_early=False, device=launches[0].device)


def _profile(launch: ReportedLaunch) -> Profile:
    values = launch.values
    warnings = [] if metrics.is_complete(values) else [_FEW_METRICS]
    if launch.instructions and not launch.source:
        warnings.append(_NO_LINES)
    profile = Profile(
        kernel_name=launch.name,
        device_name=launch.device,
        arch=launch.arch,
        measured=True,
        time=1e-9 * values[metrics.TIME] if values.get(metrics.TIME) else None,
        method=METHOD,
        metrics=values,
        source=launch.source,
        lexer=launch.lexer,
        instructions=launch.instructions,
        accesses=accesses_of(launch.instructions),
        active_lanes=active_lanes_of(launch.instructions),
        warnings=tuple(warnings),
    )
    return diagnosed(profile)
