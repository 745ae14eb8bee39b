"""`workbench compare`: a new sweep against a baseline, with an exit status for CI."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.cli import file_commands
from workbench.cli.matching_sweeps import counterparts
from workbench.cli.terminal import MORE_ROWS, as_flags, printable, step
from workbench.errors import ArgumentValueError
from workbench.formats.exporters import html_report
from workbench.formats.loading import NoSweepError, load, load_all
from workbench.formats.names import require_name
from workbench.formats.options import UnusedOptionError
from workbench.formats.saving import save
from workbench.formats.sweep_set import SweepSet
from workbench.model.results.benchmark import Benchmark
from workbench.model.results.comparison import (
    Comparison,
    DisjointError,
    compare,
    letter,
)
from workbench.model.results.profile import Profile
from workbench.model.results.run import Run
from workbench.model.results.sweep import RIGHT, UNKNOWN_DEVICE, Sweep
from workbench.model.results.timeline import Timeline
from workbench.model.stats.differences import MARGIN, NOISE
from workbench.support.text import count

REGRESSION = 1


def add_command(commands: Any) -> None:
    parser = file_commands.add_parser(
        commands,
        "compare",
        _run,
        "compare B with A config by config, or two benchmarks, profiles, timelines or runs",
        f"{REGRESSION} if B is slower, fails where A ran, is a run with other output or a new "
        "finding, or a sweep ended early, ",
    )
    parser.add_argument("a", type=Path, metavar="A", help="the baseline")
    parser.add_argument(
        "others", type=Path, nargs="+", metavar="B", help="the new sweep, and more for the table"
    )
    parser.add_argument(
        "--margin",
        type=_fraction,
        default=MARGIN,
        help="times this close are the same (default: %(default)s)",
    )
    parser.add_argument(
        "--noise",
        type=_fraction,
        default=NOISE,
        help="assumed where there are no samples (default: %(default)s)",
    )
    parser.add_argument(
        "--require-all",
        action="store_true",
        help=f"also exit with {REGRESSION} if B lacks a config that ran in A",
    )
    parser.add_argument(
        "--allow-partial",
        action="store_true",
        help="judge the configs that both have, even if a sweep ended early",
    )
    parser.add_argument("-o", "--output", type=Path, help="also write an HTML report")
    file_commands.add_rows(parser)


def _fraction(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _run(arguments: argparse.Namespace) -> int:
    from workbench.views.summaries import comparison_text

    paths = [arguments.a, *arguments.others]
    if arguments.output:
        require_name(arguments.output.name, html_report.WRITER)
    try:
        files = _read_files(arguments, paths)
    except NoSweepError as error:
        if not isinstance(error.found, Profile | Timeline | Benchmark | Run):
            raise
        return _of_two(arguments, paths)
    with step(arguments, "Comparing"):
        found, skipped = _comparisons(arguments, paths, files)
    if arguments.output and len(found) > 1:
        raise ArgumentValueError(
            f"A report holds one comparison, but these files give {len(found)}. "
            "Choose with --benchmark and --device."
        )
    print(printable("\n".join(_heading(paths, files))), end="\n\n")
    for label, comparison in found.items():
        # The heading has said what A and B are.
        unnamed = replace(comparison, names=tuple(map(letter, range(len(comparison.names)))))
        text = comparison_text(unnamed, arguments.rows, MORE_ROWS)
        print(as_flags(text if _are_single(files) else f"== {label}\n{text}"), end="\n\n")
    for label, reason in skipped.items():
        print(printable(f"Not compared: {label}. {reason}"))
    if arguments.output:
        with file_commands.output_file(arguments, *paths) as output:
            save(next(iter(found.values())), output, "html")
    return _outcome(arguments, files, found, skipped)


def _of_two(arguments: argparse.Namespace, paths: list[Path]) -> int:
    a, b, *more = (load(path, **file_commands.load_options(arguments)) for path in paths)
    if more or type(a) is not type(b):
        raise ArgumentValueError(
            "A benchmark, a profile, a timeline or a run is compared with one other of its kind."
        )
    comparison: Any = compare(a, b, margin=arguments.margin, noise=arguments.noise)
    print(printable(f"A: {paths[0]}\nB: {paths[1]}\n\n{comparison}\n"))
    if arguments.output:
        with file_commands.output_file(arguments, *paths) as output:
            save(comparison, output, "html")
    if isinstance(a, Run):
        print("No regression." if comparison.ok else "B does not match A.")
        return 0 if comparison.ok else REGRESSION
    if isinstance(a, Benchmark):
        early = set(comparison.ended_early)
        return _status(
            arguments,
            len(comparison.regressions),
            len(comparison.missing),
            early,
            "entry",
            "entries",
        )
    if isinstance(a, Timeline):
        if empty := [
            path for path, x in zip(paths, (a, b), strict=True) if not len(x.events.on_gpu())
        ]:
            raise ArgumentValueError(f"'{empty[0]}' has no work of a GPU, so it cannot be judged.")
        is_slower = comparison.is_slower
    elif comparison.speedup is None:
        raise ArgumentValueError("Only profiles that were timed on a GPU can show a regression.")
    else:
        # A profile has one time, and no samples of it.
        is_slower = comparison.speedup * (1 + arguments.margin) * (1 + arguments.noise) < 1
    print("B is slower." if is_slower else "No regression.")
    return REGRESSION if is_slower else 0


def _read_files(arguments: argparse.Namespace, paths: list[Path]) -> list[SweepSet]:
    """Read each file with the options that it has a use for. One that none uses is an error."""
    files, refusals = [], dict[str, list[UnusedOptionError]]()
    for path in paths:
        options = file_commands.load_options(arguments)
        with step(arguments, f"Reading {path}"):
            while True:
                try:
                    files.append(load_all(path, **options))
                    break
                except UnusedOptionError as error:
                    del options[error.option]
                    refusals.setdefault(error.option, []).append(error)
    for errors in refusals.values():
        if len(errors) == len(paths):
            raise errors[0]
    return files


def _names(paths: list[Path], sweeps: list[Sweep]) -> list[str]:
    """Name each sweep for the portability table: by its device if unique, else by its file."""
    devices, files = [each.device_name for each in sweeps], [path.name for path in paths]
    names = [
        device if devices.count(device) == 1 and device != UNKNOWN_DEVICE else file
        for device, file in zip(devices, files, strict=True)
    ]
    if len(set(names)) == len(names):
        return names
    return [f"{letter(n)}: {name}" for n, name in enumerate(names)]


def _comparisons(
    arguments: argparse.Namespace, paths: list[Path], files: list[SweepSet]
) -> tuple[dict[str, Comparison], dict[str, str]]:
    """Return each comparison that can be made, and the reason for each that cannot.

    Both are keyed by A's labels, except for sweeps that only another file has.
    """
    matches = [{label: label for label in files[0].sweeps}]
    matches += [counterparts(files[0], file, letter(n)) for n, file in enumerate(files) if n]
    found, skipped = {}, {}
    for label in files[0].sweeps:
        if label not in matches[1]:
            skipped[label] = "It is not in B."
            continue
        having = [n for n, each in enumerate(matches) if label in each]
        a, b, *more = sweeps = [files[n].sweeps[matches[n][label]] for n in having]
        names = _names([paths[n] for n in having], sweeps)
        try:
            found[label] = compare(
                a, b, *more, names=names, margin=arguments.margin, noise=arguments.noise
            )
        except DisjointError as error:
            if _are_single(files):
                raise
            skipped[label] = str(error)
    if not found:
        raise ArgumentValueError(
            "The files have no benchmark with a config in common. "
            "Choose one of each with --benchmark and --device."
        )
    for n, (file, matched) in enumerate(zip(files, matches, strict=True)):
        for label in sorted(file.sweeps.keys() - matched.values()):
            skipped[f"{label}, of {letter(n)}"] = "It is not in A."
    return found, skipped


def _are_single(files: list[SweepSet]) -> bool:
    return all(len(each.sweeps) == 1 for each in files)


def _heading(paths: list[Path], files: list[SweepSet]) -> Iterator[str]:
    for n, (path, file) in enumerate(zip(paths, files, strict=True)):
        named = dict.fromkeys(each.device_name for each in file.sweeps.values())
        devices = ", ".join(name for name in named if name != UNKNOWN_DEVICE)
        yield f"{letter(n)}: {path} ({devices})" if devices else f"{letter(n)}: {path}"


def _outcome(
    arguments: argparse.Namespace,
    files: list[SweepSet],
    found: dict[str, Comparison],
    skipped: dict[str, str],
) -> int:
    regressions = sum(len(each.regressions) for each in found.values())
    left_out = (t for label, s in files[0].sweeps.items() if label in skipped for t in s.trials)
    missing = sum(len(each.missing) for each in found.values())
    missing += sum(trial.status in RIGHT for trial in left_out)
    early = {side for each in found.values() for side in each.ended_early}
    early |= {side for side, file in zip("AB", files, strict=False) if file.damaged}
    return _status(arguments, regressions, missing, early, "config")


def _status(
    arguments: argparse.Namespace, regressions: int, missing: int, early: set[str], *noun: str
) -> int:
    """Print the last line of a comparison, and return the exit status."""
    incomplete = bool(early) and not arguments.allow_partial
    failures = [f"{count(regressions, 'regression')}."] if regressions else []
    if incomplete:
        failures.append(
            f"Not passed: {' and '.join(sorted(early))} may be incomplete. Finish the sweep, or "
            "pass --allow-partial to judge only what is there."
        )
    lacks = [f"B lacks {count(missing, *noun)} that ran in A."] if missing else []
    print(*(failures or ["No regression."]), *lacks)
    return REGRESSION if failures or (missing and arguments.require_all) else 0
