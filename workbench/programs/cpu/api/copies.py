"""Copies and fills, with the checks of their sizes and directions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from workbench.programs.cpu.errors import ApiError, Code
from workbench.programs.cpu.memory import Allocation
from workbench.programs.cpu.session import Session, Work, api
from workbench.support.text import count

# By cudaMemcpyKind: whether the source and the destination are on the device.
_DIRECTIONS = ((False, False), (False, True), (True, False), (True, True))
DEFAULT_KIND = 4
UNKNOWN_SIZE = 2**64 - 1
_COUNT_BYTES = "The size is in bytes, such as n * sizeof(float). Both arrays must hold that many."


class Side(NamedTuple):
    """One end of a copy. `room` is the bytes that the host is known to have at that address."""

    address: int
    room: int = UNKNOWN_SIZE
    pitch: int = 0


def _kind_name(from_device: bool, to_device: bool) -> str:
    return f"cudaMemcpy{'Device' if from_device else 'Host'}To{'Device' if to_device else 'Host'}"


def _allocation(session: Session, address: int, size: int, role: str) -> Allocation | None:
    """Return the live allocation that holds all of these bytes, or None for the host's memory."""
    found, mistakes = session.memory.find_near(address), session.mistakes
    if not address:
        raise ApiError(Code.InvalidValue, f"its {role} is a null pointer.")
    if found is None:
        if session.memory.holds(address):
            session.refuse("copy_size", f"has a {role} that is in no allocation.", "")
        return None
    if found.freed:
        what = f"has as its {role} {mistakes.describe_freed(found)}."
        session.refuse("use_after_free", what, "Free memory after its last use.")
    if address < found.address or address + size > found.end:
        offset = f", from offset {address - found.address:,}" if address != found.address else ""
        needs = f"needs {count(size, 'byte')} of its {role}{offset}"
        what = f"{needs}, but that is {mistakes.describe(found)}."
        session.refuse("copy_size", what, _COUNT_BYTES)
    return found


def _require_direction(
    session: Session, kind: int, sides: tuple[Side, Side], found: list[Allocation | None]
) -> None:
    if kind > DEFAULT_KIND:
        raise ApiError(Code.InvalidMemcpyDirection, f"{kind} is not a cudaMemcpyKind.")
    if kind == DEFAULT_KIND:
        return
    is_device = [bool(each and not each.is_on_host) for each in found]
    # Both the host and the device can reach managed, pinned and registered memory.
    either = [
        bool((each and each.is_on_host) or session.mirror_at(side.address))
        for side, each in zip(sides, found, strict=True)
    ]
    claims = zip(_DIRECTIONS[kind], is_device, either, strict=True)
    wrong = [
        claimed for claimed, actual, is_either in claims if claimed != actual and not is_either
    ]
    if not wrong:
        return
    source, to = ("device" if each else "host" for each in is_device)
    advice = f"The destination comes first. If that order is right, use {_kind_name(*is_device)}."
    if not any(is_device):
        advice = "Pass a pointer that cudaMalloc has set, and not its address: d_x, and not &d_x."
    for side, function in zip(sides, ("cudaMemcpyFromSymbol", "cudaMemcpyToSymbol"), strict=True):
        if symbol := session.kernels.symbol_at(side.address):
            advice = f"In host code, '{symbol.name}' is not a device pointer. Use {function}."
    session.mistakes.add(
        "copy_direction",
        session.here,
        f"{session.name} was given {_kind_name(*_DIRECTIONS[kind])}, but its source is in {source} "
        f"memory and its destination in {to} memory.",
        advice,
    )
    # CUDA copies all the same, unless pageable memory is said to be the device's.
    if any(wrong):
        raise ApiError(Code.InvalidValue)


