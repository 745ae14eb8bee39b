"""What the commands that read result files share: their flags, input and output."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.cli.terminal import printable, step
from workbench.errors import ArgumentValueError
from workbench.formats.loading import is_frame, load, load_all
from workbench.formats.options import OPTION_NAMES
from workbench.formats.paths import regular_path, user_path
from workbench.model.results.sweep import Sweep

# The exit status for any error. Python's own, 1, would be taken for a regression.
FAILURE = 2


def _number_or_name(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text


def _rows(text: str) -> int:
    if not isinstance(number := _number_or_name(text), int):
        raise argparse.ArgumentTypeError(f"needs a whole number, but got {text!r}")
    return number


def add_parser(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], about: str, exits: str = ""
) -> argparse.ArgumentParser:
    """Add a command with `wb.load`'s options. `exits` describes its other exit statuses."""
    epilog = f"Exit status: 0 on success, {exits}{FAILURE} for a bad file or option."
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=about, description=about, epilog=epilog
    )
    parser.set_defaults(run=run, failure=FAILURE)
    reading = parser.add_argument_group("reading")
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
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show each step on standard error (default: if that is a terminal)",
    )
    return parser


def add_file(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `read_file` uses."""
    parser.add_argument("file", type=Path, help="any file that wb.load reads")
    parser.add_argument("--objective", metavar="METRIC", help="rank by this, and not by time")
    parser.add_argument(
        "--maximize",
        action=argparse.BooleanOptionalAction,
        help="whether more of it is better (default: if it reads as a rate)",
    )


def add_rows(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--rows", type=_rows, default=10, help="default: %(default)s")


def load_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in OPTION_NAMES if (value := getattr(arguments, name)) is not None}


def read_file(arguments: argparse.Namespace, frame_as_sweep: bool = False) -> Any:
    """Return the file's result. A recorded table becomes a sweep if asked, or if ranked."""
    options = load_options(arguments)
    with step(arguments, f"Reading {arguments.file}"):
        found = load(arguments.file, **options)
        needs_sweep = arguments.objective or (frame_as_sweep and is_frame(found))
        if needs_sweep and not isinstance(found, Sweep):
            found = load_all(arguments.file, **options).first()
    if isinstance(found, Sweep):
        is_ranked = arguments.objective or arguments.maximize is not None
        objective = arguments.objective or found.objective
        return found.ranked_by(objective, arguments.maximize) if is_ranked else found
    return found


def measurement_caption(frame: Any) -> str:
    return "Recorded on {device} on {date}".format_map(frame.attrs)


@contextmanager
def output_file(arguments: argparse.Namespace, *inputs: Path) -> Iterator[Path]:
    """Give the path of `--output`, unless it is one of the inputs."""
    output, *sources = map(user_path, (arguments.output, *inputs))
    if output.exists() and any(each.exists() and output.samefile(each) for each in sources):
        raise ArgumentValueError(f"'{output}' is the file that was read. Choose another name.")
    with step(arguments, f"Writing {output}"):
        yield regular_path(output)
    print(printable(f"Wrote {output}."))
