"""`workbench show`, `report`, `convert` and `compare`: sweeps' files, with no notebook."""

from __future__ import annotations

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.cli.pairing import counterparts
from workbench.errors import ArgumentValueError, FormatError
from workbench.formats.importers.options import Found, UnusedOptionError, listed
from workbench.formats.loading import load, load_all
from workbench.formats.names import require_name
from workbench.formats.paths import regular_path
from workbench.formats.saving import FORMATS, save, write_bytes
from workbench.model.results.comparison import (
    MARGIN,
    NOISE,
    Comparison,
    DisjointError,
    compare,
    letter,
)
from workbench.model.results.sweep import RIGHT, UNKNOWN_DEVICE, Sweep
from workbench.runtime.work import Runnable
from workbench.support.text import count

REGRESSION, FAILURE = 1, 2
_READING = ("benchmark", "device", "time", "unit", "parameters", "decimal", "status", "ok")
_KEYWORD = re.compile(rf"(?<!\S)({'|'.join(_READING)})=(?=([\"'])|[ .,])")
_MORE = " --rows shows more."
# A file's text must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def as_flags(message: object) -> str:
    """The readers name `wb.load`'s keywords, which are flags here."""
    return printable(_KEYWORD.sub(lambda m: f"--{m[1]}" + " " * bool(m[2]), str(message)))


def _number_or_name(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text


def _rows(text: str) -> int:
    if not isinstance(number := _number_or_name(text), int):
        raise argparse.ArgumentTypeError(f"needs a whole number, but got {text!r}")
    return number


def _fraction(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def add_commands(commands: Any) -> None:
    shared = argparse.ArgumentParser(add_help=False)
    reading = shared.add_argument_group("reading")
    reading.add_argument("--benchmark", type=_number_or_name, help="which, of a file with several")
    reading.add_argument("--device", type=_number_or_name, help="which GPU of an NVBench file")
    reading.add_argument("--time", metavar="COLUMN", help="a table's column of times")
    reading.add_argument("--unit", help="that column's unit: s, ms, us or ns")
    reading.add_argument(
        "--parameters", type=lambda text: text.split(","), metavar="A,B", help="a table's settings"
    )
    reading.add_argument("--decimal", choices=".,", help="a table's decimal mark")
    reading.add_argument(
        "--status", metavar="COLUMN", help="a table's column of passes and failures"
    )
    reading.add_argument(
        "--ok",
        action="append",
        metavar="VALUE",
        help="a value there that passes, or a limit such as '<0.01'; may be repeated",
    )
    shared.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="say each step on standard error (default: if that is a terminal)",
    )

    def command(name: str, run: Callable[..., int], about: str, exits: str = "") -> Any:
        epilog = f"Exit status: 0 on success, {exits}{FAILURE} for a bad file or option."
        parser = commands.add_parser(
            name, parents=[shared], help=about, description=about, epilog=epilog
        )
        parser.set_defaults(run=run)
        return parser

    showing = command("show", _show, "print a sweep's verdict and its leading rows")
    reporting = command("report", _write, "write a sweep as one HTML page that opens offline")
    converting = command("convert", _write, "write a sweep as CSV, T4 or Triton configs")
    for parser in (showing, reporting, converting):
        parser.add_argument("file", type=Path, help="any sweep that wb.load reads")
        parser.add_argument("--objective", metavar="METRIC", help="rank by this, and not by time")
        parser.add_argument(
            "--maximize",
            action=argparse.BooleanOptionalAction,
            help="whether more of it is better (default: if it reads as a rate)",
        )
    reporting.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="default: %(default)s"
    )
    reporting.set_defaults(format="html")
    converting.add_argument(
        "-o", "--output", type=Path, required=True, help="NAME.csv, .t4.json or .py"
    )
    converting.add_argument("--format", choices=FORMATS, help="if the name does not say it")

    comparing = command(
        "compare",
        _compare,
        "compare B with A config by config, and give the portability table across GPUs",
        f"{REGRESSION} if B is slower, fails where A ran, or a sweep ended early, ",
    )
    comparing.add_argument("a", type=Path, metavar="A", help="the baseline")
    comparing.add_argument(
        "others", type=Path, nargs="+", metavar="B", help="the new sweep, and more for the table"
    )
    comparing.add_argument(
        "--margin",
        type=_fraction,
        default=MARGIN,
        help="times this close are the same (default: %(default)s)",
    )
    comparing.add_argument(
        "--noise",
        type=_fraction,
        default=NOISE,
        help="assumed where there are no samples (default: %(default)s)",
    )
    comparing.add_argument(
        "--require-all",
        action="store_true",
        help=f"also exit with {REGRESSION} if B lacks a config that ran in A",
    )
    comparing.add_argument(
        "--allow-partial",
        action="store_true",
        help="judge the configs that both have, even if a sweep ended early",
    )
    comparing.add_argument("-o", "--output", type=Path, help="also write an HTML report")
    for parser in (showing, comparing):
        parser.add_argument("-n", "--rows", type=_rows, default=10, help="default: %(default)s")


