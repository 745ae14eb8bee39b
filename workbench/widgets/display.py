"""What ending a cell with one of our objects shows."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from IPython import get_ipython
from IPython.display import display

from workbench.kernels.registry import registry
from workbench.model.sweep import Sweep
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.views.markup import Html, tag
from workbench.views.pages import page_of
from workbench.widgets.style import ROOT_CLASSES, style


def panel_for(obj: object) -> Any:
    from workbench.widgets import panels

    return panels.panel_for(registry if obj is None else obj)


def display_object(obj: object) -> None:
    """Show a live panel if the object has controls, and a static page that outlives the kernel."""
    if not hasattr(get_ipython(), "kernel"):
        print(repr(obj))
        return
    live = isinstance(obj, Launch | Graph | LaunchLog | Sweep) and find_spec("ipywidgets")
    if live:
        panel = panel_for(obj)
        display(panel)
        page = panel.page.value
    else:
        page = page_of(obj)
    css = " ".join([*ROOT_CLASSES, "wb-static", *["wb-fallback"] * bool(live)])
    html = style() + tag("div", css, Html(page))
    display({"text/html": html, "text/plain": repr(obj)}, raw=True)
