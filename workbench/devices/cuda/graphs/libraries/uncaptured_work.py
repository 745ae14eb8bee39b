"""Finds the work that really ran during a capture, and so is missing from its graph."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.cuda.profiling import library
from workbench.devices.cuda.profiling.cupti import text_at
from workbench.devices.cuda.tracing import api_calls
from workbench.errors import DeviceError, warn
from workbench.interop import torch_internals


@contextmanager
def watched(on_captured: Callable[[], None]) -> Iterator[Callable[[], list[str]]]:
    """Give a function that names the work so far of this thread, and of libraries' own threads.

    Another thread of Python's is a program of its own, which may go on working.
    `on_captured` is called once, no later than inside the first call that a library has captured.
    """
    thread = threading.get_ident() & 0xFFFFFFFF

    def escaped() -> list[str]:
        calls, names = api_calls.log().since(first), api_calls.call_names(library.loaded())
        calls = calls[api_calls.have_run(calls) & (calls["flags"] & api_calls.OUR_OWN == 0)]
        calls = calls[(calls["thread"] == thread) | (calls["flags"] & api_calls.IN_PYTHON == 0)]
        work = calls[api_calls.are_named(calls, api_calls.QUEUES_WORK)]
        return [
            f"kernel '{readable_names(text_at(symbol))[0]}'" if symbol else names[number]
            for symbol, number in work[["symbol", "id"]].tolist()
        ]

    with ExitStack() as stack:
        try:
            if torch_internals.is_profiling():
                raise DeviceError("torch.profiler is recording.")
            with library.starting("CUPTI"):
                stack.enter_context(api_calls.subscribed())
        except DeviceError as reason:
            warn(f"Work on a stream outside this capture cannot be noticed. {reason}")
            on_captured()
            yield list
            return
        stack.enter_context(api_calls.symbols_kept())
        stack.enter_context(api_calls.at_first_captured_call(on_captured))
        first = len(api_calls.log())
        yield escaped
