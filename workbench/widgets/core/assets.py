"""The style sheet and the script. Each output carries its own, so that it needs no network."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from workbench.views.charts.svg import MARKS_STYLE
from workbench.views.markup import Html, div, tag

_STATIC = Path(__file__).parent / "static"


def _joined(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


def script() -> str:
    """A widget is one module, which cannot import files beside it."""
    return _joined(
        "morph.js",
        "pointing.js",
        "dragging.js",
        "keyboard.js",
        "outbox.js",
        "saved_copy.js",
        "files.js",
        "panel.js",
    )


@cache
def _static_style() -> str:
    return _joined("page.css", "workspace.css", "profile.css") + MARKS_STYLE + _joined("charts.css")


def style() -> str:
    return _static_style() + _joined("controls.css")


def static_page(body: Html, copy_of: str | None = None) -> Html:
    # The last two classes stop Jupyter from reading text between dollar signs as mathematics.
    css = "wb wb-static tex2jax_ignore mathjax_ignore"
    return div(css, tag("style", "", Html(_static_style())), body, data_wb_copy=copy_of)
