"""A panel as one HTML file, with no script, that opens with no network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.version import VERSION
from workbench.views.markup import Html, join, note, tag
from workbench.views.measured import measured_table
from workbench.widgets.core import assets
from workbench.widgets.core.page import Rendering
from workbench.widgets.core.part import Part
from workbench.widgets.panels.plain import PlainView

if TYPE_CHECKING:
    import pandas as pd

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<meta name="color-scheme" content="light dark">'
    "<style>body { max-width: 1180px; margin: 24px auto; padding: 0 12px; }</style>"
)


def html_report(root: Part, name: str) -> str:
    """Return the page of a panel, with `name` as its title."""
    body = join([Rendering(live=False).embed(root), note(f"Made by Kernel Workbench {VERSION}.")])
    head = tag("head", "", _HEAD, tag("title", "", name))
    page = tag("html", "", head, tag("body", "wb-report", assets.static_page(body)), lang="en")
    return f"<!doctype html>\n{page}"


def table_report(frame: pd.DataFrame, name: str, about: str) -> str:
    """Return the page of a recorded measurement that is a DataFrame."""
    table = measured_table(frame)
    return html_report(PlainView("Measurement", name, about, {}, table, report=True), name)
