"""A packet, the buffer of a kernel's parameters: its byte map, and an editable table."""

from __future__ import annotations

from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import Field, fields
from workbench.model.launch.types import Enum, Scalar
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.struct_members import is_settable, set_scalar
from workbench.support.text import count, shortened
from workbench.views.charts.packet import HALF_TONES, byte_map, padding_of
from workbench.views.launch.array_preview import preview
from workbench.views.markup import Html, code, div, key, tag
from workbench.views.tables import Column, Table
from workbench.widgets.core import entries
from workbench.widgets.core.part import Fragments, Page, Part
from workbench.widgets.core.table import TableView
from workbench.widgets.sections.edit_warnings import warn_if_past_array_end

_PAGE_ROWS = 16


class PacketView(Part):
    """Shows a launch's packet as it is now, or a packet by itself, which cannot be edited."""

    edits = True

    def __init__(self, subject: Launch | Packet) -> None:
        super().__init__()
        self._subject, self._opened = subject, set[str]()
        self._table = TableView(Table("packet"), _PAGE_ROWS)
        self._padding = self._packet.signature, padding_of(self._packet)

    @property
    def _packet(self) -> Packet:
        return self._subject.packet if isinstance(self._subject, Launch) else self._subject

    @property
    def summary(self) -> str:
        packet = self._packet
        if packet.signature is not self._padding[0]:
            self._padding = packet.signature, padding_of(packet)
        padding = self._padding[1]
        total = count(len(packet), "byte")
        return f"{total}, {padding:,} of them padding" if padding else total

    def on_open(self, label: str) -> None:
        self._opened ^= {label}

    def on_edit(self, label: str, text: str) -> None:
        launch = self._subject
        field = next(each for each in fields(self._packet, self._opened) if each.label == label)
        assert isinstance(launch, Launch)
        ctype, before = field.type, field.value(launch.packet)
        if isinstance(ctype, Enum) and text.strip().isidentifier():
            set_scalar(launch, field, text.strip())
            return
        whole = not (isinstance(ctype, Scalar) and ctype.kind in ("float", "bfloat"))
        value = entries.number(text, whole)
        set_scalar(launch, field, value)
        if whole:
            warn_if_past_array_end(launch, label, before, value)

    def render(self, page: Page) -> Fragments:
        packet = self._packet
        if not len(packet):
            yield tag("span", "wb-dim", "This kernel has no parameters.")
            return
        shown = fields(packet, self._opened)
        names, values = dict[Field, Html](), dict[Field, Html]()
        self._table.show(_table(shown, packet, names, values))
        self._table.link = lambda row: shown[row].label
        rows = [shown[row] for row in self._table.on_this_page]
        for field in rows:
            names[field], values[field] = self._name(page, field), self._value(page, field)
        chart = byte_map(packet, self._opened, rows[0].offset)
        yield div("wb-scope", page.plot("packet", [chart]), page.embed(self._table))

    def _name(self, page: Page, field: Field) -> Html:
        name = code(shortened(field.member.name, 60))
        if field.opens and page.live:
            expanded = str(field.label in self._opened).lower()
            state = {"aria_expanded": expanded, "aria_label": f"Open {field.label}"}
            target = page.target("open", field.label)
            name = tag("button", "wb-expander", name, type="button", **state, **target)
        # Names line up whether or not they have an expander.
        tree = page.live and any(Field.of(each).opens for each in self._packet.signature.layout)
        indent = 14 * (field.depth + (tree and not field.opens))
        return div("", name, style=f"padding-left:{indent}px")

    def _value(self, page: Page, field: Field) -> Html:
        launch, packet = self._subject, self._packet
        text = field.text(packet) if field.end - field.offset <= 256 else "{…}"
        if array := packet.arrays.get(field.label):
            values = Html()
            if isinstance(launch, Launch):
                references = launch.state.call.references
                if buffer := next(r.buffer for r in references if r.label == field.label):
                    values = preview(launch.device, buffer)
            return div("wb-array", tag("code", "", array, title=f"At {text}"), values)
        if page.live and isinstance(launch, Launch) and is_settable(launch, field):
            width = f"width:{max(len(text) + 4, 14)}ch"
            return page.entry(field.label, "edit", field.label, text, style=width)
        return code(shortened(text, 80))


def _table(
    shown: list[Field], packet: Packet, names: dict[Field, Html], values: dict[Field, Html]
) -> Table[Field]:
    """`names` and `values` hold the cells of the rows that are on the page."""
    columns: list[Column[Field]] = [
        Column("name", lambda field: field.label, cell=names.get),
        Column("type", lambda field: field.type.name, cell=_type),
        Column("offset", lambda field: field.offset, "{:,} B".format, True),
        Column("size", lambda field: field.end - field.offset, numeric=True, cell=_size),
        Column("value", lambda field: field.value(packet), cell=values.get),
        Column(
            "half",
            lambda field: field.half,
            cell=lambda field: key(field.half, HALF_TONES[field.half]),
            hidden=all(field.half == "forward" for field in shown),
        ),
    ]
    return Table("packet", shown, columns)


def _type(field: Field) -> Html:
    return tag("code", "wb-dim", shortened(field.type.name, 48))


def _size(field: Field) -> str:
    bits = field.member.bits
    return count(bits[1], "bit") if bits else f"{field.end - field.offset:,} B"
