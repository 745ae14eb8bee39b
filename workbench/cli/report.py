"""`workbench report`: a result file as one HTML page."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from workbench.cli import file_commands
from workbench.cli.terminal import print_warnings
from workbench.formats.exporters import html_report
from workbench.formats.loading import is_frame
from workbench.formats.saving import save, write_file


def add_command(commands: Any) -> None:
    about = "write a result as one HTML page that opens offline"
    parser = file_commands.add_parser(commands, "report", _run, about)
    file_commands.add_file(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="default: %(default)s"
    )


def _run(arguments: argparse.Namespace) -> int:
    found = file_commands.read_file(arguments)
    if not is_frame(found):
        print_warnings(found)
    with file_commands.output_file(arguments, arguments.file) as output:
        if is_frame(found):
            _save_table(found, arguments.file.stem, output)
        else:
            save(found, output, "html")
    return 0


def _save_table(frame: Any, title: str, output: Path) -> None:
    from workbench.widgets.report import table_report

    def write(table: Any, file: BinaryIO) -> None:
        page = table_report(table, title, file_commands.measurement_caption(table))
        file.write(page.encode(errors="backslashreplace"))

    write_file(frame, output, replace(html_report.WRITER, write=write))
