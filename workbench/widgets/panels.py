"""Live panels: an object's page, with controls under it. They are built once and then updated."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w

from workbench.errors import ArgumentValueError, WorkbenchError
from workbench.model.packet import value_text
from workbench.model.signature import Parameter
from workbench.model.sweep import RIGHT, Sweep
from workbench.model.text import duration
from workbench.model.timing import EMULATION_NOTE, Timing
from workbench.model.types import Scalar
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.runtime.timer import replay
from workbench.views.markup import note, tag
from workbench.views.pages import page_of, sweep_rows
from workbench.widgets.style import ROOT_CLASSES, style

_MAX_FIELDS = 12


def panel_for(obj: object) -> Panel:
    for kind, panel in (
        (Launch, LaunchPanel),
        (Graph, GraphPanel),
        (LaunchLog, LogPanel),
        (Sweep, SweepPanel),
    ):
        if isinstance(obj, kind):
            return panel(obj)
    return Panel(obj)


def _close(widget: Any) -> None:
    for child in getattr(widget, "children", ()):
        _close(child)
    for part in (widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()
    w.Widget.close(widget)


def _row(*children: Any) -> Any:
    return w.HBox(children).add_class("wb-controls")


class Panel(w.VBox):  # type: ignore[misc]
    """An object's page. `close()` frees every widget in it, and lets go of the object."""

    def __init__(self, subject: Any) -> None:
        page = page_of(subject)
        super().__init__()
        self.subject, self.page, self.problem = subject, w.HTML(page), w.HTML()
        self.children = [w.HTML(style()), self.page, *self._controls(), self.problem]
        for css in (*ROOT_CLASSES, "wb-live"):
            self.add_class(css)

    def _controls(self) -> list[Any]:
        return []

    def _refresh(self) -> None:
        self.page.value = page_of(self.subject)

    def _attempt(self, action: Callable[[], object]) -> None:
        """Jupyter would send a callback's error to its log, where nobody looks."""
        try:
            action()
            self.problem.value = ""
        except (Exception, KeyboardInterrupt) as error:
            kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
            self.problem.value = tag("div", "wb-error", f"{kind}{error}", role="alert")

    def close(self) -> None:
        # ipywidgets also calls this when it collects a panel, even one that was never finished.
        if getattr(self, "comm", None) is not None:
            _close(self)
            self.subject = None

    def __repr__(self) -> str:
        return f"<Panel of {type(self.subject).__name__}>"


class ReplayPanel(Panel):
    def _replay_row(self, *before: Any) -> Any:
        self.button = w.Button(
            description="Replay",
            button_style="primary",
            icon="play",
            tooltip="Launch a captured graph. It writes to your arrays.",
        )
        self.outcome, self._running, self._replays = w.HTML(), threading.Lock(), 0
        self.button.on_click(self._pressed)
        return _row(*before, self.button, self.outcome)

    def _work(self) -> Launch | Graph:
        work: Launch | Graph = self.subject
        return work

    def _pressed(self, _: object) -> None:
        if not self._running.acquire(blocking=False):
            return
        self.button.disabled = True
        try:
            self._attempt(self._replay)
        finally:
            self.button.disabled = False
            self._running.release()

    def _replay(self) -> None:
        timing = replay(self._work())
        self._replays += 1
        self.outcome.value = note(f"Replay {self._replays}: {_summary(timing)}")
        self._refresh()


def _summary(timing: Timing) -> str:
    if timing.emulated:
        return f"{duration(timing.median)} ({EMULATION_NOTE})"
    return f"{duration(timing.median)} on the GPU, {duration(timing.host)} on the host"


