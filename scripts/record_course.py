"""Runs the notebooks on a GPU, and keeps their measurements and small static outputs.

    python scripts/record_course.py [NOTEBOOK ...]

A cell that is skipped for lack of a library keeps the output that it had. With no GPU, only Warp's
cells get new outputs, since they use its CPU device anyway.
"""

from __future__ import annotations

import base64
import contextlib
import copy
import io
import os
import sys
import time
from pathlib import Path
from typing import Any

import nbclient
import nbformat
from PIL import Image

import workbench as wb
from workbench.teaching.measurements import RECORD
from workbench.widgets.magics import SKIPPED

NOTEBOOKS = Path(__file__).resolve().parent.parent / "notebooks"
_WIDEST = 760
_SETUP = f"""
import sys
sys.path.append({str(Path(__file__).resolve().parent)!r})
__import__("record_course").show_panels_plainly()
"""


def show_panels_plainly() -> None:
    """Run in the notebook. GitHub shows neither widgets nor styles, but does show text and PNGs."""
    from IPython import get_ipython
    from IPython.display import display

    from workbench.model.display import Displayable
    from workbench.widgets.core.panel import Panel

    def show(obj: Any) -> None:
        display({"text/plain": str(obj)}, raw=True)
        with contextlib.suppress(wb.WorkbenchError):
            display(wb.plot(obj))

    get_ipython().run_line_magic("matplotlib", "inline")
    Displayable._ipython_display_ = Panel._ipython_display_ = show


def _smaller(png: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    image.thumbnail((_WIDEST, 2 * _WIDEST))
    file = io.BytesIO()
    image.quantize(96, Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def record(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    ran = copy.deepcopy(notebook)
    ran.cells.insert(0, nbformat.v4.new_code_cell(_SETUP))
    nbclient.execute(ran, cwd=str(NOTEBOOKS), timeout=300, coalesce_streams=True)
    emulated = wb.get_device().emulated
    pairs = zip(notebook.cells, ran.cells[1:], strict=True)
    code = [(cell, new) for cell, new in pairs if cell.cell_type == "code"]
    for number, (cell, new) in enumerate(code, start=1):
        skipped = any(output.get("text", "").startswith(SKIPPED) for output in new.outputs)
        warp_here = emulated and cell.source.startswith("%%needs warp")
        if not skipped and (warp_here or not emulated):
            # With no GPU, Warp says so on stderr.
            cell.outputs = [o for o in new.outputs if not (warp_here and o.get("name") == "stderr")]
            for output in cell.outputs:
                if "image/png" in output.get("data", ()):
                    output.data["image/png"] = _smaller(output.data["image/png"])
                    output.metadata = {}
        cell.execution_count = number
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = number
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ[RECORD] = "1"
    for each in map(Path, sys.argv[1:] or sorted(NOTEBOOKS.glob("*.ipynb"))):
        began = time.perf_counter()
        record(each)
        print(f"{each.name}: {time.perf_counter() - began:.0f} s, {each.stat().st_size:,} bytes")
