"""A cache of a kernel's recent builds."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from workbench.errors import CompileError
from workbench.interop.fork_safety import new_lock

# Older builds come back from a disk cache. A launch holds its own.
MAX_REMEMBERED = 512

T = TypeVar("T")


class BuildCache:
    """A thread-safe LRU cache. It is pickled empty, since a build is loaded in one process."""

    def __init__(self) -> None:
        self._items: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = new_lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return BuildCache, ()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._items:
                self._items.move_to_end(key)
                known: T = self._items[key]
                return known
        made = make()
        with self._lock:
            self._items[key] = made
            if len(self._items) > MAX_REMEMBERED:
                self._items.popitem(last=False)
        return made

    def compiled(self, key: Hashable, make: Callable[[], T]) -> T:
        """Remember a `CompileError` too, since a panel asks again whenever it is drawn."""

        def attempt() -> tuple[T] | str:
            try:
                return (make(),)
            except CompileError as error:
                return str(error)

        if isinstance(found := self.get(key, attempt), str):
            raise CompileError(found)
        return found[0]
