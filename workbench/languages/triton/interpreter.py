"""Runs a Triton kernel through Triton's interpreter, from its packet, and checks each access."""

from __future__ import annotations

import linecache
import pickle
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import product
from types import FunctionType
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from workbench.devices.interfaces.function import Call
from workbench.errors import KernelFaultError
from workbench.interop.patches import patched
from workbench.languages.triton import dots, narrow_floats
from workbench.languages.triton.forms import Form, Leaf, Tree, tuple_like
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.types import CType, Struct
from workbench.support import interrupts
from workbench.support.fork_safety import new_lock

# The interpreter works by changing `triton.language` for the whole process.
_changes = ExitStack()
_lock = new_lock(_changes.close)
# For each way to reach memory: the places of its pointers and its mask, and whether it writes.
_ACCESSES = {
    "create_masked_load": (0, 1, False),
    "create_masked_store": (0, 2, True),
    "create_atomic_rmw": (1, 3, True),
    "create_atomic_cas": (0, None, True),
}


_unchecked: ContextVar[bool] = ContextVar("unchecked", default=False)
# For names that were imported from the language, which the interpreter does not see.
_OWN_NAMES = {id(value): name for name, value in vars(tl).items() if callable(value)}


class _BadAccess(Exception):
    pass


@contextmanager
def unchecked(on: bool) -> Iterator[None]:
    token = _unchecked.set(on)
    try:
        yield
    finally:
        _unchecked.reset(token)


class Interpreted:
    """`script` and `call` are those of the order that the same kernel was compiled from."""

    def __init__(self, script: bytes, call: bytes, float8_wgmma: bool) -> None:
        self._function, self._float8_wgmma = pickle.loads(script), float8_wgmma
        self._form: Form
        self._form, self._constexprs, _ = pickle.loads(call)
        self._rewritten: dict[FunctionType, Callable[..., Any]] = {}

    def __call__(self, call: Call) -> None:
        grid, program = list(call.bounds.grid), (0, 0, 0)
        grid[0] //= call.bounds.cluster[0]
        pairs = zip(self._form, call.function.signature, strict=True)
        packet, builder = bytes(call.packet), interpreter.interpreter_builder
        with _lock, self._interpreting(call), np.errstate(all="ignore"):
            arguments = {name: _value(tree, p.type, packet, p.offset) for (name, tree), p in pairs}
            builder.set_grid_dim(*grid)
            try:
                for z, y, x in product(*map(range, reversed(grid))):
                    program = x, y, z
                    builder.set_grid_idx(*program)
                    self._enter(self._function, **arguments, **self._constexprs)
                    interrupts.check()
            except Exception as error:
                raise _fault(call, program, error) from None

    def _enter(self, jit: Any, /, *args: Any, **kwargs: Any) -> Any:
        function = jit.fn
        if function not in self._rewritten:
            # Rewriting adds the interpreter's own names to the function's globals.
            scope = {"range": _counted} | {
                name: getattr(tl, _OWN_NAMES[id(value)]) if id(value) in _OWN_NAMES else value
                for name, value in function.__globals__.items()
            }
            twin = FunctionType(function.__code__, scope, None, None, function.__closure__)
            rewritten = interpreter.FunctionRewriter(twin).rewrite_ast()
            rewritten.__defaults__ = function.__defaults__
            self._rewritten[function] = rewritten
        return self._rewritten[function](*args, **kwargs)

    @contextmanager
    def _interpreting(self, call: Call) -> Iterator[None]:
        builder = interpreter.interpreter_builder
        arrays = [(each.label, each.buffer) for each in call.references if each.buffer]
        everything = FunctionType((lambda: None).__code__, {"tl": tl, "core": tl.core})
        with _changes as stack:
            for owner in (tl.tensor, tl.core.tensor_descriptor_base):
                stack.callback(_prune, owner, set(vars(owner)))
            stack.callback(interpreter._patch_lang(everything).restore)
            # The interpreter's own fails from NumPy 2.4 on, and with it every loop to an argument.
            stack.enter_context(
                patched(tl.tensor, "__index__", lambda t: int(t.handle.data.item()))
            )
            for kind in (JITFunction, interpreter.InterpretedFunction):
                stack.enter_context(patched(kind, "__call__", lambda *a, **k: self._enter(*a, **k)))
            # A tensor's `sum` and the like are jit functions, which only the compiler binds.
            stack.enter_context(patched(JITFunction, "__get__", _bound))
            stack.enter_context(patched(tl, "range", _counted))
            for name, places in () if _unchecked.get() else _ACCESSES.items():
                checked = partial(_checked, getattr(builder, name), arrays, *places)
                stack.enter_context(patched(builder, name, checked))
            stack.enter_context(narrow_floats.computed(builder))
            stack.enter_context(dots.computed(builder, self._float8_wgmma))
            yield


