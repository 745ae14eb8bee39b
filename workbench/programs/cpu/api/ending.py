"""Explains a program's crash, and finds the mistakes that show only once it has ended."""

from __future__ import annotations

import mmap
import signal
from collections import Counter

from workbench.programs.cpu.memory import Allocation
from workbench.programs.cpu.mistakes import Mistakes
from workbench.programs.cpu.session import FailedLaunch, Session, api

_RESUME, _END = 0, 1
_NULL_PAGE = 1 << 16
_POINTER_BYTES = 8
_WAIT = "Call cudaDeviceSynchronize() first."


@api("signal")
def on_signal(session: Session, number: int, address: int, is_near_stack: int) -> int:
    mistakes, is_access = session.mistakes, number in (signal.SIGSEGV, signal.SIGBUS)
    held = next((each for each in session.in_flight if address in each.written), None)
    if is_access and held:
        what = (
            f"the host used memory that {held.writer} writes, without waiting for that. It was "
            f"queued at {mistakes.line(held.backtrace)}, and on a GPU may not have finished."
        )
        mistakes.add("unsynchronized", session.here, what, _WAIT)
        session.release_pages()
        return _RESUME
    found = session.memory.find(address)
    if is_access and found and found.is_on_host and not found.freed:
        # The page also has other data, which the host is free to use.
        page = address - address % mmap.PAGESIZE
        session.protect(range(page, page + mmap.PAGESIZE), is_accessible=True)
        return _RESUME
    if number != signal.SIGINT and not session.has_crashed:
        kind, what, advice = _crash(session, number, address, bool(is_near_stack))
        mistakes.add(kind, session.here, what, advice)
    session.has_crashed = True
    return _END


def _crash(
    session: Session, number: int, address: int, is_near_stack: bool
) -> tuple[str, str, str]:
    """Return a finding's kind, what happened, and advice."""
    if number == signal.SIGABRT:
        return "crash", "the program aborted. Its standard error may say why.", ""
    if number == signal.SIGFPE:
        return "crash", "the host divided an integer by zero.", ""
    if number not in (signal.SIGSEGV, signal.SIGBUS):
        return "crash", "the host trapped.", ""
    found, mistakes = session.memory.find_near(address), session.mistakes
    if found and found.freed:
        what = f"the host used {mistakes.describe_freed(found)}."
        return "use_after_free", what, "Free memory after its last use."
    if found and found.is_on_host:
        what = f"the host went out of bounds, to {mistakes.describe_place(address, found)}."
        return "crash", what, ""
    if found:
        what = f"the host read or wrote {mistakes.describe_place(address, found)}."
        advice = "Only kernels can use that. Copy it with cudaMemcpy, or use cudaMallocManaged."
        return "device_pointer", what, advice
    if address < _NULL_PAGE:
        return "crash", "the host followed a null or wild pointer.", ""
    if is_near_stack:
        advice = "Take large arrays from malloc or std::vector, and make sure that recursion ends."
        return "crash", "the host's stack overflowed.", advice
    return "crash", f"the host used the address {address:#x}, where it has no memory.", ""


def _note_short_copies(mistakes: Mistakes, allocation: Allocation) -> None:
    """A right program may well read back only a part, so that is only a warning."""
    whole, element = allocation.size, allocation.element_size
    for way, copy in allocation.copies.items():
        if copy is None or copy[0] >= whole:
            continue
        size, backtrace = copy
        what = f"the copy takes {size:,} bytes, but both arrays have "
        # A reduction reads back only its first element.
        is_one_result = way == "from" and size == element
        if whole == size * element and "sizeof" not in mistakes.code_at(backtrace):
            what += f"{size:,} elements of {element} bytes each."
            if way == "from":
                mistakes.warn(backtrace, f"{what} Is its size in elements, and not in bytes?")
            else:
                advice = "The size is in bytes. Multiply it by the sizeof of an element."
                mistakes.add("copy_size", backtrace, what, advice)
        elif size == _POINTER_BYTES and not is_one_result:
            mistakes.warn(backtrace, f"{what}{whole:,}. Is its size the sizeof of a pointer?")


def note_unfinished_work(session: Session, returncode: int) -> None:
    mistakes = session.mistakes
    for failed, times in sum(session.unchecked.values(), Counter[FailedLaunch]()).items():
        advice = "Nothing checked it. Call cudaGetLastError() after each launch."
        mistakes.add("unchecked_launch", failed.backtrace, failed.what, advice, times)
    for allocation in session.memory.allocations:
        _note_short_copies(mistakes, allocation)
    if session.unprinted and returncode >= 0:
        what = "a kernel printed, but the program ended without waiting for it, so that is lost."
        mistakes.add("unsynchronized", session.unprinted[0][2], what, _WAIT)