@contextmanager
def _step(arguments: argparse.Namespace, what: str) -> Iterator[None]:
    told = sys.stderr.isatty() if arguments.progress is None else arguments.progress
    began = time.perf_counter()
    if told:
        print(printable(what), "… ", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if told:
            print(f"{time.perf_counter() - began:.1f} s", file=sys.stderr)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _READING if (value := getattr(arguments, name)) is not None}


def _read(arguments: argparse.Namespace) -> Any:
    """Return a sweep, or the DataFrame of a measurement that is to be shown as it is."""
    options = _options(arguments)
    with _step(arguments, f"Reading {arguments.file}"):
        found = load(arguments.file, **options)
        if isinstance(found, Runnable):
            raise FormatError(f"'{arguments.file}' holds a launch, and not a sweep.")
        if not isinstance(found, Sweep):
            if arguments.command != "convert" and not arguments.objective:
                return found
            found = load_all(arguments.file, **options).first()
    return found.ranked_by(arguments.objective or "time", arguments.maximize)


def _recorded(frame: Any) -> str:
    return "Recorded on {device} on {date}".format_map(frame.attrs)


def _show(arguments: argparse.Namespace) -> int:
    from workbench.views.measured import measured_table
    from workbench.views.records import trial_table
    from workbench.views.study import Study

    found = _read(arguments)
    is_sweep = isinstance(found, Sweep)
    print(as_flags(repr(found)) if is_sweep else printable(_recorded(found)))
    if arguments.rows and len(found.trials if is_sweep else found):
        table = trial_table(Study(found)) if is_sweep else measured_table(found)
        print(printable(table.text(arguments.rows, _MORE)))
    return 0


@contextmanager
def _output(arguments: argparse.Namespace, *read: Path) -> Iterator[Path]:
    output, *sources = (Path(os.path.expanduser(each)) for each in (arguments.output, *read))
    if output.exists() and any(each.exists() and output.samefile(each) for each in sources):
        raise ArgumentValueError(f"'{output}' is the file that was read. Choose another name.")
    with _step(arguments, f"Writing {output}"):
        yield regular_path(output)
    print(printable(f"Wrote {output}."))


def _write(arguments: argparse.Namespace) -> int:
    found = _read(arguments)
    for warning in found.warnings if isinstance(found, Sweep) else ():
        print(as_flags(warning), file=sys.stderr)
    with _output(arguments, arguments.file) as output:
        if isinstance(found, Sweep):
            save(found, output, arguments.format)
        else:
            from workbench.widgets.report import table_report

            require_name(output.name, "html", can_gzip=True)
            page = table_report(found, arguments.file.stem, _recorded(found))
            write_bytes(output, page.encode(errors="backslashreplace"))
    return 0


