"""wb.profile's causes, estimates, counts and speed, beside Nsight Compute's.

Needs a GPU with counters, Triton and ncu. Run: python benchmarks/profiles.py [FOLDER]
Each case's profile and ncu's reports are kept in the folder, if one is given.
"""

from __future__ import annotations

import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from comparing import report
from reference_sweep import empty_caches
from slow_kernels import held_out, seen
from slow_kernels.case import Case

import workbench as wb
from workbench.model.results import metrics

CASES = {each.name: each for each in (*seen.CASES, *held_out.CASES)}
PAIRS = [each for each in CASES.values() if each.kinds]
NCU = ["ncu", "--clock-control", "none", "--set", "full", "--profile-from-start", "off"]
# Nsight Compute's rules that are about each kind of cause.
RULES = {
    "uncoalesced": "UncoalescedGlobalAccess",
    "bank_conflicts": "UncoalescedSharedAccess",
    "divergence": "ThreadDivergence",
    "fp64": "SOLFPRoofline",
    "local_memory": "LocalMemoryUsage",
    "small_grid": "LaunchConfiguration",
    "low_occupancy": "TheoreticalOccupancy|AchievedOccupancy",
    "tail_wave": "LaunchConfiguration",
    "atomics": "CPIStall",
    "barrier": "CPIStall",
}
COUNTS = [
    *(metrics.INSTRUCTIONS, metrics.L2_READ, metrics.L2_WRITTEN),
    *(metrics.DRAM_READ[0], metrics.DRAM_WRITTEN[0]),
    *(
        f(space, op)
        for f in (metrics.requests, metrics.sectors)
        for space in ("global", "local")
        for op in ("ld", "st")
    ),
    *(f(op) for f in (metrics.wavefronts, metrics.conflicts) for op in ("ld", "st")),
]
BY_INSTRUCTION = {
    "memory_l2_theoretical_sectors_global": "sectors",
    "memory_l2_theoretical_sectors_global_ideal": "fewest_sectors",
    "memory_l1_wavefronts_shared": "wavefronts",
    "memory_l1_wavefronts_shared_ideal": "fewest_wavefronts",
}
# Each takes about 100 µs.
TIMED = "strided_exponentials", "healthy_sum_of_squares"


class Outcome(NamedTuple):
    """`gain` is what the fix really gains. `estimate` is ours, without trying any setting."""

    case: Case
    profile: wb.Profile
    gain: float
    estimate: float

    @property
    def ranks_first(self) -> bool:
        return bool(self.profile.causes) and self.profile.causes[0].kind in self.case.kinds

    @property
    def planted_lines(self) -> set[int]:
        rows = enumerate(self.profile.source.split("\n"), start=1)
        return {number for number, row in rows if row.endswith(" slow")}

    @property
    def names_the_line(self) -> bool:
        named = (
            line for c in self.profile.causes if c.kind in self.case.kinds for line in c.lines[:1]
        )
        return not self.planted_lines.isdisjoint(named)


def launch_for_ncu(names: list[str]) -> None:
    import cupy

    for name in names:
        cmd = CASES[name].record(False)
        cupy.cuda.runtime.deviceSynchronize()
        cupy.cuda.profiler.start()
        cmd.launch()
        cupy.cuda.runtime.deviceSynchronize()
        cupy.cuda.profiler.stop()


def under_ncu(names: list[str], report_file: Path) -> float:
    began = time.perf_counter()
    command = [*NCU, "-f", "-o", str(report_file), sys.executable, __file__, "launch", *names]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def exported(report_file: Path, page: str) -> str:
    command = ["ncu", "-i", str(report_file), "--csv", "--page", page]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def ncu_estimates(report_file: Path) -> list[float]:
    """Return the estimate of its rule for the planted cause or, if that gives none, its largest."""
    rules = pd.read_csv(io.StringIO(exported(report_file, "details"))).dropna(
        subset="Estimated Speedup"
    )
    found = []
    for number, case in enumerate(PAIRS):
        own = rules[rules["ID"] == number]
        fitting = own[own["Rule Name"].str.fullmatch(RULES[case.kinds[0]])]
        saved = (fitting if len(fitting) else own)["Estimated Speedup"].max() if len(own) else 0
        found.append(1 / (1 - min(saved, 99.99) / 100))
    return found


def outcome_of(case: Case, folder: Path) -> Outcome:
    profile = wb.profile(case.record(False), experiments=False)
    assert profile.measured, profile.why_not_measured
    assert profile.time
    wb.save(profile, folder / f"{case.name}.wbp.gz")
    gain = profile.time / wb.measure(case.record(True)).median if case.kinds else 1
    planted = (each.gain for each in profile.causes if each.kind in case.kinds or not case.kinds)
    return Outcome(case, profile, gain, next(planted, None) or 1)


def error(estimate: float, gain: float) -> float:
    return max(estimate / gain, gain / estimate) - 1


