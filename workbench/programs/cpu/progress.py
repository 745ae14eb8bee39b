"""A progress bar for a launch that takes long, as one that is sized for a GPU may here."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench.devices.cpu import progress
from workbench.programs.process import ProgramProcess

DELAY_SECONDS = 5.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n:,} of {total:,} blocks, {remaining} left"


@contextmanager
def launch_progress(name: str, process: ProgramProcess) -> Iterator[None]:
    """It is shown only in a notebook or a terminal, and never in output that a script reads."""
    # A notebook paints standard error red.
    in_notebook = "ipykernel" in sys.modules
    stream, due = sys.stdout if in_notebook else sys.stderr, time.monotonic() + DELAY_SECONDS
    bar: Any = None

    def update(started: int, total: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(started - bar.n)
        elif time.monotonic() >= due and (in_notebook or (stream and stream.isatty())):
            from tqdm import tqdm

            if process.stdout.is_in_a_line or process.stderr.is_in_a_line:
                stream.write("\n")
            style = {"bar_format": _FORMAT, "leave": False, "mininterval": 1, "smoothing": 0}
            bar = tqdm(desc=f"Running {name}", total=total, initial=started, file=stream, **style)

    try:
        with progress.reported_to(update):
            yield
    finally:
        if bar is not None:
            bar.close()
