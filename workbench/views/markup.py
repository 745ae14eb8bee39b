"""Small pieces of HTML. Text is escaped unless it is already `Html`."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape


class Html(str):
    """Markup that is safe to put in a page."""

    __slots__ = ()


def join(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, css: str = "", /, *children: object, **attributes: object) -> Html:
    """Return an element. An attribute that is None is left out."""
    opening = f' class="{escape(css)}"' if css else ""
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{escape(str(value))}"'
    closing = "" if name in ("input", "img") else f"{join(children)}</{name}>"
    return Html(f"<{name}{opening}>{closing}")


def div(css: str, *children: object, **attributes: object) -> Html:
    return tag("div", css, *children, **attributes)


def code(text: object) -> Html:
    return tag("code", "", text)


def badge(text: str, tone: str = "grey", hint: str | None = None) -> Html:
    return tag("span", f"wb-badge wb-{tone}", text, title=hint)


def timed_on(device: str, emulated: bool) -> Html:
    return badge("CPU device: times are emulated", "amber") if emulated else badge(device)


def key(text: str, tone: str) -> Html:
    """A legend's entry: a colour's swatch, and its meaning."""
    return tag("span", f"wb-key wb-{tone}", " ", text)


def note(*children: object) -> Html:
    return div("wb-note", *children)


def placeholder(text: str) -> Html:
    """A box that says why there is nothing to show."""
    return div("wb-empty", note(text))


def copy_button(label: str, text: str) -> Html:
    return tag("button", "wb-button", label, type="button", data_copy=text)


def warning(text: str) -> Html:
    return div("wb-callout wb-amber", text, role="note")


def error(text: str) -> Html:
    return div("wb-callout wb-red", text, role="alert")


def key_values(pairs: Iterable[tuple[str, object]]) -> Html:
    cells = (div("", tag("span", "", name), " ", tag("b", "", value)) for name, value in pairs)
    return div("wb-key-values", *cells)
