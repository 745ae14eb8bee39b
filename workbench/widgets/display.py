"""Finds an object's panel, and shows it when the object ends a cell."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from workbench.errors import ArgumentTypeError
from workbench.runtime.launch.launch import Launch
from workbench.runtime.registry import registry
from workbench.views.summaries import text_of
from workbench.widgets.core import assets, notebook
from workbench.widgets.core.part import Part, Rendering
from workbench.widgets.panels.launch import LaunchView
from workbench.widgets.panels.sweep import SweepView
from workbench.widgets.panels.tuning import recipe_for
from workbench.widgets.panels.workbench import Workbench, view_of

if TYPE_CHECKING:
    from workbench.widgets.core.panel import Panel


def _root(obj: object, configs: Any, options: Mapping[str, Any]) -> Part:
    if configs is None and not options:
        return Workbench() if obj is None else view_of(obj)
    if not isinstance(obj, Launch):
        raise ArgumentTypeError(
            "Only a launch's panel takes configs and options for its Tune button."
        )
    return LaunchView(obj, tuner=SweepView(None, obj, recipe_for(obj, configs, options)))


def panel_for(obj: object, configs: Any = None, options: Mapping[str, Any] | None = None) -> Panel:
    from workbench.widgets.core.panel import Panel

    return Panel(
        _root(obj, configs, options or {}), partial(text_of, registry if obj is None else obj)
    )


def display_object(obj: object) -> None:
    if not hasattr(notebook.shell(), "kernel"):
        print(text_of(obj))
    elif find_spec("anywidget"):
        panel = panel_for(obj)
        panel._ipython_display_()
        notebook.cells().when_run_again(panel.close)
    else:
        from IPython.display import display

        page = assets.static_page(Rendering(live=False).embed(view_of(obj)))
        display({"text/html": page, "text/plain": text_of(obj)}, raw=True)
