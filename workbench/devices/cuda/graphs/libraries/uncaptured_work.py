"""Notes the streams that libraries use during a capture. Work on one outside it is lost.

The driver cannot be asked what ran on other streams, so this watches how each library names them.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from workbench.interop import cupy_internals, torch_internals
from workbench.interop.patches import Shared, once_imported
from workbench.interop.warp import capture as warp_capture

# By handle: the library, and its object, which keeps the stream alive.
Noted = dict[int, tuple[str, Any]]


class _Watching(threading.local):
    noted: Noted | None = None


_watching = _Watching()


def _note(library: str, stream: Any, handle: int | None) -> None:
    if _watching.noted is not None:
        _watching.noted.setdefault(handle or 0, (library, stream))


@contextmanager
def _noting(noted: Noted | None) -> Iterator[None]:
    before, _watching.noted = _watching.noted, noted
    try:
        yield
    finally:
        _watching.noted = before


@contextmanager
def _wrapped() -> Iterator[None]:
    def watch_torch() -> None:
        stack.enter_context(torch_internals.streams_reported(partial(_note, "PyTorch")))

    def watch_warp() -> None:
        stack.enter_context(warp_capture.streams_reported(partial(_note, "Warp")))

    with ExitStack() as stack:
        stack.enter_context(cupy_internals.streams_reported(partial(_note, "CuPy"), _noting(None)))
        stack.enter_context(once_imported("torch", watch_torch))
        stack.enter_context(once_imported("warp", watch_warp))
        yield


wrapped = Shared(_wrapped)


@contextmanager
def noted_streams() -> Iterator[Noted]:
    """Give the streams that this thread uses, while the libraries are `wrapped`."""
    with _noting(noted := Noted()):
        yield noted
