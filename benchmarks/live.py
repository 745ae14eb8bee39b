"""Whether a live panel changes a sweep's timings by more than their noise.

With `--browser`, the sweeps run in JupyterLab, and Chromium draws the panel on the same machine.
Without it, the panel makes and encodes each update as if for a browser elsewhere.
"""

from __future__ import annotations

import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import reference_sweep

import workbench as wb

ROUNDS = 7
Times = list[float]


def workload() -> tuple[wb.Launch, wb.Space]:
    """The reference sweep, or a smaller one for the CPU device."""
    small = wb.get_device().emulated
    values = reference_sweep.VALUES | ({"BX": [8, 16], "TM": [1, 2], "TN": [1, 2]} if small else {})
    matrices = reference_sweep.matrices(96 if small else reference_sweep.N)
    return reference_sweep.recorded(*matrices[:3]), wb.Space(**values)


def times_of(sweep: wb.Sweep | None) -> Times:
    assert sweep
    return [trial.time for trial in sweep.trials]


def plain() -> Times:
    return times_of(wb.tune(*workload(), prune=False, progress=False))


def live() -> Times:
    """Ask for updates as the page does, and encode them."""
    panel, sent = wb.show(*workload(), prune=False), list[str]()
    first = "".join(panel.answer({"act": "hello"})["parts"].values())
    button = re.search(r'data-to="([^"]+)" data-act="run" data-arg="Tune"', first)
    assert button
    reply = panel.answer({"act": "run", "to": button[1], "args": ["Tune"]})
    while "poll" in reply:
        time.sleep(reply["poll"])
        sent.append(json.dumps(reply := panel.answer({"act": "refresh"})))
    assert sum("So far" in each for each in sent) >= 2, "the panel was not live"
    return times_of(panel.sweep)


def compare(without: Callable[[], Times], with_panel: Callable[[], Times]) -> bool:
    without()
    ways, chance = {"first": without, "second": without, "live": with_panel}, random.Random(0)
    runs: dict[str, list[Times]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name in chance.sample(list(ways), len(ways)):
            runs[name].append(ways[name]())
    first, second, shown = (np.log(each) for each in runs.values())
    noise = float(np.median(np.abs(second - first)))
    shift = float(np.median(shown - (first + second) / 2))
    print(f"{first.shape[1]} configs, {ROUNDS} rounds")
    print(f"A config's time, between two sweeps with no panel  {noise:.3%}")
    print(f"A config's time, between one with and one without  {np.median(abs(shown - first)):.3%}")
    verdict = "met" if abs(shift) <= noise else "MISSED"
    print(f"Shift with the panel {shift:+.3%}: {abs(shift) / noise:.2f} of the noise, {verdict}")
    return abs(shift) <= noise


def in_a_browser() -> bool:
    here = Path(__file__).absolute().parent
    sys.path.insert(0, str(here.parent / "scripts"))
    import lab

    with (
        tempfile.TemporaryDirectory() as home,
        lab.opened(Path(home), wb.get_device().name) as book,
    ):
        book.new_notebook()
        book.run(f"import sys; sys.path.insert(0, {str(here)!r})\nfrom live import *")

        def without() -> Times:
            return list(json.loads(book.python("plain()")))

        def with_panel() -> Times:
            shown = book.panel("panel = wb.show(*workload(), prune=False); panel")
            shown.get_by_role("button", name="Tune").click()
            shown.get_by_text("So far").wait_for()
            shown.get_by_role("button", name="Copy").wait_for()
            times = json.loads(book.python("times_of(panel.sweep)"))
            book.clear()
            return list(times)

        return compare(without, with_panel)


if __name__ == "__main__":
    sys.exit(0 if (in_a_browser() if "--browser" in sys.argv else compare(plain, live)) else 1)
