"""The widget that shows a tree of parts."""

from __future__ import annotations

import weakref
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import anywidget
from IPython.display import display

from workbench.errors import ArgumentValueError
from workbench.model.results.sweep import Sweep
from workbench.views.charts.chart import Plots
from workbench.widgets.core import assets, notebook
from workbench.widgets.core.event_router import EventRouter, Message
from workbench.widgets.core.part import Part

if TYPE_CHECKING:
    from collections.abc import Callable

    import pandas as pd


@cache
def _open_panels() -> weakref.WeakSet[Panel]:
    """The open panels. After each cell they are marked stale, and those in view then refresh."""
    panels: weakref.WeakSet[Panel] = weakref.WeakSet()

    def mark_stale() -> None:
        for panel in list(panels):
            panel.send({"stale": True})

    notebook.cells().after_each.append(mark_stale)
    return panels


class Panel(anywidget.AnyWidget):  # type: ignore[misc]
    """A live panel, from `wb.show`. It is a widget, and holds its arrays until closed."""

    _esm, _css = assets.script(), assets.style()

    def __init__(self, root: Part, describe: Callable[[], str]) -> None:
        super().__init__()
        self._router: EventRouter | None = EventRouter(root, self.send)
        self._describe = describe
        self._copies: list[Any] = []
        self._copied = ""
        self.on_msg(self._received)
        _open_panels().add(self)

    @property
    def router(self) -> EventRouter:
        """The panel's state and its events, for the rest of this package."""
        if self._router is None:
            raise ArgumentValueError("This panel has been closed.")
        return self._router

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that it shows, by name, filtered and sorted as shown, with every page."""
        return {name: frame() for name, frame in self.router.snapshot().tables.items()}

    @property
    def sweep(self) -> Sweep | None:
        """The sweep that it shows, such as the result of its Tune button, or None."""
        results = (part.result for part in self.router.snapshot().parts.values())
        return next((each for each in results if isinstance(each, Sweep)), None)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for its Replay or Tune to end. Return False if `timeout` seconds pass first."""
        return self.router.wait(timeout)

    def shown_plots(self) -> Plots:
        """Return the plots that it shows, for `wb.plot`."""
        return self.router.snapshot().plots

    def _received(self, _: object, message: Message, buffers: object = ()) -> None:
        if (router := self._router) is None:
            return
        try:
            match message["act"]:
                case "hello":
                    router.redraw(whole=True)
                case "refresh":
                    router.refresh()
                case "settle":
                    self._update_copies()
                case action:
                    # A replay's capture and its timing must not overlap a cell's work.
                    ready = notebook.cells().idle
                    router.act(message["to"], action, list(map(str, message["args"])), ready)
        finally:
            self.send({"done": message.get("view")})

    def _copy(self) -> dict[str, str]:
        router = self.router
        page = assets.static_page(router.snapshot().html[router.root.id], router.root.id)
        return {"text/html": page, "text/plain": self._describe()}

    def _update_copies(self) -> None:
        if self._copies and (copy := self._copy())["text/html"] != self._copied:
            self._copied = copy["text/html"]
            for handle in self._copies:
                handle.update(copy, raw=True)

    def _ipython_display_(self) -> None:
        """Show the widget, and a static copy that it hides. The copy outlives the kernel."""
        if not notebook.has_kernel():
            print(self._describe())
            return
        copy, (widget, metadata) = self._copy(), self._repr_mimebundle_()
        display({**widget, "text/plain": ""}, metadata=metadata, raw=True)
        self._copied = copy["text/html"]
        self._copies.append(display(copy, raw=True, display_id=True))

    def close(self) -> None:
        """Stop its work, and release its object, its arrays and its copies of them."""
        # ipywidgets also calls this when it collects a panel, even one that was never finished.
        if router := getattr(self, "_router", None):
            self._router, self._describe = None, partial(str, "A closed panel")
            router.close()
            _open_panels().discard(self)
            self.layout.close()
        super().close()

    def __repr__(self) -> str:
        return self._describe()
