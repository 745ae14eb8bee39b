"""How a timeline's costs grow with its events, in JupyterLab and Chromium. It needs no GPU.

The events are those of the recorded training step, over and over.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from comparing import report
from panels import PAINTED, SHOW, SHOWINGS, lab

import workbench as wb
from workbench.analysis.timelines.summary import timeline_of

ZOOM = f"""async (cell, change) => {{ {PAINTED}
    const picture = () => cell.querySelector(".wb-live .wb-selectable").innerHTML;
    const [before, began] = [picture(), performance.now()];
    cell.querySelector(`[data-act=view][data-arg=${{change}}]`).click();
    await until(cell, () => picture() !== before);
    return (performance.now() - began) / 1000;
}}"""
LOAD = """
import json, sys, time, tracemalloc, workbench as wb
wb.teaching.recorded_timeline()
began = time.process_time()
wb.load(sys.argv[1])
seconds = time.process_time() - began
tracemalloc.start()
wb.load(sys.argv[1])
print(json.dumps([seconds, tracemalloc.get_traced_memory()[1]]))
"""


def repeated(events: int) -> wb.Timeline:
    step = wb.teaching.recorded_timeline()
    one = step.events.rows
    rows, repeat = np.resize(one, events), np.arange(events) // len(one)
    for field in ("start", "end"):
        rows[field] += repeat * step.nanoseconds
    rows["correlation"] += repeat * one["correlation"].max() * (rows["correlation"] > 0)
    return timeline_of(step.events._replace(rows=rows), int(rows["end"].max()), step.origin)


def in_the_browser(notebook: Any, sizes: tuple[int, int]) -> bool:
    opens, zooms = ({size: list[float]() for size in sizes} for _ in range(2))
    for _ in range(SHOWINGS):
        for size in sizes:
            notebook.clear()
            notebook.run(f"%reset -f out\ntimeline = wb.load('{size}.wbt')")
            cell = notebook.add("timeline")
            time.sleep(0.5)
            opens[size].append(cell.evaluate(SHOW, "kernels"))
            for change in ["in"] * 5 + ["out"] * 5:
                time.sleep(0.1)
                zooms[size].append(cell.evaluate(ZOOM, change))
    met = True
    for what, times in (("Opening", opens), ("A zoom in", zooms)):
        large, small = (statistics.median(each) for each in times.values())
        met &= report(f"{what} {sizes[0]:,} events", large, f"{sizes[1]:,}", small, 3, "ms")
    return met


def loading(folder: Path, sizes: tuple[int, int]) -> bool:
    def once(size: int) -> list[float]:
        command = [sys.executable, "-c", LOAD, str(folder / f"{size}.wbt")]
        return list(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))

    large, small = np.median([[once(size) for size in sizes] for _ in range(5)], axis=0)
    ours, peer = f"{sizes[0]:,} events", f"{sizes[1]:,}"
    met = report(f"Loading {ours}", large[0], peer, small[0], 12.5, "ms")
    return report(f"Its peak memory, {ours}", large[1], peer, small[1], 12.5, "MB") and met


def main() -> int:
    with tempfile.TemporaryDirectory() as home, lab.opened(Path(home)) as notebook:
        for size in (10_000, 100_000, 1_000_000):
            wb.save(repeated(size), notebook.folder / f"{size}.wbt")
        met = loading(notebook.folder, (1_000_000, 100_000))
        notebook.new_notebook()
        notebook.run("import workbench as wb")
        return 0 if in_the_browser(notebook, (1_000_000, 10_000)) and met else 1


if __name__ == "__main__":
    sys.exit(main())
