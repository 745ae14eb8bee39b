"""`workbench convert`: a sweep in another format."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from workbench.cli import file_commands
from workbench.cli.terminal import print_warnings
from workbench.formats import registry
from workbench.formats.saving import save


def add_command(commands: Any) -> None:
    about = "write a result in another format, such as a sweep as CSV, T4 or Triton configs"
    parser = file_commands.add_parser(commands, "convert", _run, about)
    file_commands.add_file(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="NAME.csv, .t4.json or .py"
    )
    parser.add_argument(
        "--format", choices=registry.format_names(), help="if the name does not say it"
    )


def _run(arguments: argparse.Namespace) -> int:
    found = file_commands.read_file(arguments, frame_as_sweep=True)
    print_warnings(found)
    with file_commands.output_file(arguments, arguments.file) as output:
        save(found, output, arguments.format)
    return 0
