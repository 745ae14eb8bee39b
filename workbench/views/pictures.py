"""Drawings of a packet and of launch bounds, as SVG that follows the notebook's theme."""

from __future__ import annotations

from math import prod

from workbench.model.bounds import WARP_SIZE, Bounds, Dim3, dim3
from workbench.model.numbers import ceil_div
from workbench.model.signature import Signature
from workbench.views.markup import Html, tag

_BYTE, _ROW_BYTES, _ROW_HEIGHT, MAX_MAPPED_BYTES = 20, 32, 40, 512
_GRID_WIDTH, _GRID_HEIGHT, _MOST_LINES, _LANE = 320, 110, 64, 9


def _svg(width: float, height: float, label: str, parts: list[Html]) -> Html:
    box = f"-1 -1 {width + 2} {height + 2}"
    return tag("svg", "", *parts, viewBox=box, width=width + 2, role="img", aria_label=label)


def _rect(css: str, x: float, y: float, width: float, height: float, hint: str = "") -> Html:
    hints = [tag("title", "", hint)] if hint else []
    sizes = {"x": x, "y": y, "width": width, "height": height}
    return tag("rect", css, *hints, **{name: round(size, 2) for name, size in sizes.items()})


def packet_map(signature: Signature) -> Html:
    """Draw the first bytes of a packet, 32 to a row, with padding left blank."""
    spans, end = [], 0
    for parameter in signature.layout:
        spans += [("padding", "", end, parameter.offset)]
        spans += [(parameter.half, parameter.name, parameter.offset, parameter.end)]
        end = parameter.end
    shown, parts = min(end, MAX_MAPPED_BYTES), []
    for kind, name, start, stop in spans:
        hint, at = f"{name or 'padding'}: bytes {start} to {stop - 1}", start
        while at < min(stop, shown):
            row, column = divmod(at, _ROW_BYTES)
            length = min(stop - at, _ROW_BYTES - column)
            x, y, width = column * _BYTE, row * _ROW_HEIGHT + 13, length * _BYTE
            text = name or "padding" * (length >= 3)
            room = max(1, width // 8)
            text = text if len(text) <= room else text[: room - 1] + "…"
            parts += [
                _rect(f"wb-{kind}", x, y, width, 22, hint),
                tag(
                    "text",
                    "wb-name" if name else "",
                    text,
                    x=x + width / 2,
                    y=y + 15,
                    text_anchor="middle",
                ),
                tag("text", "", at, x=x, y=y - 4),
            ]
            at += length
    height = ceil_div(shown, _ROW_BYTES) * _ROW_HEIGHT - 4
    return _svg(_ROW_BYTES * _BYTE, max(height, 0), "The packet's bytes", parts)


def grid_map(bounds: Bounds) -> Html:
    """Draw the grid's threads, block by block where there are few, with idle ones at the end."""
    if bounds.flat:
        blocks, busy = (bounds.blocks, 1), (bounds.size / bounds.threads, 1.0)
    else:
        items = dim3(bounds.shape)
        x, y = (items[axis] / (bounds.grid[axis] * bounds.block[axis]) for axis in (0, 1))
        blocks, busy = (bounds.grid[0], bounds.grid[1]), (x, y)
    width = _GRID_WIDTH
    height = _GRID_HEIGHT if blocks[1] > 1 or bounds.block[1] > 1 else 26
    parts = [
        _rect("wb-idle", 0, 0, width, height),
        _rect("wb-busy", 0, 0, width * min(busy[0], 1), height * min(busy[1], 1)),
    ]
    lines = [f"M{width * i / blocks[0]:.1f} 0v{height}" for i in _edges(blocks[0])]
    lines += [f"M0 {height * i / blocks[1]:.1f}h{width}" for i in _edges(blocks[1])]
    return _svg(
        width, height, "The grid's blocks", [*parts, tag("path", "wb-edge", d="".join(lines))]
    )


def _edges(blocks: int) -> range:
    return range(1, blocks if blocks <= _MOST_LINES else 0)


def last_busy_block(bounds: Bounds) -> tuple[Dim3, list[bool]]:
    """Return the index of the last block with work, and which of its threads have some."""
    (gx, gy, _), (bx, by, _), threads = bounds.grid, bounds.block, prod(bounds.block)
    if bounds.flat:
        rank = min(ceil_div(bounds.size, threads), bounds.blocks) - 1
        index = (rank % gx, rank // gx % gy, rank // gx // gy)
        return index, [rank * threads + t < bounds.size for t in range(threads)]
    axes = list(zip(dim3(bounds.shape), bounds.grid, bounds.block, strict=True))
    index = dim3([min(ceil_div(items, size), blocks) - 1 for items, blocks, size in axes])
    left = [items - at * size for at, (items, _, size) in zip(index, axes, strict=True)]
    return index, [
        t % bx < left[0] and t // bx % by < left[1] and t // bx // by < left[2]
        for t in range(threads)
    ]


def lane_map(busy: list[bool]) -> Html:
    """Draw one block with a warp to a row."""
    parts = []
    for thread, working in enumerate(busy):
        warp, lane = divmod(thread, WARP_SIZE)
        css = "wb-busy" if working else "wb-idle"
        parts.append(_rect(css, lane * (_LANE + 1), warp * _LANE, _LANE - 1, _LANE - 2))
    height = ceil_div(len(busy), WARP_SIZE) * _LANE
    return _svg(WARP_SIZE * (_LANE + 1), height, "The lanes of one block", parts)
