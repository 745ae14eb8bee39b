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
from workbench.views.live_entries import variable_names
from workbench.widgets.core import assets, notebook
from workbench.widgets.core.event_router import EventRouter, Message
from workbench.widgets.core.part import Download, Part

if TYPE_CHECKING:
    from collections.abc import Callable

    import pandas as pd


@cache
def _open_panels() -> weakref.WeakSet[Panel]:
    notebook.cells().after_each.append(_mark_stale)
    return weakref.WeakSet()


def _mark_stale(but: Panel | None = None) -> None:
    """Any cell, edit or task may change what other panels show. Those in view then refresh."""
    for panel in list(_open_panels()):
        if panel is not but:
            panel.send({"stale": True})


class Panel(anywidget.AnyWidget):  # type: ignore[misc]
    """A live panel, from `wb.show`. It is a widget, and holds its arrays until closed."""

    _esm, _css = assets.script(), assets.style()

    def __init__(self, root: Part, describe: Callable[[], str]) -> None:
        super().__init__()
        self._router: EventRouter | None = EventRouter(root)
        self._describe = describe
        self._displays: list[Any] = []
        self._copied = ""
        # Whether the page can put the static copy in its notebook, which also works after a reload.
        self._page_writes_copy = False
        # What is put off while a task runs or a slider is dragged.
        self._copy_is_behind = self._others_are_behind = False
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
        """The tables of all its tabs, by name, filtered and sorted as shown, with every page."""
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
        reply: Message = {"done": message.get("view")}
        try:
            reply |= self.answer(message)
        except KeyboardInterrupt:
            router.stop()
            reply["stale"] = True
        finally:
            data = reply.pop("data", None)
            self.send(reply, None if data is None else [data])

    def answer(self, message: Message) -> Message:
        """Handle one of the page's messages, and return the reply.

        A `passing` event is one of many, as from a slider. A refresh follows the last.
        """
        router, action, outcome = self.router, message["act"], None
        if action == "hello":
            self._page_writes_copy = bool(message.get("writes_copy"))
        elif action != "refresh":
            # A replay's capture and its timing must not overlap a cell's work.
            ready = notebook.cells().idle
            outcome = router.act(message["to"], action, list(map(str, message["args"])), ready)
        if isinstance(outcome, Part):
            return router.changes(outcome)
        reply = router.changes(whole=action == "hello")
        if isinstance(outcome, Download):
            reply |= {"download": outcome.name, "data": outcome.data}
        self._copy_is_behind |= bool(reply["parts"]) and action != "hello"
        self._others_are_behind |= action not in ("hello", "refresh")
        if not (reply["running"] or message.get("passing")):
            reply |= self._catch_up()
        return reply

    def _catch_up(self) -> Message:
        """Tell the other panels of a change, and renew the static copy."""
        if self._others_are_behind:
            self._others_are_behind = False
            _mark_stale(but=self)
        behind, self._copy_is_behind = self._copy_is_behind, False
        if not (behind and self._displays):
            return {}
        if (copy := self.static_copy())["text/html"] == self._copied:
            return {}
        self._copied = copy["text/html"]
        if self._page_writes_copy:
            return {"copy": copy}
        for handle in self._displays:
            handle.update(copy, metadata=self._copy_metadata, raw=True)
        return {}

    def static_copy(self) -> dict[str, str]:
        """Return the panel without its controls, by media type."""
        router = self.router
        page = assets.static_page(router.snapshot().html[router.root.id], router.root.id)
        return {"text/html": page, "text/plain": self._describe()}

    @property
    def _copy_metadata(self) -> dict[str, str]:
        return {"workbench_copy_of": self.router.root.id}

    def _ipython_display_(self) -> None:
        """Show the widget, and a static copy that it hides. The copy outlives the kernel."""
        if not notebook.has_kernel():
            print(self._describe())
            return
        copy, (widget, metadata) = self.static_copy(), self._repr_mimebundle_()
        display({**widget, "text/plain": ""}, metadata=metadata, raw=True)
        self._copied = copy["text/html"]
        notebook.cells().once_run_again(self._close_if_unused)
        self._displays.append(
            display(copy, metadata=self._copy_metadata, raw=True, display_id=True)
        )

    def _close_if_unused(self) -> None:
        if len(self._displays) == 1 and id(self) not in variable_names():
            self.close()

    def close(self) -> None:
        """Stop its work, and release its object, its arrays and its copies of them."""
        # ipywidgets also calls this when it collects a panel, even one that was never finished.
        if router := getattr(self, "_router", None):
            self._router, self._describe = None, partial(str, "A closed panel")
            router.stop()
            _open_panels().discard(self)
            self.layout.close()
        super().close()

    def __repr__(self) -> str:
        return self._describe()
