"""`workbench run`: compiles and runs a whole CUDA program."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from workbench.errors import collecting_warnings
from workbench.formats import run_file
from workbench.formats.exporters import html_report
from workbench.formats.names import require_name
from workbench.formats.paths import accessing, regular_path
from workbench.formats.saving import save
from workbench.programs.run import RECORD_BYTES, run
from workbench.programs.sources import SUFFIXES

_DESCRIPTION = """\
Compile and run a CUDA program, on a GPU if there is one and else on the CPU device. Options come
before the files, and the program's own arguments after them. Mistakes are printed to standard
error. The exit status is the program's, or 1 if that is 0 and a mistake was found."""


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="compile and run a whole CUDA program",
        description=_DESCRIPTION,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--check", action="store_true", help="look for races and more in each launch"
    )
    parser.add_argument("--device", help="cpu, or a GPU such as cuda:0")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop it after this long")
    parser.add_argument(
        "--save", type=Path, metavar="RUN.wbr", help="keep its output, findings and launches"
    )
    parser.add_argument("-I", dest="folders", action="append", default=[], metavar="FOLDER")
    parser.add_argument("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]")
    parser.add_argument("--options", default="", help="more of nvcc's, as in --options='-O2'")
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "rest",
        nargs=argparse.REMAINDER,
        metavar="...",
        help="more source files, then its arguments",
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    files, args = [Path(arguments.file)], list(arguments.rest)
    # argparse drops a -- that follows the first file.
    is_closed = arguments.words[len(arguments.words) - len(args) - 1] == "--"
    while not is_closed and args and args[0].lower().endswith(SUFFIXES):
        files.append(Path(args.pop(0)))
    if not is_closed and args[:1] == ["--"]:
        del args[0]
    options = [f"-I{each}" for each in arguments.folders] + [
        f"-D{each}" for each in arguments.macros
    ]
    if arguments.save:
        _require_writable(arguments.save)
    result = run(
        files,
        args,
        _standard_input(),
        options=options + arguments.options.split(),
        check=arguments.check,
        timeout=arguments.timeout,
        echo=True,
        record_bytes=RECORD_BYTES if arguments.save else 0,
        device=arguments.device,
    )
    for each in (*result.findings, *result.warnings):
        print(f"workbench: {each}", file=sys.stderr)
    if arguments.save:
        # The saved run's warnings say which launches it lacks.
        with collecting_warnings() as lacking:
            save(result, arguments.save)
        for each in (*lacking, f"Saved the run as {arguments.save}."):
            print(f"workbench: {each}", file=sys.stderr)
    # A shell gives 128 more than the number of a signal.
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    return status or int(not result.ok)


def _require_writable(given: Path) -> None:
    """A wrong name should not cost a long run."""
    path = regular_path(given)
    is_report = path.name.lower().endswith(html_report.WRITER.suffixes)
    require_name(path.name, html_report.WRITER if is_report else run_file.WRITER)
    with accessing("write", path):
        tempfile.TemporaryFile(dir=path.parent).close()


def _standard_input() -> Any:
    try:
        os.fstat(sys.stdin.fileno())
    except (AttributeError, OSError, ValueError):
        return ""
    return sys.stdin
