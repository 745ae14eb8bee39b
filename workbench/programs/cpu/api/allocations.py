"""Allocating and freeing device, managed and pinned memory."""

from __future__ import annotations

from workbench.programs.cpu.errors import ApiError, Code
from workbench.programs.cpu.memory import Allocation, Kind
from workbench.programs.cpu.session import Session, api
from workbench.support.numbers import round_up

_PITCH = 512
_FREES = {"device": "cudaFree", "managed": "cudaFree", "pinned": "cudaFreeHost"}
_GLOBAL, _RELAXED = 0, 2
# By cudaMemoryType.
_TYPES = {"pinned": 1, "device": 2, "variable": 2, "managed": 3}


def _forbid_in_captures(session: Session) -> None:
    if not session.name.endswith("Async"):
        own = [c for c in session.captures if c.mode == _GLOBAL or c.thread == session.thread]
        session.forbid_in([each for each in own if each.mode != _RELAXED])


def allocate(session: Session, kind: Kind, size: int) -> Allocation:
    memory = session.memory
    _forbid_in_captures(session)
    if (made := memory.allocate(kind, size, session.here)) is None:
        raise ApiError(
            Code.MemoryAllocation,
            f"it asks for {size:,} bytes, but {memory.capacity - memory.used:,} are free. The CPU "
            "device has half of this machine's memory.",
        )
    if made.is_on_host:
        session.protect(range(made.address, made.address + made.span), is_accessible=True)
    return made


def release(session: Session, allocation: Allocation) -> None:
    session.memory.free(allocation, session.here)
    if allocation.is_on_host:
        session.protect(allocation.surroundings, is_accessible=False)
    if allocation.mirror:
        session.mirrored.remove(allocation)


def _give(session: Session, kind: Kind, result: int, size: int) -> None:
    session.give("Q", result, allocate(session, kind, size).address if size and result else 0)


@api("cudaMalloc")
def malloc(session: Session, result: int, size: int) -> None:
    _give(session, "device", result, size)


@api("cudaMallocAsync")
def malloc_async(session: Session, result: int, size: int, stream: int) -> None:
    session.stream(stream)
    malloc(session, result, size)


@api("cudaMallocManaged")
def malloc_managed(session: Session, result: int, size: int) -> None:
    _give(session, "managed", result, size)


@api("cudaMallocHost", "cudaHostAlloc")
def malloc_host(session: Session, result: int, size: int) -> None:
    _give(session, "pinned", result, size)


@api("cudaMallocPitch")
def malloc_pitch(session: Session, result: int, pitch: int, width: int, height: int) -> None:
    malloc(session, result, round_up(width, _PITCH) * height)
    session.give("Q", pitch, round_up(width, _PITCH))


def _allocation_to_free(session: Session, pointer: int, function: str) -> Allocation:
    found, mistakes = session.memory.find_near(pointer), session.mistakes
    if found is None:
        session.refuse(
            "invalid_free",
            "was given a pointer that did not come from CUDA.",
            "Memory from malloc needs free, and memory from new needs delete.",
        )
    if found.freed:
        session.refuse(
            "double_free", f"was given {mistakes.describe_freed(found)}.", "Free it only once."
        )
    if pointer != found.address:
        session.refuse(
            "invalid_free",
            f"was given {mistakes.describe_place(pointer, found)}.",
            "Pass the pointer that the allocation gave.",
        )
    if (right := _FREES.get(found.kind)) != function:
        advice = f"Use {right}." if right else "That cannot be freed."
        session.refuse("invalid_free", f"was given {mistakes.describe(found)}.", advice)
    return found


@api("cudaFree", "cudaFreeHost")
def free(session: Session, pointer: int) -> None:
    if pointer:
        found = _allocation_to_free(session, pointer, session.name)
        _forbid_in_captures(session)
        session.synchronize()
        release(session, found)


@api("cudaFreeAsync")
def free_async(session: Session, pointer: int, stream: int) -> None:
    # A graph may run many times, so what it frees stays.
    if pointer and not session.stream(stream).capture:
        session.release_pages()
        release(session, _allocation_to_free(session, pointer, "cudaFree"))


@api("free")
def c_free(session: Session, pointer: int) -> None:
    """The program aborts after this."""
    found = session.memory.find_near(pointer)
    what = session.mistakes.describe(found) if found else "a device pointer"
    advice = f"Use {_FREES.get(found.kind if found else '', 'cudaFree')}."
    session.mistakes.add("invalid_free", session.here, f"free or delete was given {what}.", advice)
    session.has_crashed = True


@api("cudaHostRegister")
def register(session: Session, pointer: int, size: int) -> None:
    if not (pointer and size) or session.memory.holds(pointer):
        raise ApiError(Code.InvalidValue, "it needs the program's own memory.")
    if session.mirror_at(pointer):
        raise ApiError(Code.HostMemoryAlreadyRegistered, "that memory is registered already.")
    made = allocate(session, "device", size)
    made.mirror = pointer
    session.mirrored.append(made)


@api("cudaHostUnregister")
def unregister(session: Session, pointer: int) -> None:
    if not (found := session.mirror_at(pointer)) or found.mirror != pointer:
        raise ApiError(Code.HostMemoryNotRegistered, "cudaHostRegister was not given that pointer.")
    release(session, found)


@api("cudaHostGetDevicePointer")
def get_device_pointer(session: Session, result: int, pointer: int) -> None:
    found = session.memory.find(pointer)
    if not (session.mirror_at(pointer) or (found and found.is_on_host and not found.freed)):
        raise ApiError(Code.InvalidValue, "that memory is not pinned or registered.")
    session.give("Q", result, pointer)


@api("cudaMemGetInfo")
def get_info(session: Session, free: int, total: int) -> None:
    session.give("Q", free, session.memory.capacity - session.memory.used)
    session.give("Q", total, session.memory.capacity)


@api("cudaPointerGetAttributes")
def get_attributes(session: Session, result: int, pointer: int) -> None:
    found = session.memory.find(pointer)
    kind = _TYPES.get(found.kind, 0) if found and not found.freed else 0
    if mirror := session.mirror_at(pointer):
        kind = _TYPES["managed" if mirror.kind == "variable" else "pinned"]
    on_host = 0 if kind == _TYPES["device"] else pointer
    session.give("iiQQ", result, kind, 0 if kind else -2, pointer if kind else 0, on_host)


@api("cudaGetSymbolAddress")
def get_symbol_address(session: Session, result: int, symbol: int) -> None:
    variable = session.kernels.variable(symbol)
    session.give("Q", result, variable.mirror or variable.address)


@api("cudaGetSymbolSize")
def get_symbol_size(session: Session, result: int, symbol: int) -> None:
    session.give("Q", result, session.kernels.variable(symbol).size)
