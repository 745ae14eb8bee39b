"""A packet's bytes, 32 to a row."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import Field, fields
from workbench.support.text import count, shortened
from workbench.views.charts.chart import Box, Chart, Hit, Label

HALF_TONES = {"bounds": "amber", "forward": "blue", "adjoint": "pink", "scratch": "grey"}
_ROW_BYTES, _MAX_ROWS, _ROW_HEIGHT, _CHARS_PER_BYTE = 32, 12, 52, 2.4


class _Span(NamedTuple):
    """Some bytes, which are padding if they have no `field`."""

    start: int
    stop: int
    field: Field | None


def _spans(packet: Packet, opened: Collection[str] | None) -> Iterator[_Span]:
    """Of members that share bytes, the first is drawn."""
    shown = fields(packet, opened)
    closed = (f for f in shown if not (f.opens and (opened is None or f.label in opened)))
    end = 0
    for field in sorted(closed, key=lambda each: each.offset):
        if field.offset > end:
            yield _Span(end, field.offset, None)
        if field.end > max(field.offset, end):
            yield _Span(max(field.offset, end), field.end, field)
        end = max(end, field.end)
    if end < len(packet):
        yield _Span(end, len(packet), None)


def padding_of(packet: Packet) -> int:
    return sum(span.stop - span.start for span in _spans(packet, None) if span.field is None)


def byte_map(packet: Packet, opened: Collection[str] | None = (), start: int = 0) -> Chart:
    """Draw from the row of byte `start`. Rows in the middle of a long field are left out."""
    spans = [span for span in _spans(packet, opened) if span.stop > start - start % _ROW_BYTES]
    ends = {at // _ROW_BYTES for span in spans for at in (span.start, span.stop - 1)}
    rows = sorted(row for row in ends if row >= start // _ROW_BYTES)[:_MAX_ROWS]
    chart, data = Chart.picture("Byte map", max(len(rows) * _ROW_HEIGHT - 2, 1)), bytes(packet)
    for place, row in enumerate(rows):
        first, top = row * _ROW_BYTES, place * _ROW_HEIGHT + 14
        for span in spans:
            low, high = max(span.start, first), min(span.stop, first + _ROW_BYTES)
            if low < high:
                _draw(chart, span, range(low, high), top, data)
    halves = dict.fromkeys(each.half for each in packet.signature.layout)
    chart.legend = [(half, HALF_TONES[half]) for half in halves]
    if any(span.field is None for span in spans):
        chart.legend.append(("padding", "void"))
    if (hidden := len(range(0, len(packet), _ROW_BYTES)) - len(rows)) > 0:
        chart.caption = f"{count(hidden, 'row')} of {_ROW_BYTES} bytes not drawn."
    return chart


def _draw(chart: Chart, span: _Span, part: range, top: float, data: bytes) -> None:
    step, field = 100 / _ROW_BYTES, span.field
    left = part.start % _ROW_BYTES * step
    right, name = left + len(part) * step, field.label if field else "padding"
    place = f"bytes {span.start:,} to {span.stop - 1:,}"
    hit = Hit(f"{field.type.name} {name}: {place}" if field else f"Padding: {place}", None, name)
    tone, chars = HALF_TONES[field.half] if field else "void", int(len(part) * _CHARS_PER_BYTE)
    if field and len(name) > chars:
        name = field.member.name
    chart.marks += [
        Box(left, top, right, top + 34, tone, 0.16 if field else 0.5, True, hit),
        Label(left, top - 7, f"{part.start:,}" if len(part) > 1 or part.start < 100 else ""),
    ]
    middle = (left + right) / 2
    if field is None:
        chart.marks.append(Label(middle, top + 17, name if len(name) <= chars else "", "middle"))
        return
    chart.marks.append(Label(middle, top + 11, shortened(name, chars), "middle", "ink", True))
    for number, at in enumerate(part):
        x = left + (number + 0.5) * step
        chart.marks.append(Label(x, top + 25, f"{data[at]:02x}", "middle", code=True))
