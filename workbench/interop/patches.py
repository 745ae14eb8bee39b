"""Changes to other libraries that last for one `with` block."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from workbench.interop.fork_safety import new_lock

_ABSENT = object()


@contextmanager
def patched(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute. Afterwards the owner has exactly what it had, even if that was nothing."""
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> AbstractContextManager[None]:
    """Send a function's or a method's calls to `wrapper`, with the original as first argument."""
    original = getattr(owner, name)
    return patched(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def observed(owner: Any, name: str, observer: Callable[..., None]) -> AbstractContextManager[None]:
    """Call `observer` before each call of a function or a method, with its arguments' values."""

    def wrapper(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        observer(*args, *kwargs.values())
        return original(*args, **kwargs)

    return wrapped(owner, name, wrapper)


class Shared:
    """One set of changes for blocks that overlap, in any threads. The last to end undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._users = make, 0
        self._lock, self._stack = new_lock(), ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._make())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._stack.close()


class _ImportWatch:
    """Finds a package as Python would, and stands in for its loader until that has run."""

    def __init__(self, name: str, loaded: Callable[[], object]) -> None:
        self._name, self._loaded = name, loaded

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._loaded)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any, loaded: Callable[[], object]) -> None:
        self._real, self._loaded = real, loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._loaded()


@contextmanager
def once_imported(name: str, loaded: Callable[[], object]) -> Iterator[None]:
    """Call `loaded` now if the package has been imported, else if it is during the block."""
    if sys.modules.get(name):
        loaded()
        yield
        return
    live = [loaded]
    watch = _ImportWatch(name, lambda: [each() for each in live])
    sys.meta_path.insert(0, watch)
    try:
        yield
    finally:
        live.clear()
        sys.meta_path.remove(watch)
