"""Shows a panel as the output of a notebook cell."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec

from workbench.widgets.core import assets, notebook
from workbench.widgets.core.page import Rendering
from workbench.widgets.core.part import Part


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
