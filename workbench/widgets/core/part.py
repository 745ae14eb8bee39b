"""A part of a panel, and the page that it writes its controls, plots and tables on."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from workbench.errors import WorkbenchError
from workbench.views.charts import svg
from workbench.views.charts.chart import Chart, Plots
from workbench.views.markup import Html, div, error, join, placeholder, tag, warning

if TYPE_CHECKING:
    import pandas as pd

_numbers = itertools.count()

# Pieces of a page, in order. Any that is not `Html` is escaped.
Fragments = Iterable[object]


class Problem(NamedTuple):
    """An event that was refused. `args` end with what was typed, if anything was.

    `remedy` stops whatever stood in its way.
    """

    action: str
    args: tuple[str, ...]
    message: str
    remedy: Callable[[], object] | None = None


def explained(failure: BaseException) -> str:
    ours = isinstance(failure, WorkbenchError)
    return str(failure) if ours else f"{type(failure).__name__}: {failure}"


class Part(ABC):
    """A region of a panel, which renders itself and handles its events.

    An event named "x" calls `on_x` with text arguments. A handler returns None to redraw the whole
    panel, a `Part` to redraw only that, or a `Task` to start.
    """

    # The events that run the launch, and whether this part's boxes edit it.
    launching: Collection[str] = ()
    edits = False

    def __init__(self) -> None:
        self.id = f"p{next(_numbers)}"
        self.problem: Problem | None = None
        self.warnings: list[str] = []
        self.folded: set[str] = set()

    @abstractmethod
    def render(self, page: Page) -> Fragments: ...

    @property
    def summary(self) -> str:
        """The few words beside its heading, where it is a section."""
        return ""

    @property
    def result(self) -> object:
        """The result that it shows, if the panel is to give that to the user's code."""
        return None

    @property
    def polling(self) -> bool:
        """Whether `poll` is to be called periodically."""
        return False

    def poll(self) -> bool:
        """Read what has changed outside this process, and tell whether anything has."""
        return False

    @property
    def holds_refused_text(self) -> bool:
        return bool(self.problem and self.problem.args)

    def on_dismiss(self) -> None:
        """Like any event, this clears the part's problem."""
        return

    def on_remedy(self) -> None:
        if self.problem and self.problem.remedy:
            self.problem.remedy()

    def on_fold(self, name: str) -> None:
        self.folded ^= {name}


@dataclass
class Rendering:
    """What one pass over some parts made. Unless it is `live`, it has no controls."""

    live: bool
    parts: dict[str, Part] = field(default_factory=dict)
    html: dict[str, Html] = field(default_factory=dict)
    tables: dict[str, Callable[[], pd.DataFrame]] = field(default_factory=dict)
    plots: Plots = field(default_factory=dict)

    def embed(self, part: Part) -> Html:
        """Render a part. A live one is sent separately when it changes, so it leaves a slot."""
        page = Page(self, part)
        try:
            body = join(part.render(page))
        except Exception as failure:
            body = error(explained(failure))
        self.parts[part.id], self.html[part.id] = part, join([body, page.messages()])
        return div("", data_part=part.id) if self.live else self.html[part.id]


