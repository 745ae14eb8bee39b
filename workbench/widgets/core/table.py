"""A table that is sorted, filtered and paged here, so that only one page reaches the browser."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from workbench.support.numbers import ceil_div
from workbench.views.filters import matching
from workbench.views.markup import Html, defined, div, note, placeholder, tag
from workbench.views.tables import Column, Table
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part


class TableView(Part):
    """A table on a page. `rows` are those that pass the filter, in the table's own order.

    With `pickable` 1, a row can be picked, and with 2 a second beside it. A table with a `hint`
    for its filter box can also be sorted. In a `report`, the page has that many rows of each kind.
    """

    def __init__(
        self,
        table: Table[Any],
        page_rows: int = 10,
        hint: str = "",
        pickable: int = 0,
        report: bool = False,
    ) -> None:
        super().__init__()
        self._page_rows, self._hint, self._pickable = page_rows, hint, pickable
        self._filter, self._page, self._report = "", 0, report
        self._sorting: tuple[str, bool] | None = None
        self.picked: list[int] = []
        self.picks = 0
        self.link: Callable[[int], str | None] = lambda row: None
        self.show(table)

    def show(self, table: Table[Any]) -> None:
        """Change the contents, and keep the filter and the order where they still apply."""
        self.table = table
        try:
            self.rows = matching(table, self._filter)
        except ValueError:
            self._filter, self.rows = "", range(len(table.items))
        self._sort()

    def _sort(self) -> None:
        name, descending = self._sorting or (None, False)
        column = next((each for each in self.table.columns if each.name == name), None)
        self._order = self.table.sorted(self.rows, column, descending) if column else self.rows
        self._turn_to(self._page)

    def _turn_to(self, page: int) -> None:
        self._page = max(min(page, ceil_div(len(self._order), self._page_rows) - 1), 0)

    @property
    def on_this_page(self) -> Sequence[int]:
        if self._report:
            groups = self.table.groups().values()
            return sorted(row for rows in groups for row in rows[: self._page_rows])
        start = self._page * self._page_rows
        return self._order[start : start + self._page_rows]

    def on_filter(self, text: str) -> None:
        self.rows, self._filter, self._page = matching(self.table, text), text, 0
        self._sort()

    def on_sort(self, name: str) -> None:
        """Go from ascending to descending, and then back to the table's own order."""
        following = {(name, False): (name, True), (name, True): None}
        self._sorting, self._page = following.get(self._sorting or ("", False), (name, False)), 0
        self._sort()

    def on_turn(self, page: str) -> None:
        self._turn_to(int(page))

    def on_pick(self, key: str, second: str = "") -> None:
        row = int(key)
        if not (self._pickable and 0 <= row < len(self.table.items)):
            return
        both = second and self._pickable > 1 and row not in self.picked
        self.picked = [*self.picked[:1], row] if both else [row]
        self.picks += 1
        if row in self._order:
            self._turn_to(self._order.index(row) // self._page_rows)

    def render(self, page: Page) -> Fragments:
        page.offer(self.table.name, partial(self.table.frame, self._order))
        columns = [column for column in self.table.columns if not column.hidden]
        head = tag("thead", "", tag("tr", "", *(self._heading(page, each) for each in columns)))
        group = {}
        if page.live and self._pickable and self._order:
            group = {"data_roving": "", "tabindex": 0, **page.target("pick")}
        rows = (self._row(page, columns, row) for row in self.on_this_page)
        body = tag("tbody", "", *rows, **group)
        yield self._bar(page)
        yield div("wb-scroll", tag("table", "", head, body, aria_label=self.table.name))
        if not self._order:
            why = "No row passes the filter." if self._filter else "There is nothing here yet."
            yield placeholder(why)

    def _bar(self, page: Page) -> Html:
        if self._report:
            cut = {k: len(v) for k, v in self.table.groups().items() if len(v) > self._page_rows}
            kinds = " and of ".join(f"{number:,} {kind}".strip() for kind, number in cut.items())
            return (
                note(f"Only the first {self._page_rows:,} of {kinds} are listed.")
                if cut
                else Html()
            )
        shown, total = len(self._order), len(self.table.items)
        first, last = self._page * self._page_rows, ceil_div(shown, self._page_rows) - 1
        where = f"{first + 1:,}–{first + len(self.on_this_page):,} of {shown:,}" if shown else "0"
        if shown < total:
            where += f", filtered from {total:,}"
        if not page.live:
            return note(f"Rows {where}") if len(self.on_this_page) < total else Html()
        pager = div("wb-pager", where, *self._page_buttons(page, last))
        if not self._hint:
            return page.bar(pager) if last > 0 else Html()
        search = {"type": "search", "placeholder": f"Filter: {self._hint}", "data_eager": ""}
        box = page.entry(f"Filter {self.table.name}", "filter", None, self._filter, **search)
        return page.bar(box, pager)

    def _page_buttons(self, page: Page, last: int) -> Fragments:
        if last < 1:
            return
        targets = {"First": 0, "Previous": self._page - 1, "Next": self._page + 1, "Last": last}
        for sign, (name, to) in zip("«‹›»", targets.items(), strict=True):
            off = to == self._page or not 0 <= to <= last
            yield page.button(sign, "turn", to, "wb-icon", off, f"{name} page")

    def _heading(self, page: Page, column: Column[Any]) -> Html:
        if not (page.live and self._hint):
            return tag("th", _cell_class(column), defined(column.title), scope="col")
        orders = {(column.name, False): "ascending", (column.name, True): "descending"}
        order, target = orders.get(self._sorting or ("", False)), page.target("sort", column.name)
        hint = f"Sort by {column.name}"
        button = tag("button", "", defined(column.title), type="button", title=hint, **target)
        return tag("th", _cell_class(column), button, scope="col", aria_sort=order)

    def _row(self, page: Page, columns: Sequence[Column[Any]], row: int) -> Html:
        item = self.table.items[row]
        cells = (tag("td", _cell_class(c), (c.cell or c.text)(item)) for c in columns)
        picked, state = row in self.picked, dict[str, object]()
        if page.live and self._pickable:
            state = {"data_pick": row, "tabindex": -1, "aria_selected": str(picked).lower()}
        return tag("tr", "wb-picked" if picked else "", *cells, data_link=self.link(row), **state)


def _cell_class(column: Column[Any]) -> str:
    return "wb-number" if column.numeric else ""