def judge(title: str, outcomes: list[Outcome], theirs: dict[str, float]) -> bool:
    print(f"\n{title:<28}{'gain':>8}{'ours':>8}{'ncu':>8}   causes")
    for each in outcomes:
        figures = each.gain, each.estimate, theirs.get(each.case.name, float("nan"))
        causes = ", ".join(f"{c.kind} {list(c.lines)}" for c in each.profile.causes)
        print(f"{each.case.name:<28}{''.join(f'{n:8.2f}' for n in figures)}   {causes}")
    pairs = [each for each in outcomes if each.case.kinds]
    with_lines = [each for each in pairs if each.planted_lines]
    healthy = [each.estimate for each in outcomes if not each.case.kinds]
    first, named = sum(x.ranks_first for x in pairs), sum(x.names_the_line for x in with_lines)
    ours = statistics.median(error(each.estimate, each.gain) for each in pairs)
    ncu = statistics.median(error(theirs[each.case.name], each.gain) for each in pairs)
    print(f"Ranked first: {first} of {len(pairs)}. Line named: {named} of {len(with_lines)}.")
    print(f"Largest gain in {len(healthy)} healthy kernels: {max(healthy):.2f}.")
    print(f"Median error of the estimates: {ours:.1%}, and ncu's {ncu:.1%}.")
    hits = first >= 0.9 * len(pairs) and named >= 0.9 * len(with_lines)
    return hits and max(healthy) <= 1.2 and ours <= ncu / 2


def counts_of(profile: wb.Profile) -> dict[str, float]:
    counted = [each.counts for each in profile.instructions]
    totals = {m: sum(getattr(each, f) for each in counted) for m, f in BY_INSTRUCTION.items()}
    return {metric: profile.metrics[metric] for metric in COUNTS} | totals


def compare_counts(outcomes: dict[str, Outcome], theirs: dict[str, wb.Profile]) -> None:
    """Both tools are at their defaults, so only ncu empties the caches before each pass."""
    ours = {name: counts_of(outcomes[name].profile) for name in theirs}
    print("\nCounts within 3% of ncu's, of those that are not zero")
    for metric in (*COUNTS, *BY_INSTRUCTION):
        pairs = {n: (ours[n][metric], other.metrics[metric]) for n, other in theirs.items()}
        far = {n: (a, b) for n, (a, b) in pairs.items() if abs(a - b) > 0.03 * b}
        total = sum(map(any, pairs.values()))
        print(f"{total - len(far):>3} of {total:<3} {metric}")
        for name, (a, b) in far.items():
            print(f"{'':12}{name}: {a:,.0f} against {b:,.0f}")


def time_profiles() -> None:
    """Print the seconds of a process's first profile, and of one of another kernel."""
    seconds = []
    for cmd in [CASES[name].record(False) for name in TIMED]:
        began = time.perf_counter()
        assert wb.profile(cmd).samples
        seconds.append(time.perf_counter() - began)
    print(json.dumps(seconds))


def speed(folder: Path, title: str) -> bool:
    print(title)
    with empty_caches():
        done = subprocess.run(
            [sys.executable, __file__, "time"], stdout=subprocess.PIPE, check=True
        )
    first, later = json.loads(done.stdout.splitlines()[-1])
    with empty_caches():
        ncu = under_ncu([TIMED[1]], folder / "one.ncu-rep")
    met = report("A profile, with lines", later, "its script under ncu", ncu, 1 / 10, "s")
    return report("The process's first", first, "its script under ncu", ncu, 1 / 3, "s") and met


def energy() -> bool:
    cmd = CASES["healthy_arithmetic"].record(False)
    joules = [wb.measure(cmd, energy=True).energy or 0 for _ in range(5)]
    spread = (max(joules) - min(joules)) / statistics.median(joules)
    print(f"Energy: {1e3 * statistics.median(joules):.1f} mJ, and 5 repeats span {spread:.1%}.")
    return spread <= 0.03


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path([*arguments, temporary][0]), [each.name for each in PAIRS]
        # Once this process has opened the GPU, the one that is timed has to share it.
        met = [speed(folder, "Alone on the GPU")]
        print(wb.get_device().description)
        outcomes = {name: outcome_of(case, folder) for name, case in CASES.items()}
        under_ncu(names, report_file := folder / "all.ncu-rep")
        estimates = dict(zip(names, ncu_estimates(report_file), strict=True))
        met += [
            judge(title, [outcomes[each.name] for each in cases], estimates)
            for title, cases in (("Seen", seen.CASES), ("Held out", held_out.CASES))
        ]
        (folder / "raw.csv").write_text(exported(report_file, "raw"), encoding="utf-8")
        compare_counts(outcomes, dict(zip(names, wb.load(folder / "raw.csv").kernels, strict=True)))
        met += [speed(folder, "On a shared GPU"), energy()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["launch"]:
        launch_for_ncu(sys.argv[2:])
    elif sys.argv[1:] == ["time"]:
        time_profiles()
    else:
        sys.exit(main(sys.argv[1:]))
