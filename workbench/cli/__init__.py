"""The `workbench` command."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

import workbench
from workbench.cli import doctor, lab
from workbench.errors import WorkbenchError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="workbench", description="A workbench for GPU kernels.")
    parser.add_argument("--version", action="version", version=workbench.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor", help="list devices and versions, and run a kernel on each device")
    opener = commands.add_parser(
        "lab",
        help="copy the notebooks to a folder of yours and open the tour in JupyterLab",
        epilog="Any other option, such as --no-browser or --port=8890, goes to JupyterLab.",
        allow_abbrev=False,
    )
    opener.add_argument(
        "--dir",
        type=Path,
        default=Path("~/kernel-workbench-notebooks"),
        help="where your copies live; files already there are kept (default: %(default)s)",
    )
    arguments, rest = parser.parse_known_args(argv)
    if rest and arguments.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return lab.run(arguments.dir, rest) if arguments.command == "lab" else doctor.run()
    except WorkbenchError as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 1
