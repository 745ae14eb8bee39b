"""A log of the driver's calls that queue work, wait or allocate, with the line that made each.

CUPTI takes one subscriber, so timelines, captures and lifts all share this one.
"""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_uint32, c_void_p, py_object
from functools import cache
from types import FrameType

import numpy as np

from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError
from workbench.devices.cuda.tracing import callbacks
from workbench.interop import torch_internals
from workbench.interop.patches import Shared
from workbench.model.results.events import MAX_EVENTS, Texts
from workbench.support import interrupts
from workbench.support.users_code import is_users

# CUpti_CallbackDomain, and two of CUpti_CallbackIdResource.
DRIVER_API, RESOURCE = 1, 3
MODULE_PROFILED, _NODE_CREATED = 8, 13
_MOST_IDS, _SECOND_SUBSCRIBER = 2000, 39
# The others are many and quick, and cost time to record.
_LOGGED = re.compile(
    r"cu(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|\w+Synchronize|ModuleLoad|LibraryLoad|"
    r"Mem(Alloc|Free|Host(Alloc|Register|Unregister)|Create|Map|Unmap|Release|SetAccess))"
)
LAUNCHES_A_KERNEL = re.compile(r"cuLaunch(Kernel|KernelEx|CooperativeKernel)$")
QUEUES_WORK = re.compile(f"{LAUNCHES_A_KERNEL.pattern}|cu(GraphLaunch|Memcpy|Memset)")
# Libraries hold a lock of their own around the rest, which allocate or load code.
NEEDS_NO_LOCK = re.compile(f"{QUEUES_WORK.pattern}|cu\\w+Synchronize")

# Times are those of `time.monotonic_ns`. `line` and `file` are 0 where they are not known.
CALL = np.dtype(
    [("symbol", "u8"), ("start", "i8"), ("end", "i8")]
    + [(name, "u4") for name in ("line", "file", "correlation", "thread", "id", "flags")]
)
# Its flags. A call that is `CAPTURED` made a graph's node, and ran nothing.
FAILED, CAPTURED, IN_PYTHON, OUR_OWN = 1, 2, 4, 8

Hook = Callable[[int, int, int], None]
_HOOK = ctypes.CFUNCTYPE(None, c_uint32, c_uint32, c_void_p)
_subscriber = c_void_p()


@cache
def call_names(cupti: Cupti) -> dict[int, str]:
    """Return the logged calls' names by id, without the suffixes for versions."""
    found, name = {}, ctypes.c_char_p()
    for number in range(1, _MOST_IDS):
        if cupti.succeeds("GetCallbackName", DRIVER_API, number, byref(name)):
            found[number] = (name.value or b"").decode().partition("_")[0]
    return {number: name for number, name in found.items() if _LOGGED.match(name)}


