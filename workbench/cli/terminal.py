"""What the commands print: text that is safe for a terminal, and their progress."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.formats.options import OPTION_NAMES

# Ends a table that is cut to `--rows`.
MORE_ROWS = " --rows shows more."
_KEYWORD = re.compile(rf"(?<!\S)({'|'.join(OPTION_NAMES)})=(?=([\"'])|[ .,])")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Escape control characters, so that a file's text cannot send commands to the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def as_flags(message: object) -> str:
    """Return a printable message that has flags in place of `wb.load`'s keywords."""
    return printable(_KEYWORD.sub(lambda m: f"--{m[1]} " if m[2] else f"--{m[1]}", str(message)))


def print_warnings(result: object) -> None:
    for warning in getattr(result, "warnings", ()):
        print(as_flags(warning), file=sys.stderr)


@contextmanager
def step(arguments: argparse.Namespace, what: str) -> Iterator[None]:
    """Print a step and its duration on standard error, if progress is to be shown."""
    shown = sys.stderr.isatty() if arguments.progress is None else arguments.progress
    began = time.perf_counter()
    if shown:
        print(printable(what), "… ", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if shown:
            print(f"{time.perf_counter() - began:.1f} s", file=sys.stderr)
