"""A jit function with all that it refers to, as they are now, in a form that any process can load.

Triton reads a function's source from its file, and a notebook's cell has none that another process
could open. So the lines travel with the code.
"""

from __future__ import annotations

import ast
import hashlib
import inspect
import io
import linecache
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import attrgetter
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from workbench.errors import CompileError
from workbench.interop.triton.jit import as_jit, is_jit, with_source

_UNDEFINED = object()
OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")

# By its source: the name of each function that this process has loaded, and the line of its `def`.
places: dict[str, tuple[str, int]] = {}


class Script(NamedTuple):
    """`digest` is the same in any process. If not `complete`, it misses a module of the user's.

    `uses` look up each outside name, and have what it stood for.
    """

    pickled: bytes
    digest: str
    complete: bool
    uses: tuple[tuple[Callable[[], Any], Any], ...]

    def is_current(self) -> bool:
        return all(look_up() is value for look_up, value in self.uses)


class _Excerpt(NamedTuple):
    """The part of a module that a function reads. Its file may hold something else by now."""

    name: str
    members: dict[str, Any]


def script_of(value: object, name: str) -> Script:
    file = io.BytesIO()
    pickler = _ScriptPickler(file)
    try:
        pickler.dump(value)
    except Exception as error:
        raise CompileError(
            f"Kernel '{name}' refers to something that cannot be sent to Triton's compiler: {error}"
        ) from error
    digest = hashlib.sha256(repr(pickler.contents).encode()).hexdigest()
    return Script(file.getvalue(), digest, pickler.complete, tuple(pickler.uses))


def _reader(function: FunctionType, name: str) -> Callable[[], Any]:
    """Return what looks up one of a function's outside names. Each cached launch calls it."""
    if name not in function.__code__.co_freevars:
        return partial(function.__globals__.get, name, _UNDEFINED)
    assert function.__closure__
    return partial(_contents, function.__closure__[function.__code__.co_freevars.index(name)])


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNDEFINED


def _outside_paths(source: str) -> set[tuple[str, ...]]:
    """Return each outside name with the attributes read from it in a row, as in `a.b.c`."""
    nodes = list(ast.walk(ast.parse(source)))
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    paths = set()
    for node in nodes:
        path, outermost = list[str](), node not in inner
        while isinstance(node, ast.Attribute):
            path, node = [node.attr, *path], node.value
        if outermost and isinstance(node, ast.Name) and node.id not in local:
            paths.add((node.id, *path))
    return paths


def outside_values(function: Any) -> dict[str, Any]:
    """Return what each name stands for that a jit function takes from outside, but for builtins."""
    names = sorted({path[0] for path in _outside_paths(as_jit(function).src)})
    found = {name: _reader(function.fn, name)() for name in names}
    return {name: value for name, value in found.items() if value is not _UNDEFINED}


def is_standard(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in {"triton", *sys.stdlib_module_names}


class _ScriptPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.contents: list[object] = []
        self.uses: list[tuple[Callable[[], Any], Any]] = []
        self.complete = True

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.complete &= is_standard(value)
        if isinstance(value, _Excerpt):
            return ModuleType, (value.name,), value.members
        if not (is_jit(value) and hasattr(value, "fn")):
            return super().reducer_override(value)
        function = value.fn
        if function.__module__.startswith("triton.") and "<" not in function.__qualname__:
            return _imported, (function.__module__, function.__qualname__)
        jit = as_jit(value)
        scope = self._read(partial(_reader, function), _outside_paths(jit.src))
        options = {name: getattr(jit, name) for name in OPTIONS if hasattr(jit, name)}
        self.contents += [jit.src, options, *map(_content, (*scope.items(), function.__defaults__))]
        attributes = {name: getattr(function, name) for name in ("__module__", "__qualname__")}
        attributes |= {n: getattr(function, n) for n in ("__defaults__", "__annotations__")}
        source = jit.starting_line_number, jit.raw_src, jit.src
        # The scope comes last, since functions may refer to each other.
        arguments = type(jit), function.__code__, source, attributes, options
        return _rebuilt, arguments, scope, None, None, _fill_scope

    def _read(
        self, reader: Callable[[str], Callable[[], Any]], paths: set[tuple[str, ...]]
    ) -> dict[str, Any]:
        found = {}
        for name in sorted({path[0] for path in paths}):
            look_up, rest = reader(name), {path[1:] for path in paths if path[0] == name}
            self.uses.append((look_up, value := look_up()))
            if isinstance(value, ModuleType) and all(rest) and not is_standard(value):
                members = self._read(partial(_member_reader, value), rest)
                value = _Excerpt(value.__name__, members)
            if value is not _UNDEFINED:
                found[name] = value
        return found


def _member_reader(module: ModuleType, name: str) -> Callable[[], Any]:
    return partial(getattr, module, name, _UNDEFINED)


def _content(value: Any) -> Any:
    if isinstance(value, tuple | dict):
        return tuple(map(_content, value.items() if isinstance(value, dict) else value))
    named = isinstance(value, ModuleType) or is_jit(value) or inspect.isroutine(value)
    return value.__name__ if named else repr(value)


def _imported(module: str, name: str) -> Any:
    return attrgetter(name)(import_module(module))


def _rebuilt(
    kind: Any,
    code: CodeType,
    source: tuple[int, list[str], str],
    attributes: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    first, lines, text = source
    if linecache.getlines(code.co_filename)[first - 1 :][: len(lines)] != lines:
        mark = hashlib.sha256(repr(source).encode()).hexdigest()[:8]
        name = f"<{code.co_name} {mark}>"
        linecache.cache[name] = (0, None, ["\n"] * (first - 1) + lines, name)
        code = code.replace(co_filename=name)
    cells = tuple(CellType(None) for _ in code.co_freevars)
    function = FunctionType(code, {"__name__": attributes["__module__"]}, closure=cells)
    for name, value in attributes.items():
        setattr(function, name, value)
    definition = next(n for n, line in enumerate(lines) if line.lstrip().startswith("def "))
    places[text] = code.co_name, first + definition
    return with_source(kind, function, options, text)


def _fill_scope(jit: Any, scope: dict[str, Any]) -> None:
    """The interpreter runs the source again, and then finds even closed-over names as globals."""
    function = jit.fn
    function.__globals__.update(scope)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        cell.cell_contents = scope.get(name)
