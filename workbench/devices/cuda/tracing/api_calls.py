"""The calls of CUDA that a timeline shows, and the line of Python that made each."""

from __future__ import annotations

import ctypes
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_uint32, c_void_p
from functools import cache
from typing import Any

from workbench.devices.cuda.profiling.cupti import Cupti, CuptiError, struct_type
from workbench.support import interrupts
from workbench.support.users_code import users_line

# CUpti_CallbackDomain.
DRIVER_API, RUNTIME_API = 1, 2
_MOST_IDS, _SECOND_SUBSCRIBER = 2000, 39
# Those that queue work, wait or allocate. The others are many and quick, and cost time to record.
_SHOWN = re.compile(
    r"cu(da)?(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|\w+Synchronize|Malloc|Free|"
    r"Host(Alloc|Register|Unregister)|Mem(Alloc|Free|Host(Alloc|Register|Unregister)|Create|Map|"
    r"Unmap|Release|SetAccess)|ModuleLoad|LibraryLoad)"
)
_CORRELATION = struct_type("CallbackData").correlationId.offset // 4
_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_uint32, POINTER(c_uint32))

# The user's file and line, by the call's correlation.
Places = dict[int, tuple[str, int] | None]
_places: Places = {}
_recording_thread = [0]


@cache
def _all_calls(cupti: Cupti, domain: int) -> dict[int, str]:
    """Return their names by id, without the suffixes for versions."""
    found, name = {}, ctypes.c_char_p()
    for number in range(1, _MOST_IDS):
        if cupti.succeeds("GetCallbackName", domain, number, byref(name)):
            found[number] = (name.value or b"").decode().partition("_")[0]
    return found


@cache
def shown_calls(cupti: Cupti, domain: int) -> dict[int, str]:
    return {n: name for n, name in _all_calls(cupti, domain).items() if _SHOWN.match(name)}


def leave_out_other_calls(cupti: Cupti) -> None:
    """This lasts until the records of all calls are enabled again."""
    for domain, api in ((DRIVER_API, "Driver"), (RUNTIME_API, "Runtime")):
        enable = cupti.function(f"ActivityEnable{api}Api")
        for number in _all_calls(cupti, domain).keys() - shown_calls(cupti, domain).keys():
            enable(number, 0)


def _note_place(_own_data: int, _domain: int, _call: int, data: Any) -> None:
    is_leaving = data[0]
    if not is_leaving:
        _places[data[_CORRELATION]] = users_line(_recording_thread[0])


_NOTE_PLACE = _CALLBACK(_note_place)


@contextmanager
def subscribed(cupti: Cupti, lines: bool) -> Iterator[Places]:
    """Be CUPTI's one subscriber. With `lines`, the result gets each call's place at the end."""
    subscriber, places = c_void_p(), Places()
    arguments = "Subscribe", byref(subscriber), _NOTE_PLACE, None
    # torch.profiler leaves CUPTI with a clock that does not count nanoseconds, and may stay
    # subscribed. A reset cures both, and torch.profiler still works after it.
    if "torch" in sys.modules and abs(cupti.now() - time.time_ns()) > 10**9:
        cupti.call_with("Finalize")
    try:
        cupti.call_with(*arguments)
    except CuptiError as error:
        if error.code != _SECOND_SUBSCRIBER or "torch" not in sys.modules:
            raise
        cupti.call_with("Finalize")
        cupti.call_with(*arguments)
    try:
        _recording_thread[0] = threading.get_ident()
        # The runtime's calls come through the driver too, with the same correlation.
        for number in shown_calls(cupti, DRIVER_API) if lines else ():
            cupti.succeeds("EnableCallback", 1, subscriber, DRIVER_API, number)
        with interrupts.kept_in_callbacks():
            yield places
    finally:
        cupti.succeeds("Unsubscribe", subscriber)
        places.update(_places)
        _places.clear()