def _bound(function: Any, instance: Any, owner: type | None = None) -> Any:
    return function if instance is None else partial(function, instance)


def _counted(*limits: Any, step: Any = None, **hints: Any) -> Iterator[Any]:
    """As in compiled code, a loop's variable is a tensor."""
    start, stop, by = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    wide = any(getattr(each, "dtype", None) in (tl.int64, tl.uint64) for each in limits)
    for number in range(start, stop, by if step is None else step):
        value = interpreter._implicit_cvt(number)
        yield value.to(tl.int64) if wide else value


def _prune(owner: type, names: set[str]) -> None:
    """The interpreter leaves a class with copies of what it had only inherited."""
    for name in set(vars(owner)) - names:
        delattr(owner, name)


def _value(tree: Tree, ctype: CType, packet: bytes, offset: int) -> Any:
    if not isinstance(tree, Leaf):
        assert isinstance(ctype, Struct)
        pairs = zip(tree, ctype.members, strict=True)
        items = [_value(each, m.type, packet, offset + m.offset) for each, m in pairs]
        return tuple_like(tree, items)
    if tree.type == "constexpr":
        # The interpreter gives an argument of 1 the methods of a tensor, which kernels may use.
        return interpreter._implicit_cvt(tree.fact)
    kind = tl.str_to_ty(tree.type, None)
    data = np.frombuffer(packet, interpreter._get_np_dtype(kind), 1, offset).copy()
    return tl.tensor(interpreter.TensorHandle(data, kind), kind)


def _checked(
    access: Callable[..., Any],
    arrays: list[tuple[str, Buffer]],
    pointers: int,
    mask: int | None,
    writes: bool,
    *args: Any,
    **kwargs: Any,
) -> Any:
    interrupts.check()
    addresses = args[pointers].data
    active = np.ravel(addresses if mask is None else addresses[np.asarray(args[mask].data, bool)])
    size = max(args[pointers].get_element_ty().primitive_bitwidth // 8, 1)
    for _, array in arrays:
        if active.size and array.nbytes >= size and not (writes and array.readonly):
            active = active[(active < array.address) | (active > array.end - size)]
    if active.size:
        raise _BadAccess(_stray(int(active[0]), arrays, "writes" if writes else "reads"))
    return access(*args, **kwargs)


def _stray(address: int, arrays: list[tuple[str, Buffer]], verb: str) -> str:
    if not arrays:
        return f"it {verb} address {address:#x}, and has no array"
    name, array = min(arrays, key=lambda a: max(a[1].address - address, address - a[1].end + 1))
    if array.address <= address < array.end and array.readonly:
        return f"it {verb} '{name}', which is read-only"
    index = (address - array.first) // array.dtype.itemsize
    return f"it {verb} outside its arrays. The nearest is '{name}', {array}, at offset {index:,}"


def _fault(call: Call, program: tuple[int, ...], error: Exception) -> KernelFaultError:
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("triton.", "workbench.", "numpy."))
    ]
    place = ""
    if frames:
        place = f", at line {frames[-1][1]}:\n    {linecache.getline(*frames[-1]).strip()[:200]}"
    cause = error if isinstance(error, _BadAccess) else f"Triton's interpreter raised {error!r}"
    if not isinstance(error, _BadAccess | AssertionError):
        place += "\nThe kernel compiles for a GPU, so this is likely a limit of the interpreter."
    return KernelFaultError(f"Kernel '{call.name}' stopped in program {program}: {cause}{place}")
