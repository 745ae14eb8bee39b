"""Small pieces of HTML. Text is escaped unless it is already `Html`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is safe to put in a page."""

    __slots__ = ()


def join(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, css: str = "", /, *children: object, **attributes: object) -> Html:
    pairs = {"class": css, **attributes} if css else attributes
    spelt = "".join(f' {k.replace("_", "-")}="{escape(str(v))}"' for k, v in pairs.items())
    return Html(f"<{name}{spelt}>{join(children)}</{name}>")


def title(name: str, *facts: str) -> Html:
    return tag("div", "wb-title", tag("strong", "", name), *(tag("span", "", f) for f in facts))


def section(heading: str, *children: object) -> Html:
    return tag("section", "", tag("div", "wb-heading", heading), *children)


def note(text: str, css: str = "") -> Html:
    return tag("div", f"wb-note {css}".strip(), text)


def facts(*pairs: tuple[str, object]) -> Html:
    cells = (tag("div", "", tag("span", "", name), tag("b", "", value)) for name, value in pairs)
    return tag("div", "wb-facts", *cells)


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[str] = ()
) -> Html:
    def row(cell: str, values: Sequence[object]) -> Html:
        pairs = zip(columns, values, strict=True)
        return tag("tr", "", *(tag(cell, "wb-number" * (c in numeric), v) for c, v in pairs))

    body = tag("tbody", "", *(row("td", values) for values in rows))
    return tag("div", "wb-scroll", tag("table", "", tag("thead", "", row("th", columns)), body))
