"""A sweep's progress bar."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from workbench.model.results.sweep import RIGHT, Trial
from workbench.support.text import duration


@contextmanager
def progress_bar(
    name: str, total: int, emulated: bool, shown: bool
) -> Iterator[Callable[[Trial], None]]:
    """Give a function to call with each finished trial."""
    if not shown:
        yield lambda trial: None
        return
    best, failed, label = math.nan, 0, " (emulation)" if emulated else ""
    with _bar(f"Tuning {name}", total) as bar:

        def advance(trial: Trial) -> None:
            nonlocal best, failed
            if trial.status not in RIGHT:
                failed += 1
            elif not trial.time >= best:
                best = trial.time
            summary = f"best {duration(best)}{label}, {failed} failed"
            bar.set_postfix_str(summary, refresh=False)
            bar.update()
            if bar.n == total:
                bar.set_description_str(f"Timing the finalists of {name}", refresh=False)
                if bar.format_dict["elapsed"] > bar.delay:
                    bar.refresh()

        yield advance
        bar.set_description_str(f"Tuning {name}", refresh=False)


@contextmanager
def counting_bar(
    doing: str, total: int | None, shown: bool, unit: str = "config"
) -> Iterator[Callable[[int], object]]:
    """Give a function to call with the number that have just been done."""
    if not shown or total == 0:
        yield lambda done: None
        return
    with _bar(doing, total, unit) as bar:
        yield bar.update


def _bar(description: str, total: int | None, unit: str = "config") -> Any:
    from tqdm import tqdm

    # A notebook paints standard error red, and keeps whatever is left on it.
    notebook = "ipykernel" in sys.modules
    style = {"file": sys.stdout, "delay": 2, "leave": False} if notebook else {}
    return tqdm(desc=description, total=total, unit=unit, **style)