def are_named(calls: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
    names = call_names(library.loaded())
    return np.isin(calls["id"], [number for number in names if pattern.match(names[number])])


def have_run(calls: np.ndarray) -> np.ndarray:
    return np.asarray(calls["flags"] & (FAILED | CAPTURED) == 0)


@cache
def log() -> callbacks.NativeList:
    """It grows inside a `subscribed` block, and is emptied when the last one ends."""
    traits = (ctypes.c_uint8 * _MOST_IDS).in_dll(callbacks.library(), "wb_traits")
    for number, name in call_names(library.loaded()).items():
        traits[number] = bool(LAUNCHES_A_KERNEL.match(name)) | 2 * (not NEEDS_NO_LOCK.match(name))
    return callbacks.NativeList("wb_calls", CALL, MAX_EVENTS)


@contextmanager
def _subscription() -> Iterator[None]:
    cupti, calls = library.loaded(), log()
    arguments = "Subscribe", byref(_subscriber), callbacks.library().wb_callback, None
    try:
        cupti.call_with(*arguments)
    except CuptiError as error:
        # torch.profiler may stay subscribed once it has stopped. It still works after a reset.
        is_left_over = "torch" in sys.modules and not torch_internals.is_profiling()
        if error.code != _SECOND_SUBSCRIBER or not is_left_over:
            raise
        library.reset(cupti)
        cupti.call_with(*arguments)
    try:
        cupti.call_with("EnableCallback", 1, _subscriber, RESOURCE, _NODE_CREATED)
        for number in call_names(cupti):
            cupti.succeeds("EnableCallback", 1, _subscriber, DRIVER_API, number)
        yield
    finally:
        cupti.succeeds("Unsubscribe", _subscriber)
        calls.clear()


subscribed = Shared(_subscription)


@contextmanager
def _symbols_kept() -> Iterator[None]:
    switch = ctypes.c_int.in_dll(callbacks.library(), "wb_keeps_symbols")
    switch.value = True
    try:
        yield
    finally:
        switch.value = False


symbols_kept = Shared(_symbols_kept)


class _Lines(ctypes.Structure):
    _fields_ = (("files", py_object), ("number_of", py_object), ("main_thread", c_void_p))


@contextmanager
def with_lines(files: Texts) -> Iterator[None]:
    """Give each call the user's line, and its file's number in `files`."""
    known: dict[str, int] = {}

    def number_of(frame: FrameType) -> int:
        file = frame.f_code.co_filename
        number = files.number(file) if is_users(frame) else 0
        # A name such as <string> stands for the user's code in one frame, and not in the next.
        if not file.startswith("<"):
            known[file] = number
        return number

    lines = _lines()
    lines.files, lines.number_of = known, number_of
    lines.main_thread = ctypes.PYFUNCTYPE(c_void_p)(("PyThreadState_Get", ctypes.pythonapi))()
    try:
        with interrupts.kept_in_callbacks():
            yield
    finally:
        lines.main_thread = None


@cache
def _lines() -> _Lines:
    """This object holds what its fields refer to, which a call under way may still be using."""
    return _Lines.in_dll(callbacks.library(), "wb_lines")


_hooks: list[Hook] = []


def _call_the_hook(domain: int, number: int, data: int) -> None:
    with callbacks.own_work():
        for hook in _hooks[-1:]:
            hook(domain, number, data)


_NATIVE_HOOK = _HOOK(_call_the_hook)


@contextmanager
def hooked(hook: Hook) -> Iterator[None]:
    """Call `hook` at both ends of each kernel's launch, and between them with the kernel's cubin.

    It gets CUPTI's domain, id and data, on the launching thread. It must not raise.
    """
    pointer, cupti = c_void_p.in_dll(callbacks.library(), "wb_hook"), library.loaded()
    with subscribed(), interrupts.kept_in_callbacks():
        cupti.call_with("EnableCallback", 1, _subscriber, RESOURCE, MODULE_PROFILED)
        _hooks.append(hook)
        pointer.value = ctypes.cast(_NATIVE_HOOK, c_void_p).value
        try:
            yield
        finally:
            _hooks.remove(hook)
            if not _hooks:
                pointer.value = None
                cupti.succeeds("EnableCallback", 0, _subscriber, RESOURCE, MODULE_PROFILED)


_waiting: list[Callable[[], None]] = []


def _call_the_waiting() -> None:
    c_void_p.in_dll(callbacks.library(), "wb_on_captured").value = None
    while _waiting:
        _waiting.pop()()


_NATIVE_ON_CAPTURED = ctypes.CFUNCTYPE(None)(_call_the_waiting)


@contextmanager
def at_first_captured_call(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` once, inside the first call of another library's that any capture takes."""
    _waiting.append(action)
    pointer = c_void_p.in_dll(callbacks.library(), "wb_on_captured")
    pointer.value = ctypes.cast(_NATIVE_ON_CAPTURED, c_void_p).value
    try:
        with interrupts.kept_in_callbacks():
            yield
    finally:
        if action in _waiting:
            _waiting.remove(action)
        if not _waiting:
            pointer.value = None
