"""Notes the streams that libraries turn to during a capture. Work on one outside it is lost.

The driver cannot be asked what ran on other streams, so this watches how each library names them.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import cupy

from workbench.interop.patches import Shared, once_imported, patched
from workbench.interop.versions import untested

# By handle: the library, and its object, which keeps the stream alive.
Noted = dict[int, tuple[str, Any]]
# These read a CuPy stream's handle, and queue no work.
_HARMLESS = ("__del__", "__eq__", "__hash__", "__repr__", "is_capturing", "synchronize")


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


def _wrap(stack: ExitStack, owner: Any, name: str, note: Callable[..., None]) -> None:
    original = getattr(owner, name)

    def noting(*args: Any, **kwargs: Any) -> Any:
        note(*args, *kwargs.values())
        return original(*args, **kwargs)

    stack.enter_context(patched(owner, name, noting))


def _watch_cupy(stack: ExitStack) -> None:
    """CuPy's kernels are compiled code, but read `ptr` from any stream that they are given."""

    def read(stream: Any) -> int:
        handle: int | None = vars(stream).get("ptr")
        if handle is None:
            raise AttributeError("ptr")
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("workbench."):
            _note("CuPy", stream, handle)
        return handle

    def write(stream: Any, handle: int) -> None:
        vars(stream)["ptr"] = handle

    for kind in (cupy.cuda.Stream, cupy.cuda.ExternalStream):
        stack.enter_context(patched(kind, "ptr", property(read, write)))
        for name in filter(partial(hasattr, kind), _HARMLESS):
            stack.enter_context(patched(kind, name, _noting(None)(getattr(kind, name))))


def _watch_torch(stack: ExitStack) -> None:
    def note(stream: Any) -> None:
        if stream is not None and stream.device.type == "cuda":
            names = stream.stream_id, stream.device_index, stream.device_type
            same = torch.cuda.Stream(
                stream_id=names[0], device_index=names[1], device_type=names[2]
            )
            _note("PyTorch", stream, same.cuda_stream)

    torch = sys.modules["torch"]
    _wrap(stack, torch.cuda, "set_stream", note)
    if hasattr(torch, "accelerator"):
        _wrap(stack, torch.accelerator, "set_stream", note)
    if hasattr(torch.cuda.Stream, "__enter__"):
        _wrap(stack, torch.cuda.Stream, "__enter__", note)


def _watch_warp(stack: ExitStack) -> None:
    def note(device: Any, stream: Any, *_: Any) -> None:
        # Warp gives each device a first stream when it starts.
        if device.has_stream:
            _note("Warp", stream, stream.cuda_stream)

    def note_copy(*args: Any) -> None:
        _note("Warp", None, args[-1])

    if not untested("warp"):
        warp = sys.modules["warp"]
        _wrap(stack, warp.Device, "set_stream", note)
        # `wp.copy` takes a stream without making it the current one.
        for name in ("d2d", "h2d", "d2h") if warp._src.context.runtime else ():
            _wrap(stack, warp._src.context.runtime.core, f"wp_memcpy_{name}", note_copy)


@contextmanager
def _wrapped() -> Iterator[None]:
    with ExitStack() as stack:
        _watch_cupy(stack)
        stack.enter_context(once_imported("torch", lambda: _watch_torch(stack)))
        stack.enter_context(once_imported("warp", lambda: _watch_warp(stack)))
        yield


wrapped = Shared(_wrapped)


@contextmanager
def noted_streams() -> Iterator[Noted]:
    """Give the streams that this thread turns to, while the libraries are `wrapped`."""
    with _noting(noted := Noted()):
        yield noted