class Page:
    """Builds the controls, sections and plots of one part, which receives their events."""

    def __init__(self, rendering: Rendering, part: Part) -> None:
        self.live, self.embed = rendering.live, rendering.embed
        self._rendering, self._part, self._messages_shown = rendering, part, False

    def target(self, action: str, arg: object = None) -> dict[str, object]:
        """Return the attributes that make an element send an event."""
        return {"data_to": self._part.id, "data_act": action, "data_arg": arg} if self.live else {}

    def messages(self) -> Html:
        """Return the part's error and warnings, unless they are on the page already."""
        if self._messages_shown or not self.live:
            return Html()
        self._messages_shown, problem = True, self._part.problem
        shown = [error(problem.message)] if problem else []
        if problem and problem.remedy:
            shown.append(self.button("Stop it", "remedy"))
        return join([*shown, *map(warning, self._part.warnings)])

    def bar(self, *controls: object) -> Html:
        """A row of controls. The part's error and warnings go right under it."""
        return join([div("wb-bar", *controls), self.messages()]) if self.live else Html()

    def button(
        self,
        text: str,
        action: str,
        arg: object = None,
        css: str = "",
        off: bool = False,
        hint: str | None = None,
    ) -> Html:
        """A button. One that is `off` is still focusable, so that pressing it keeps the focus."""
        if not self.live:
            return Html()
        state = {"aria_disabled": "true"} if off else self.target(action, arg)
        return tag("button", f"wb-button {css}".strip(), text, type="button", title=hint, **state)

    def entry(
        self, name: str, action: str, arg: str | None, text: str, **attributes: object
    ) -> Html:
        """A text box. After a refusal it keeps what was typed, to be corrected."""
        problem, given = self._part.problem, () if arg is None else (arg,)
        if problem and (problem.action, problem.args[:-1]) == (action, given):
            text, attributes["aria_invalid"] = problem.args[-1], "true"
        attributes = {"type": "text", "spellcheck": "false", "autocomplete": "off", **attributes}
        return tag(
            "input", "", value=text, aria_label=name, **self.target(action, arg), **attributes
        )

    def field(
        self, name: str, action: str, text: str, width: int, hint: str = "", arg: str | None = None
    ) -> Html:
        box = self.entry(name, action, arg, text, style=f"width:{width + 2}ch", placeholder=hint)
        return tag("label", "", name, box)

    def toggle(self, name: str, action: str, on: bool, hint: str | None = None) -> Html:
        box = tag("input", "", type="checkbox", checked="" if on else None, **self.target(action))
        return tag("label", "", box, name, title=hint)

    def choice(
        self, name: str, action: str, options: Sequence[str], chosen: str, arg: str | None = None
    ) -> Html:
        items = (
            tag("option", "", o, value=o, selected="" if o == chosen else None) for o in options
        )
        menu = tag("select", "", *items, aria_label=name, **self.target(action, arg))
        return tag("label", "", name, menu)

    def tabs(
        self, action: str, names: Mapping[str, str], chosen: str, css: str = "wb-tabs"
    ) -> Html:
        def tab(name: str) -> Html:
            selected, target = name == chosen, self.target(action, name)
            state = {"aria_selected": str(selected).lower(), "tabindex": 0 if selected else -1}
            return tag("button", "", names[name], type="button", role="tab", **state, **target)

        return div(css, *map(tab, names), role="tablist") if self.live else Html()

    def section(self, name: str, summary: str, body: Part | Callable[[Page], Fragments]) -> Html:
        """A section that folds under its heading. A folded one is not rendered."""
        shown = name not in self._part.folded
        words = tag("b", "", name), " ", tag("span", "", summary)
        if self.live:
            state = {"aria_expanded": str(shown).lower(), **self.target("fold", name)}
            heading = tag("button", "wb-heading", *words, type="button", **state)
        else:
            heading = div("wb-heading", *words)
        if not shown:
            return tag("section", "", heading)
        content = [self.embed(body)] if isinstance(body, Part) else body(self)
        return tag("section", "", heading, div("wb-body", *content))

    def plot(
        self, name: str, charts: list[Chart], picked: Collection[object] = (), css: str = ""
    ) -> Html:
        """Picking a mark sends "pick", and a lattice's cells send "point" and "zoom"."""
        self._rendering.plots.setdefault(name, lambda: charts)
        drawn = join(svg.draw(chart, self.live, picked) for chart in charts)
        group: dict[str, object] = {}
        if ' data-pick="' in drawn:
            group = {
                "data_roving": "",
                "tabindex": 0,
                "role": "group",
                "aria_label": f"{name} plot",
            }
        return div(css, drawn, **self.target("pick"), **group)

    def plot_or_reason(
        self,
        name: str,
        make: Callable[[], list[Chart]],
        picked: Collection[object] = (),
        css: str = "",
    ) -> Html:
        try:
            return self.plot(name, make(), picked, css)
        except WorkbenchError as reason:
            return placeholder(str(reason))

    def offer(self, name: str, frame: Callable[[], pd.DataFrame]) -> None:
        """Make a table that is on the page available as a DataFrame."""
        self._rendering.tables.setdefault(name, frame)


def title(kind: str, name: str, *remarks: object) -> Html:
    """Return the heading of an object's panel."""
    words = [tag("span", "wb-kind", kind)]
    if name:
        words.append(tag("strong", "", name))
    words += [tag("span", "", each) for each in remarks if each]
    return div("wb-title", Html(" ".join(words)))
