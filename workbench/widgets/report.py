"""A panel as one HTML file, with no script, that opens with no network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.results.comparison import Comparison
from workbench.model.results.sweep import Sweep
from workbench.version import VERSION
from workbench.views.markup import Html, join, note, tag
from workbench.views.measured import measured_table
from workbench.widgets.core import assets
from workbench.widgets.core.part import Page, Part, Rendering, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.comparison import ComparisonView
from workbench.widgets.panels.sweep import SweepView

if TYPE_CHECKING:
    import pandas as pd

ROWS = 200
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    "<style>body { max-width: 1180px; margin: 24px auto; padding: 0 12px; }</style>"
)


def report_of(subject: Sweep | Comparison) -> str:
    view: Part
    if isinstance(subject, Sweep):
        view, name = (
            SweepView(subject, in_full=ROWS),
            f"{subject.kernel_name} on {subject.device_name}",
        )
    else:
        view, name = ComparisonView(subject, ROWS), " and ".join(subject.names)
    return _page(view, name)


def table_report(frame: pd.DataFrame, name: str, about: str) -> str:
    """Return the page of a measurement that is a table."""
    return _page(_MeasuredTable(frame, name, about), name)


class _MeasuredTable(Part):
    def __init__(self, frame: pd.DataFrame, name: str, about: str) -> None:
        super().__init__()
        self._title = title("Measurement", name, about)
        self._table = TableView(measured_table(frame), page_rows=ROWS)

    def render(self, page: Page) -> Html:
        return join([self._title, page.embed(self._table)])


def _page(view: Part, name: str) -> str:
    body = join([Rendering(live=False).embed(view), note(f"Made by Kernel Workbench {VERSION}.")])
    head = tag("head", "", _HEAD, tag("title", "", name))
    return "<!doctype html>\n" + tag(
        "html", "", head, tag("body", "", assets.static_page(body)), lang="en"
    )
