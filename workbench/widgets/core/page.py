"""The page that a part writes its controls, plots and tables on."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.views.charts import svg
from workbench.views.charts.chart import Chart, Plots
from workbench.views.markup import Html, defined, div, error, join, placeholder, tag, warnings
from workbench.widgets.core.part import BoxKey, Fragments, Part, Verdict, explained

if TYPE_CHECKING:
    import pandas as pd

_UNIT_SPACE = re.compile(r"(?<=\d) (?=[mµ]?s\b)")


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
        self.parts[part.id] = part
        self.html[part.id] = join([body, page.messages(), page.refusals_out_of_sight()])
        return div("", data_part=part.id) if self.live else self.html[part.id]


class Page:
    """Builds the controls, sections and plots of one part, which receives their events."""

    def __init__(self, rendering: Rendering, part: Part) -> None:
        self.live, self.embed = rendering.live, rendering.embed
        self._rendering, self._part, self._messages_shown = rendering, part, False
        self._boxes_shown: set[BoxKey] = set()

    def target(self, action: str, arg: object = None) -> dict[str, object]:
        """Return the attributes that make an element send an event."""
        return {"data_to": self._part.id, "data_act": action, "data_arg": arg} if self.live else {}

    # Messages.

    def messages(self) -> Html:
        """Return the part's error and warnings, unless they are on the page already."""
        if self._messages_shown:
            return Html()
        self._messages_shown, problem = True, self._part.problem
        shown = [error(problem.message)] if problem else []
        if problem and problem.remedy:
            shown.append(self.button("Stop it", "remedy"))
        return join([*shown, warnings(self._part.warnings)])

    def _refusal(self, box: BoxKey, named: bool = False) -> Html:
        if (refusal := self._part.refused.get(box)) is None:
            return Html()
        target = self.target("discard", box[0]) | {"data_more": next(iter(box[1:]), None)}
        label = f"Discard the value of {refusal.name}"
        button = tag("button", "wb-link", "Discard", type="button", aria_label=label, **target)
        start = f"{refusal.name} = {refusal.text}: " if named else ""
        return div("wb-refusal", tag("span", "", start, refusal.message, role="alert"), " ", button)

    def refusals_out_of_sight(self) -> Html:
        hidden = self._part.refused.keys() - self._boxes_shown if self.live else ()
        return join(self._refusal(box, named=True) for box in sorted(hidden))

    def verdict(self, part: Part) -> Html:
        """Return a part's verdict. If finding it fails, the part's own rendering says why."""
        try:
            return headline(part.verdict)
        except Exception:
            return Html()

    # Controls.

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

    def _input(
        self, name: str, action: str, arg: str | None, text: str, attributes: dict[str, object]
    ) -> tuple[Html, Html]:
        """Return a box, and the reason why what was typed in it was refused, if it was."""
        box = (action,) if arg is None else (action, arg)
        self._part.boxes[box] = name
        self._boxes_shown.add(box)
        if refusal := self._part.refused.get(box):
            text, attributes["aria_invalid"] = refusal.text, "true"
        attributes = {"type": "text", "spellcheck": "false", "autocomplete": "off", **attributes}
        attributes |= self.target(action, arg)
        return tag("input", "", value=text, aria_label=name, **attributes), self._refusal(box)

    def entry(
        self, name: str, action: str, arg: str | None, text: str, **attributes: object
    ) -> Html:
        """A text box with no label."""
        return join(self._input(name, action, arg, text, attributes))

    def field(
        self,
        name: str,
        action: str,
        text: str,
        width: int | None = None,
        placeholder: str = "",
        arg: str | None = None,
        hint: str | None = None,
    ) -> Html:
        """A labelled box for `width` characters. With None, it takes the room that there is."""
        style = f"width:{width + 2}ch" if width else None
        attributes: dict[str, object] = {"style": style, "placeholder": placeholder}
        box, refusal = self._input(name, action, arg, text, attributes)
        words = tag("abbr", "", name, title=hint) if hint else defined(name)
        return join(
            [tag("label", "" if width else "wb-grow", tag("span", "", words), box), refusal]
        )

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

    # Contents.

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


def headline(verdict: Verdict | None) -> Html:
    if verdict is None:
        return Html()
    # A line must not break between a number and its unit.
    text = _UNIT_SPACE.sub("\N{NO-BREAK SPACE}", verdict.text)
    css = f"wb-verdict wb-toned wb-{verdict.tone}" if verdict.tone else "wb-verdict"
    return div(css, defined(text), role="status")


def title(kind: str, name: str, *remarks: object) -> Html:
    """Return the heading of an object's panel."""
    words = [tag("span", "wb-kind", kind)]
    if name:
        words.append(tag("strong", "", name))
    words += [tag("span", "", each) for each in remarks if each]
    return div("wb-title", Html(" ".join(words)))
