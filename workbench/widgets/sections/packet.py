"""A packet, the buffer of a kernel's parameters: its byte map, and a table of its fields."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import Field, fields
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, shortened
from workbench.views.charts.packet import HALF_TONES, byte_map, padding_of
from workbench.views.launch.array_preview import preview
from workbench.views.markup import Html, code, div, key, note, tag
from workbench.views.tables import Column, Table
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task

_PAGE_ROWS = 24


class FieldTree(Part):
    """A table of a packet's fields, in which the structs whose labels are `opened` are open."""

    def __init__(self, subject: Launch | Packet, opened: set[str]) -> None:
        super().__init__()
        self._subject, self._opened = subject, opened
        self._table = TableView(Table("fields"), _PAGE_ROWS)
        # The cells of the rows that are on the page.
        self._names: dict[Field, Html] = {}
        self._values: dict[Field, Html] = {}
        self._previews: dict[tuple[str, int], Html] = {}

    @property
    def _packet(self) -> Packet:
        return self._subject.packet if isinstance(self._subject, Launch) else self._subject

    def on_open(self, label: str) -> None:
        self._opened ^= {label}

    def _fill(self, page: Page, table: Table[Field]) -> Sequence[Field]:
        """Show the table, and return the fields that are on its page."""
        self._table.show(table)
        self._table.link = lambda row: table.items[row].label
        rows = [table.items[row] for row in self._table.on_this_page]
        # Reading arrays could disturb the times of a task that is running.
        if Task.current is None:
            self._previews.clear()
        self._names.clear()
        self._values.clear()
        # Names line up whether or not they have an expander.
        tree = page.live and any(each.opens for each in table.items)
        for field in rows:
            self._names[field] = self._name(page, field, tree)
            self._values[field] = self._value(page, field)
        return rows

    def _name(self, page: Page, field: Field, tree: bool) -> Html:
        name = tag("code", "", shortened(field.member.name, 60), title=field.type.name)
        if field.opens and page.live:
            expanded = str(field.label in self._opened).lower()
            state = {"aria_expanded": expanded, "aria_label": f"Open {field.label}"}
            target = page.target("open", field.label)
            name = tag("button", "wb-expander", name, type="button", **state, **target)
        indent = 14 * (field.depth + (tree and not field.opens))
        return div("", name, style=f"padding-left:{indent}px")

    def _value(self, page: Page, field: Field) -> Html:
        packet = self._packet
        text = field.text(packet) if field.end - field.offset <= 256 else "{…}"
        if array := packet.arrays.get(field.label):
            return div("wb-array", tag("code", "", array, title=f"At {text}"), self._preview(field))
        return code(shortened(text, 80))

    def _preview(self, field: Field) -> Html:
        launch = self._subject
        references = launch.state.call.references if isinstance(launch, Launch) else ()
        buffer = next((each.buffer for each in references if each.label == field.label), None)
        if not (buffer and isinstance(launch, Launch)):
            return Html()
        if (known := (field.label, buffer.address)) not in self._previews:
            self._previews[known] = preview(launch.device, buffer)
        return self._previews[known]


class PacketView(FieldTree):
    """Shows a launch's packet as it is now, or a packet by itself."""

    def __init__(self, subject: Launch | Packet, opened: set[str]) -> None:
        super().__init__(subject, opened)
        self._padding = self._packet.signature, padding_of(self._packet)

    @property
    def verdict(self) -> Verdict:
        packet = self._packet
        if packet.signature is not self._padding[0]:
            self._padding = packet.signature, padding_of(packet)
        padding = f", {self._padding[1]:,} of them padding" if self._padding[1] else ""
        return Verdict(f"The packet has {count(len(packet), 'byte')}{padding}.")

    def render(self, page: Page) -> Fragments:
        packet = self._packet
        if not len(packet):
            yield note("This kernel has no parameters.")
            return
        shown = fields(packet, self._opened)
        columns: list[Column[Field]] = [
            Column("name", lambda field: field.label, cell=self._names.get),
            Column("type", lambda field: field.type.name, cell=_type),
            Column("offset", lambda field: field.offset, "{:,} B".format, True),
            Column("size", lambda field: field.end - field.offset, numeric=True, cell=_size),
            Column("value", lambda field: field.value(packet), cell=self._values.get),
            Column(
                "half",
                lambda field: field.half,
                heading="part",
                cell=lambda field: key(field.half, HALF_TONES[field.half]),
                hidden=all(field.half == "forward" for field in shown),
            ),
        ]
        rows = self._fill(page, Table("packet", shown, columns))
        yield page.plot("packet", [byte_map(packet, self._opened, rows[0].offset)])
        yield page.embed(self._table)


def _type(field: Field) -> Html:
    return tag("code", "wb-dim", shortened(field.type.name, 48))


def _size(field: Field) -> str:
    bits = field.member.bits
    return count(bits[1], "bit") if bits else f"{field.end - field.offset:,} B"