def planned_copy(
    session: Session, to: Side, source: Side, width: int, rows: int, kind: int
) -> Work:
    """Check a copy of `rows` rows of `width` bytes, and return what makes it."""
    if not (width and rows):
        return lambda: None
    if rows > 1 and width > min(to.pitch, source.pitch):
        raise ApiError(Code.InvalidPitchValue, f"its rows of {width:,} bytes are over a pitch.")
    sides, roles = (source, to), ("source", "destination")
    sizes = [side.pitch * (rows - 1) + width for side in sides]
    found = [
        _allocation(session, s.address, n, r) for s, n, r in zip(sides, sizes, roles, strict=True)
    ]
    _require_direction(session, kind, sides, found)
    for side, size, role in zip(sides, sizes, roles, strict=True):
        if size > side.room:
            what = (
                f"needs {count(size, 'byte')} of its {role}, but that host array has {side.room:,}."
            )
            session.mistakes.add("copy_size", session.here, f"{session.name} {what}", _COUNT_BYTES)
            # CUDA would not know, and would go on past the end.
            width = min(width, side.room)
            rows = min(rows, (side.room - width) // side.pitch + 1) if side.pitch else rows
    for way, each, other in zip(("from", "to"), found, (to, source), strict=True):
        if each:
            is_alone = way not in each.copies and rows == 1 and other.room == each.size
            each.copies[way] = (width, session.here) if is_alone else None
    name, here, target = session.name, session.here, found[1]
    # A copy within the host has finished when the call returns.
    is_late = name.endswith("Async") and rows == 1 and found[0] and found[0].kind != "pinned"

    def copy() -> None:
        session.host.copy(to.address, source.address, width, rows, (to.pitch, source.pitch))
        if is_late and target and target.is_on_host:
            session.hold(range(to.address, to.address + width), name, here)

    return copy


def submit(session: Session, copy: Work, stream: int | None) -> None:
    """With no stream, the program waits for the copy."""
    if stream is None:
        session.stream(0)
        session.synchronize()
    session.queue(stream or 0, copy)


@api("cudaMemcpy", "cudaMemcpyAsync")
def memcpy(
    session: Session,
    to: int,
    to_room: int,
    source: int,
    room: int,
    size: int,
    kind: int,
    stream: int | None = None,
) -> None:
    copy = planned_copy(session, Side(to, to_room), Side(source, room), size, 1, kind)
    # A copy to pageable memory has finished when the call returns.
    is_captured = stream is not None and session.stream(stream).capture
    if not (is_captured or session.memory.holds(to) or session.mirror_at(to)):
        session.synchronize()
    submit(session, copy, stream)


@api("cudaMemcpy2D", "cudaMemcpy2DAsync")
def memcpy_2d(session: Session, *words: int) -> None:
    width, height, kind, *stream = words[6:]
    copy = planned_copy(session, Side(*words[:3]), Side(*words[3:6]), width, height, kind)
    submit(session, copy, stream[0] if stream else None)


def _in_variable(session: Session, symbol: int, offset: int, size: int) -> Side:
    variable = session.kernels.variable(symbol)
    if offset + size > variable.size:
        name = session.kernels.symbols[symbol].name
        what = f"needs {count(offset + size, 'byte')} of '{name}', which has {variable.size:,}."
        session.refuse("copy_size", what, _COUNT_BYTES)
    return Side((variable.mirror or variable.address) + offset)


@api("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def memcpy_to_symbol(session: Session, symbol: int, source: int, room: int, *words: int) -> None:
    size, offset, kind, *stream = words
    to = _in_variable(session, symbol, offset, size)
    memcpy(session, to.address, to.room, source, room, size, kind, *stream)


@api("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def memcpy_from_symbol(session: Session, to: int, room: int, symbol: int, *words: int) -> None:
    size, offset, kind, *stream = words
    source = _in_variable(session, symbol, offset, size)
    memcpy(session, to, room, source.address, source.room, size, kind, *stream)


def planned_fill(session: Session, to: Side, pattern: bytes, width: int, rows: int) -> Work:
    if not (width and rows):
        return lambda: None
    if rows > 1 and width > to.pitch:
        raise ApiError(Code.InvalidValue, f"its rows of {width:,} bytes are over the pitch.")
    size, mirror = to.pitch * (rows - 1) + width, session.mirror_at(to.address)
    address = mirror.address + to.address - mirror.mirror if mirror else to.address
    if (found := _allocation(session, address, size, "destination")) is None:
        session.refuse(
            "host_pointer", "was given a pointer to host memory.", "For that, use memset."
        )
    found.copies["to"] = None

    def fill() -> None:
        shape, strides = (rows, width // len(pattern), len(pattern)), (to.pitch, len(pattern), 1)
        data = session.memory.bytes_at(address, size)
        np.ndarray(shape, np.uint8, data, 0, strides)[:] = np.frombuffer(pattern, np.uint8)
        if mirror:
            session.host.copy(to.address, address, width, rows, (to.pitch, to.pitch))

    return fill


@api("cudaMemset2D", "cudaMemset2DAsync")
def memset_2d(
    session: Session, to: int, pitch: int, value: int, width: int, height: int, stream: int = 0
) -> None:
    fill = planned_fill(session, Side(to, pitch=pitch), bytes([value % 256]), width, height)
    found = session.memory.find(to)
    if found and found.is_on_host and not session.name.endswith("Async"):
        session.synchronize()
    session.queue(stream, fill)


@api("cudaMemset", "cudaMemsetAsync")
def memset(session: Session, to: int, value: int, size: int, stream: int = 0) -> None:
    memset_2d(session, to, 0, value, size, 1, stream)
