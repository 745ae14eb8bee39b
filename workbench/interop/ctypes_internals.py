"""Parts of ctypes that have private names. They have been the same in every Python 3."""

import _ctypes
import ctypes
from collections.abc import Callable
from functools import partial

SimpleValue = ctypes._SimpleCData
PointerValue = ctypes._Pointer


def unloader(library: ctypes.CDLL) -> Callable[[], None]:
    """Return a function that unloads a library, and that does not keep it alive."""
    return partial(getattr(_ctypes, "FreeLibrary", None) or _ctypes.dlclose, library._handle)
