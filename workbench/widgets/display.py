"""Shows a panel as the output of a notebook cell, or a preview of it while the cell runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from workbench.widgets.core import assets, notebook
from workbench.widgets.core.page import Rendering
from workbench.widgets.core.part import Part

_PREVIEW_SECONDS = 0.5


def display_panel(make_root: Callable[[], Part], text: Callable[[], str]) -> None:
    """Show a live panel, or a static one without anywidget, or text outside Jupyter."""
    if not notebook.has_kernel():
        print(text())
        return
    from IPython.display import display

    if find_spec("anywidget"):
        from workbench.widgets.core.panel import Panel

        panel = Panel(make_root(), text)
        panel._ipython_display_()
        notebook.cells().when_run_again(panel.close)
    else:
        page = assets.static_page(Rendering(live=False).embed(make_root()))
        display({"text/html": page, "text/plain": text()}, raw=True)


@contextmanager
def previewing(make_root: Callable[[], Part]) -> Iterator[Callable[[], None]]:
    """Give a function that draws a static panel again, if that is due. It is gone at the end."""
    from IPython.display import DisplayHandle

    handle, is_shown = DisplayHandle(), False
    due = time.monotonic() + _PREVIEW_SECONDS

    def update() -> None:
        nonlocal due, is_shown
        if notebook.has_kernel() and (began := time.monotonic()) > due:
            page = assets.static_page(Rendering(live=False).embed(make_root()))
            (handle.update if is_shown else handle.display)({"text/html": page}, raw=True)
            # Drawing takes at most a tenth of the time.
            due, is_shown = began + max(_PREVIEW_SECONDS, 10 * (time.monotonic() - began)), True

    try:
        yield update
    finally:
        if is_shown:
            handle.update({"text/plain": ""}, raw=True)
