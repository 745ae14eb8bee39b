"""CuPy's private names. Each function needs CuPy to have been imported."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from workbench.interop.patches import patched
from workbench.interop.versions import lacking

# These read a CuPy stream's handle, and queue no work.
_HARMLESS = ("__del__", "__eq__", "__hash__", "__repr__", "is_capturing", "synchronize")


def include_folder() -> Path:
    """Return the folder of CuPy's headers. If it has moved, the compiler names what it misses."""
    return Path(sys.modules["cupy"].__path__[0]) / "_core" / "include"


def memory_owner(array: Any) -> Any:
    """Return the object whose memory an array borrows, or None if CuPy does not tell of one."""
    return getattr(array.data.mem, "_owner", None)


def stream_owner(stream: Any) -> Any:
    """Return the other library's stream that this one wraps, or None if CuPy does not tell."""
    return getattr(getattr(stream, "_foreign_stream_ref", None), "_owner", None)


@contextmanager
def streams_reported(
    report: Callable[[Any, int], None], unreported: Callable[[Any], Any]
) -> Iterator[None]:
    """Report each stream that is used outside this package, and its handle.

    CuPy's kernels are compiled code, but read `ptr` from any stream that they are given.
    `unreported` decorates the methods that read it and queue no work.
    """

    def read(stream: Any) -> int:
        handle: int | None = vars(stream).get("ptr")
        if handle is None:
            raise AttributeError("ptr")
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("workbench."):
            report(stream, handle)
        return handle

    def write(stream: Any, handle: int) -> None:
        vars(stream)["ptr"] = handle

    cuda = sys.modules["cupy"].cuda
    if inspect.isdatadescriptor(getattr(cuda.Stream, "ptr", None)):
        raise lacking("cupy", "A capture", "streams whose ptr is a plain attribute")
    with ExitStack() as stack:
        for kind in (cuda.Stream, cuda.ExternalStream):
            stack.enter_context(patched(kind, "ptr", property(read, write)))
            for name in filter(partial(hasattr, kind), _HARMLESS):
                stack.enter_context(patched(kind, name, unreported(getattr(kind, name))))
        yield
