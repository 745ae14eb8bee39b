"""The style sheet, which each output carries so that it works offline and when exported."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from workbench.views.markup import Html, tag

# The last two stop Jupyter from reading text between dollar signs as mathematics.
ROOT_CLASSES = ("wb", "tex2jax_ignore", "mathjax_ignore")


@cache
def style() -> Html:
    css = (Path(__file__).parent / "static" / "workbench.css").read_text(encoding="utf-8")
    return tag("style", "", Html(css))
