"""A part of a panel, and the page that it writes its controls, plots and tables on."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from workbench.errors import WorkbenchError
from workbench.views.charts import svg
from workbench.views.charts.chart import Chart
from workbench.views.markup import Html, div, error, join, note, tag, warning

if TYPE_CHECKING:
    import pandas as pd

_numbers = itertools.count()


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
    """An event named "x" calls `on_x` with text arguments.

    A handler returns None to have the whole panel drawn again, a `Part` to have only that drawn,
    or a `Task` to start.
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
    def render(self, page: Page) -> Html: ...

    @property
    def watching(self) -> bool:
        """Whether `look` is to be called now and then."""
        return False

    def look(self) -> bool:
        """Take in what has changed outside this process, and tell whether anything has."""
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
    plots: dict[str, Callable[[], list[Chart]]] = field(default_factory=dict)

    def embed(self, part: Part) -> Html:
        """A live part travels by itself, and only when it has changed, so it leaves a slot."""
        page = Page(self, part)
        try:
            body = part.render(page)
        except Exception as failure:
            body = error(explained(failure))
        self.parts[part.id], self.html[part.id] = part, join([body, page.messages()])
        return div("", data_part=part.id) if self.live else self.html[part.id]


class Page:
    """Writes for one part, which gets the events of these controls."""

    def __init__(self, rendering: Rendering, part: Part) -> None:
        self.live, self.embed = rendering.live, rendering.embed
        self._rendering, self._part, self._told = rendering, part, False

    def target(self, action: str, arg: object = None) -> dict[str, object]:
        """Return the attributes that make an element send an event."""
        return {"data_to": self._part.id, "data_act": action, "data_arg": arg} if self.live else {}

    def messages(self) -> Html:
        """Return the part's error and warnings, unless they are on the page already."""
        if self._told or not self.live:
            return Html()
        self._told, problem = True, self._part.problem
        said = [error(problem.message)] if problem else []
        said += [self.button("Stop it", "remedy")] if problem and problem.remedy else []
        return join([*said, *map(warning, self._part.warnings)])

    def bar(self, *controls: object) -> Html:
        """A row of controls. What went wrong in the part is said right under it."""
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
        """One that is off can still have the focus, so that pressing it does not lose it."""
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
        listed = (
            tag("option", "", o, value=o, selected="" if o == chosen else None) for o in options
        )
        return tag(
            "label",
            "",
            name,
            tag("select", "", *listed, aria_label=name, **self.target(action, arg)),
        )

    def tabs(
        self, action: str, names: Mapping[str, str], chosen: str, css: str = "wb-tabs"
    ) -> Html:
        def tab(name: str) -> Html:
            state = {"aria_selected": str(name == chosen).lower(), "tabindex": -(name != chosen)}
            return tag(
                "button",
                "",
                names[name],
                type="button",
                role="tab",
                **state,
                **self.target(action, name),
            )

        return div(css, *map(tab, names), role="tablist") if self.live else Html()

    def section(self, name: str, summary: str, body: Callable[[], object]) -> Html:
        """A heading that folds. A folded section is not worked out."""
        shown = name not in self._part.folded
        words = tag("b", "", name), " ", tag("span", "", summary)
        if self.live:
            state = {"aria_expanded": str(shown).lower(), **self.target("fold", name)}
            heading = tag("button", "wb-heading", *words, type="button", **state)
        else:
            heading = div("wb-heading", *words)
        return tag("section", "", heading, div("wb-body", body()) if shown else "")

    def plot(
        self, name: str, charts: list[Chart], picked: Collection[object] = (), css: str = ""
    ) -> Html:
        """Picking a mark sends "pick", and a lattice's cells send "point" and "zoom"."""
        self._rendering.plots.setdefault(name, lambda: charts)
        drawn = join(svg.draw(chart, self.live, picked) for chart in charts)
        group = {}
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
            return div("wb-empty", note(str(reason)))

    def offer(self, name: str, frame: Callable[[], pd.DataFrame]) -> None:
        """Make a table that is on the page available as a DataFrame."""
        self._rendering.tables.setdefault(name, frame)


def title(kind: str, name: str, *remarks: object) -> Html:
    """Head an object's panel."""
    words = [tag("span", "wb-kind", kind), *[tag("strong", "", name)] * bool(name)]
    words += [tag("span", "", each) for each in remarks if each]
    return div("wb-title", Html(" ".join(words)))
