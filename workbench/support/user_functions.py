"""Hashes a user's function alike in every process, or copies it with its variables frozen."""

from __future__ import annotations

import contextlib
import hashlib
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from numbers import Number
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

_MAX_OBJECTS = 10_000


def digest(value: Any, variables: bool) -> str:
    """Hash a function, or tuples of functions and plain values.

    A function is its code, its defaults, and the functions that it closes over or calls in its own
    module. With `variables`, the numbers and strings that it finds in those places count too.
    """
    return hashlib.sha256(repr(_Reader(variables).content(value)).encode()).hexdigest()


def digest_with_data(value: Any, array_digest: Callable[[Any], str | None]) -> str | None:
    """As `digest` with `variables`, but the arrays, containers and objects that it uses count too.

    `array_digest` gives None for what is no array. Returns None if something cannot be read.
    """
    try:
        return hashlib.sha256(repr(_DataReader(array_digest).content(value)).encode()).hexdigest()
    # A user's object can raise anything when it is read.
    except Exception:
        return None


def frozen(value: Any) -> Any:
    """Copy a function, with its globals and closure as they are now. Other values pass as is."""
    if not isinstance(value, FunctionType):
        return value
    names = {*_names(value.__code__), "__name__", "__builtins__"}
    scope = {name: value.__globals__[name] for name in names if name in value.__globals__}
    cells = tuple(CellType() for _ in value.__closure__ or ())
    for new, old in zip(cells, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            new.cell_contents = old.cell_contents
    copy = FunctionType(value.__code__, scope, value.__name__, value.__defaults__, cells)
    copy.__kwdefaults__ = value.__kwdefaults__
    return copy


class _Reader:
    """Reduces a function to nested tuples whose `repr` has no addresses."""

    def __init__(self, variables: bool) -> None:
        self._variables, self._seen = variables, set[FunctionType]()

    def content(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.content, value))
        if isinstance(value, frozenset):
            return tuple(sorted(map(repr, value)))
        if isinstance(value, CodeType):
            return self.content((value.co_code, value.co_consts, value.co_names))
        if isinstance(value, partial):
            return self.content((value.func, value.args, tuple(value.keywords.items())))
        if isinstance(value, MethodType):
            return self.content((value.__func__, self._attributes(value.__self__)))
        if isinstance(value, FunctionType):
            return self._function(value)
        if callable(value) and isinstance(call := type(value).__call__, FunctionType):
            return self.content((call, self._attributes(value)))
        return value if _is_literal(value) else getattr(value, "__qualname__", type(value).__name__)

    def _function(self, function: FunctionType) -> Any:
        if function in self._seen:
            return function.__name__
        self._seen.add(function)
        found = self._globals(function)
        for cell in function.__closure__ or ():
            # A variable that is not yet assigned has an empty cell.
            with contextlib.suppress(ValueError):
                found.append(cell.cell_contents)
        defaults = (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
        return self.content((function.__code__, defaults, self._relevant(found)))

    def _globals(self, function: FunctionType) -> list[Any]:
        named = (function.__globals__.get(name) for name in _names(function.__code__))
        return [each for each in named if _is_literal(each) or _is_in_same_module(each, function)]

    def _attributes(self, owner: object) -> tuple[Any, ...]:
        return self._relevant(list(getattr(owner, "__dict__", {}).values()))

    def _relevant(self, values: list[Any]) -> tuple[Any, ...]:
        return tuple(
            value
            for value in values
            if isinstance(value, FunctionType | partial) or (self._variables and _is_literal(value))
        )


class _DataReader(_Reader):
    """Also follows every object that a function uses."""

    def __init__(self, array_digest: Callable[[Any], str | None]) -> None:
        super().__init__(variables=True)
        # Holding each object keeps its id from being used again.
        self._array_digest, self._objects = array_digest, dict[int, tuple[int, Any]]()

    def content(self, value: Any) -> Any:
        code = (tuple, frozenset, CodeType, partial, FunctionType)
        if isinstance(value, MethodType):
            return self.content((value.__func__, value.__self__))
        if _is_literal(value) or isinstance(value, code):
            return super().content(value)
        if (
            isinstance(value, ModuleType)
            or _is_workbench_object(value)
            or (isinstance(value, type) and not _is_user_class(value))
        ):
            return getattr(value, "__name__", type(value).__name__)
        if id(value) in self._objects:
            return self._objects[id(value)][0]
        if len(self._objects) >= _MAX_OBJECTS:
            raise OverflowError
        self._objects[id(value)] = len(self._objects), value
        if (contents := self._array_digest(value)) is not None:
            return contents
        return self.content(_parts(value))

    def _globals(self, function: FunctionType) -> list[Any]:
        """Of a module or a class that it names, only the members that it also names count."""
        names = list(_names(function.__code__))
        named = [function.__globals__.get(name) for name in names]
        scopes = [vars(each) for each in named if isinstance(each, ModuleType | type)]
        named += [scope.get(name) for scope in scopes for name in names]
        return [
            e for e in named if not isinstance(e, FunctionType) or _is_in_same_module(e, function)
        ]

    def _relevant(self, values: list[Any]) -> tuple[Any, ...]:
        return tuple(values)


def _parts(value: Any) -> tuple[Any, ...]:
    """Return all that an object holds, and the code of its class if that is the user's."""
    if isinstance(value, Mapping):
        return tuple(value.items())
    if isinstance(value, Set):
        return (frozenset(value),)
    if isinstance(value, list | deque):
        return tuple(value)
    if isinstance(value, staticmethod | classmethod | property):
        return (value.fget if isinstance(value, property) else value.__func__,)
    if isinstance(value, type):
        members = (
            pair for kind in value.__mro__ if _is_user_class(kind) for pair in vars(kind).items()
        )
        return tuple((k, v) for k, v in members if k == "__call__" or not k.startswith("__"))
    if isinstance(value, BuiltinFunctionType | MemberDescriptorType | np.ufunc):
        return (value.__name__,)
    # What pickling would save of it.
    reduced = value.__reduce_ex__(2)
    return (reduced,) if isinstance(reduced, str) else (type(value), *reduced[1:3])


def _is_user_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return not (is_standard or "-packages" in file)


def _is_workbench_object(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "workbench"


def _is_literal(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_literal, value))
    return isinstance(value, Number | str | bytes | None)


def _is_in_same_module(value: Any, function: FunctionType) -> bool:
    return isinstance(value, FunctionType) and value.__module__ == function.__module__


def _names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that some code uses, with its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