class LaunchPanel(ReplayPanel):
    """Scalars are edited as text, since a number field would round a 64-bit integer."""

    def _controls(self) -> list[Any]:
        scalars = [p for p in self.subject.packet.signature if isinstance(p.type, Scalar)]
        self.fields: dict[Parameter, Any] = {}
        self._showing = False
        for parameter in scalars[:_MAX_FIELDS]:
            text = value_text(self.subject.packet, parameter)
            field = w.Text(text, description=parameter.name, continuous_update=False)
            field.observe(lambda change, p=parameter: self._edited(p, change.new), "value")
            self.fields[parameter] = field
        return [_row(*self.fields.values()), self._replay_row()]

    def _edited(self, parameter: Parameter, text: str) -> None:
        if not self._showing:
            self._attempt(lambda: self.subject.set_param_by_name(parameter.name, _number(text)))
            self._refresh()

    def _refresh(self) -> None:
        super()._refresh()
        self._showing = True
        try:
            for parameter, field in self.fields.items():
                field.value = value_text(self.subject.packet, parameter)
        finally:
            self._showing = False


def _number(text: str) -> int | float:
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    for parse in (int, lambda digits: int(digits, 16) if "0x" in digits else float(digits)):
        try:
            number: int | float = parse(word)
        except ValueError:
            continue
        return number
    raise ArgumentValueError(f"{text!r} is not a number. Write one such as 42, 0x2a or 2.5.")


class PickingPanel(ReplayPanel):
    """A table, and under it the launch of the row that is picked."""

    noun = "Row"

    def _rows(self) -> Sequence[Any]:
        raise NotImplementedError

    def _picked(self) -> Launch:
        """Return the picked row's launch, or raise with the reason why it has none."""
        rows = self._rows()
        if self.picker.value >= len(rows):
            raise ArgumentValueError("There is nothing here to show or replay.")
        row = rows[self.picker.value]
        if not isinstance(row, Launch):
            raise ArgumentValueError("Only a kernel launched by wb.launch has a packet to show.")
        return row

    def _work(self) -> Launch | Graph:
        return self._picked()

    def _controls(self) -> list[Any]:
        self.picker = w.BoundedIntText(0, max=max(len(self._rows()) - 1, 0), description=self.noun)
        self.detail = w.HTML().add_class("wb-picked")
        controls = [self._replay_row(self.picker), self.detail]
        self.picker.observe(lambda _: self._attempt(self._show_picked), "value")
        self._show_picked()
        return controls

    def _show_picked(self) -> None:
        try:
            self.detail.value = page_of(self._picked())
        except WorkbenchError as error:
            self.detail.value = note(str(error))
            self._allow_replay(False)
        else:
            self._allow_replay(True)

    def _allow_replay(self, allowed: bool) -> None:
        self.button.disabled = not allowed

    def _refresh(self) -> None:
        self._show_picked()


class LogPanel(PickingPanel):
    noun = "Launch"

    def _rows(self) -> Sequence[Any]:
        log: LaunchLog = self.subject
        return log


class GraphPanel(PickingPanel):
    """Replay launches the whole graph, whichever node is shown."""

    noun = "Node"

    def _rows(self) -> Sequence[Any]:
        graph: Graph = self.subject
        return graph.nodes

    _work = ReplayPanel._work

    def _allow_replay(self, allowed: bool) -> None:
        self.button.disabled = self.subject._link.executable is None

    def _refresh(self) -> None:
        Panel._refresh(self)
        self._show_picked()


class SweepPanel(PickingPanel):
    def _rows(self) -> Sequence[Any]:
        return sweep_rows(self.subject)

    def _picked(self) -> Launch:
        start, rows = self.subject.launch, self._rows()
        if start is None:
            raise ArgumentValueError("Replay is off: this sweep has no kernel or arrays to launch.")
        if not rows:
            raise ArgumentValueError("There is nothing here to show or replay.")
        trial = rows[self.picker.value]
        if trial.status not in RIGHT:
            raise ArgumentValueError(f"Replay is off for this row ({trial.status}). {trial.reason}")
        launch: Launch = start._copy(Launch)
        launch._configure(trial.config)
        return launch
