"""Small pieces of HTML. Text is escaped unless it is already `Html`."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from workbench.model.results.diagnostics import casts_doubt
from workbench.model.results.sweep import UNKNOWN_DEVICE
from workbench.views import glossary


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
    if emulated:
        return badge("CPU device: times are emulated", hint="They say nothing about a GPU.")
    return Html() if device == UNKNOWN_DEVICE else badge(device)


def defined(text: object) -> Html:
    """Return text in which the first use of each technical term has its definition as a tip."""
    if isinstance(text, Html):
        return text
    text, pieces, at, seen = str(text), list[object](), 0, set[int]()
    for match in glossary.PATTERN.finditer(text):
        if (term := match.lastindex) and term not in seen:
            definition = glossary.DEFINITIONS[term - 1]
            pieces += text[at : match.start()], tag("abbr", "", match[0], title=definition)
            at = match.end()
            seen.add(term)
    return join([*pieces, text[at:]])


def key(text: str, tone: str) -> Html:
    """A legend's entry: a colour's swatch, and its meaning."""
    return tag("span", f"wb-key wb-{tone}", " ", text)


def note(*children: object) -> Html:
    return div("wb-note", *map(defined, children))


def folded_tab(name: str, *contents: object, is_open: bool = False) -> Html:
    """Return what stands for a tab on a page with no script."""
    summary = tag("summary", "", name)
    return tag("details", "wb-folded", summary, *contents, open="" if is_open else None)


def placeholder(text: str) -> Html:
    """A box that says why there is nothing to show."""
    return div("wb-empty", note(text))


def copy_button(label: str, text: str) -> Html:
    return tag("button", "wb-button", label, type="button", data_copy=text)


def warning(text: str) -> Html:
    return div("wb-callout wb-amber", text, role="note")


def warnings(texts: Iterable[str]) -> Html:
    """Give a banner to each that puts the result in doubt, and small type to the rest."""
    texts = list(texts)
    remarks = " ".join(each for each in texts if not casts_doubt(each))
    return join([*map(warning, filter(casts_doubt, texts)), note(remarks) if remarks else ""])


def prose(sentences: Iterable[str]) -> Html:
    text = " ".join(sentences)
    return div("wb-prose", defined(text)) if text else Html()


def error(text: str) -> Html:
    return div("wb-callout wb-red", text, role="alert")


def key_values(pairs: Iterable[tuple[str, object]]) -> Html:
    cells = (
        div("", tag("span", "", defined(name)), " ", tag("b", "", value)) for name, value in pairs
    )
    return div("wb-key-values", *cells) if cells else Html()