def _files(arguments: argparse.Namespace, paths: list[Path]) -> list[Found]:
    """An option goes to the files that have a use for it, and is an error if none has."""
    files, refusals = [], dict[str, list[UnusedOptionError]]()
    for path in paths:
        options = _options(arguments)
        with _step(arguments, f"Reading {path}"):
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
    """For the portability table: each sweep's device if that tells it apart, else its file."""
    devices, files = [each.device_name for each in sweeps], [path.name for path in paths]
    names = [
        device if devices.count(device) == 1 and device != UNKNOWN_DEVICE else file
        for device, file in zip(devices, files, strict=True)
    ]
    if len(set(names)) == len(names):
        return names
    return [f"{letter(n)}: {name}" for n, name in enumerate(names)]


def _comparisons(
    arguments: argparse.Namespace, paths: list[Path], files: list[Found]
) -> tuple[dict[str, Comparison], dict[str, str]]:
    """Return each comparison that can be made, and the reason for each that cannot.

    Both go by A's labels, apart from the sweeps that only another file has.
    """
    matches = [{label: label for label in files[0].sweeps}]
    matches += [_matches(files, n) for n in range(1, len(files))]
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


def _are_single(files: list[Found]) -> bool:
    return all(len(each.sweeps) == 1 for each in files)


def _matches(files: list[Found], n: int) -> dict[str, str]:
    """A guess could pass a regression, or invent one."""
    matches, unclear = counterparts(files[0], files[n])
    if unclear:
        ours, labels = unclear[0]
        raise ArgumentValueError(
            f"It is unclear which sweep to compare with which. A has {listed(map(repr, ours))}, "
            f"and {letter(n)} has {listed(map(repr, labels))}. Choose with --benchmark or --device "
            "or, for Triton, pass one autotune file of each or remove the stale ones."
        )
    return matches


def _heading(paths: list[Path], files: list[Found]) -> Iterator[str]:
    for n, (path, file) in enumerate(zip(paths, files, strict=True)):
        named = dict.fromkeys(each.device_name for each in file.sweeps.values())
        devices = ", ".join(name for name in named if name != UNKNOWN_DEVICE)
        yield f"{letter(n)}: {path}" + f" ({devices})" * bool(devices)


def _compare(arguments: argparse.Namespace) -> int:
    from workbench.views.summaries import comparison_text

    paths = [arguments.a, *arguments.others]
    if arguments.output:
        require_name(arguments.output.name, "html", can_gzip=True)
    files = _files(arguments, paths)
    with _step(arguments, "Comparing"):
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
        text = comparison_text(unnamed, arguments.rows, _MORE)
        print(as_flags(f"== {label}\n" * (not _are_single(files)) + text), end="\n\n")
    for label, reason in skipped.items():
        print(printable(f"Not compared: {label}. {reason}"))
    if arguments.output:
        with _output(arguments, *paths) as output:
            save(next(iter(found.values())), output, "html")
    return _outcome(arguments, files, found, skipped)


def _outcome(
    arguments: argparse.Namespace,
    files: list[Found],
    found: dict[str, Comparison],
    skipped: dict[str, str],
) -> int:
    """Print the last line of a comparison, and return the exit status."""
    regressions = sum(len(each.regressions) for each in found.values())
    left_out = (t for label, s in files[0].sweeps.items() if label in skipped for t in s.trials)
    missing = sum(len(each.missing) for each in found.values())
    missing += sum(trial.status in RIGHT for trial in left_out)
    early = {side for each in found.values() for side in each.ended_early}
    early |= {side for side, file in zip("AB", files, strict=False) if file.damaged}
    incomplete = bool(early) and not arguments.allow_partial
    said = [f"{count(regressions, 'regression')}."] if regressions else []
    if incomplete:
        said.append(
            f"Not passed: {' and '.join(sorted(early))} may be incomplete. Finish the sweep, or "
            "pass --allow-partial to judge only what is there."
        )
    lacks = [f"B lacks {count(missing, 'config')} that ran in A."] if missing else []
    print(*(said or ["No regression."]), *lacks)
    return REGRESSION if said or (missing and arguments.require_all) else 0
