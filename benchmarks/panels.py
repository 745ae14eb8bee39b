"""How soon a panel answers, in JupyterLab and Chromium. It needs no GPU."""

from __future__ import annotations

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from comparing import report

import workbench as wb
from workbench.formats.sweep import sweep_file

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
import lab

CHANGES, SHOWINGS = 40, 7

SETUP = f"""
import io, ipywidgets, workbench as wb
from IPython.display import display
from pathlib import Path
from workbench.presenters.presenter import charts_of
from workbench.views.charts import figure

saxpy = wb.kernel(Path({str(Path(__file__).with_name("saxpy.cu").absolute())!r}))
x = wb.get_device().xp.zeros(1000, "float32")
def recorded():
    return wb.launch(saxpy, 10**9 + 5, [2.0, x, x, 1000], block_dim=32, record_cmd=True)
def chooser():
    return ipywidgets.Dropdown(options=range(32, 1025, 32))
"""
USUAL = """
first = recorded()
def draw(block):
    first.block_dim = block
    display(wb.plot(first, "bounds"))
ipywidgets.interactive(draw, block=chooser())
"""
# No new figure, no layout engine and no Output widget: about the quickest that this can be.
TRIMMED = """
second, choice, image = recorded(), chooser(), ipywidgets.Image()
kept = wb.plot(second, "bounds")
kept.draw_without_rendering()
kept.set_layout_engine(None)
def redraw(_=None):
    second.block_dim = choice.value
    for axes, chart in zip(kept.axes, charts_of(second, "bounds")):
        for artist in (*axes.collections, *axes.texts):
            artist.remove()
        figure._draw(axes, chart, 60)
    kept.savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 1})
    image.value = png.getvalue()
choice.observe(redraw, "value")
redraw()
ipywidgets.VBox([choice, image])
"""
# Each gives the seconds from an event until the frame that shows its result has been painted.
PAINTED = """
const until = async (within, ready) => {
    await new Promise(done => {
        const watcher = new MutationObserver(() => ready() && (watcher.disconnect(), done()));
        watcher.observe(within, {subtree: true, childList: true, attributes: true});
    });
    await within.querySelector("img")?.decode();
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
};
"""
CHANGE = f"""async (cell, block) => {{ {PAINTED}
    const control = cell.querySelector("input[type=range]") ?? cell.querySelector("select");
    const picture = () => cell.querySelector(".wb-live .wb-panes")?.innerHTML
        ?? cell.querySelector("img")?.src;
    const [before, began] = [picture(), performance.now()];
    control.value = block;
    const event = control.type === "range" ? "input" : "change";
    control.dispatchEvent(new Event(event, {{bubbles: true}}));
    await until(cell, () => picture() && picture() !== before);
    return (performance.now() - began) / 1000;
}}"""
SHOW = f"""async (cell, table) => {{ {PAINTED}
    const began = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    await until(cell, () => cell.querySelector(`.wb-live table[aria-label=${{table}}] tbody tr`));
    return (performance.now() - began) / 1000;
}}"""


def controls(notebook: Any) -> bool:
    cells = {"ours": "recorded()", "usual": USUAL, "trimmed": TRIMMED}
    shown = {name: notebook.run(code) for name, code in cells.items()}
    for cell in shown.values():
        cell.locator(".wb-live, img").first.wait_for()
    times: dict[str, list[float]] = {name: [] for name in cells}
    chance = random.Random(0)
    for change in range(CHANGES):
        for name in chance.sample(list(cells), len(cells)):
            shown[name].locator(".wb-live .wb-panes, img").first.scroll_into_view_if_needed()
            time.sleep(0.15)
            times[name].append(shown[name].evaluate(CHANGE, 32 * (7 * (change + 1) % 32 + 1)))
    ours, usual, trimmed = (statistics.median(each) for each in times.values())
    what = "A control reaches the screen"
    met = report(what, ours, "interactive + wb.plot", usual, 0.5, "ms")
    return report(what, ours, "Image + a kept figure", trimmed, 0.5, "ms") and met


def made_up_sweep(size: int) -> bytes:
    """Five parameters that vary and one that does not, seven samples a trial, and 3% failed."""
    chance, trials = random.Random(0), []
    for number in range(size):
        config = wb.Config(
            {n: 2 ** (number // 10**p % 10) for p, n in enumerate("ABCDE")} | {"F": 1}
        )
        median = chance.lognormvariate(-7, 0.6)
        samples = tuple(median * chance.gauss(1, 0.01) for _ in range(7))
        facts = {"grid": (64, 1, 1), "block": (256, 1, 1), "registers": 32, "occupancy": 0.5}
        ok = wb.Trial(config, "ok", "", samples, **facts)
        trials.append(ok if number % 30 else wb.Trial(config, "invalid", "It does not fit."))
    sweep = wb.Sweep(tuple(trials), "k", "made up", False, "", "", start=trials[1], source="")
    return sweep_file.dumps(sweep)


def first_pages(notebook: Any) -> bool:
    sizes = (100_000, 1_000)
    times, loads = ({size: list[float]() for size in sizes} for _ in range(2))
    for size in sizes:
        (notebook.folder / f"{size}.jsonl").write_bytes(made_up_sweep(size))
    for _ in range(SHOWINGS):
        for size in sizes:
            notebook.clear()
            # Nothing is left of the last sweep, and nothing has been worked out of this one.
            notebook.run("ipywidgets.Widget.close_all(); sweep = None\n%reset -f out")
            began = time.perf_counter()
            notebook.run(f"sweep = wb.load('{size}.jsonl')")
            loads[size].append(time.perf_counter() - began)
            cell = notebook.add("sweep")
            time.sleep(0.5)
            times[size].append(cell.evaluate(SHOW, "trials"))
    large, small = (statistics.median(each) for each in loads.values())
    report("Loading 100,000 trials", large, "1,000 trials", small, None, "ms")
    large, small = (statistics.median(each) for each in times.values())
    return report("First page of 100,000 trials", large, "1,000 trials", small, 3, "ms")


def main() -> int:
    with tempfile.TemporaryDirectory() as home, lab.opened(Path(home)) as notebook:
        notebook.new_notebook()
        notebook.run(SETUP)
        return 0 if all([controls(notebook), first_pages(notebook)]) else 1


if __name__ == "__main__":
    sys.exit(main())
