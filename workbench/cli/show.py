"""`workbench show`: a result file as text."""

from __future__ import annotations

import argparse
from typing import Any

from workbench.cli import file_commands
from workbench.cli.terminal import MORE_ROWS, as_flags, printable
from workbench.formats.loading import is_frame
from workbench.model.results.sweep import Sweep


def add_command(commands: Any) -> None:
    about = "print a result, such as a sweep's verdict and its leading rows"
    parser = file_commands.add_parser(commands, "show", _run, about)
    file_commands.add_file(parser)
    file_commands.add_rows(parser)


def _run(arguments: argparse.Namespace) -> int:
    from workbench.views.measured import measured_table
    from workbench.views.sweep_data import SweepData
    from workbench.views.trial_tables import trial_table

    found = file_commands.read_file(arguments)
    if isinstance(found, Sweep):
        print(as_flags(repr(found)))
        if arguments.rows and found.trials:
            print(printable(trial_table(SweepData(found)).text(arguments.rows, MORE_ROWS)))
    elif is_frame(found):
        print(printable(file_commands.measurement_caption(found)))
        if arguments.rows and len(found):
            print(printable(measured_table(found).text(arguments.rows, MORE_ROWS)))
    else:
        print(printable(found))
    return 0
