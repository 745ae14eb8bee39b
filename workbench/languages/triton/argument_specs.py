"""The types of a call's arguments, what Triton assumes of them, and their place in the packet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.devices.arrays import describe
from workbench.errors import ArgumentTypeError, RangeError
from workbench.model.launch.signature import Parameter, Signature
from workbench.model.launch.types import CType, Folded, Member, Pointer, Scalar, ScalarKind, Struct
from workbench.support.numbers import round_up
from workbench.support.text import brief

_KINDS: dict[str, ScalarKind] = {"i": "int", "u": "uint", "fp": "float", "bf": "bfloat"}
_SCRATCH = ("global_scratch", "profile_scratch")


class Leaf(NamedTuple):
    """`type` is Triton's. `assumption` is a constant's value, or "D" for a multiple of 16."""

    type: str
    assumption: Any


# A leaf, or for a tuple a plain tuple of trees.
Tree = Any
ArgumentSpecs = tuple[tuple[str, Tree], ...]


class _Array:
    """Stands in for an array. Triton looks no further than this."""

    def __init__(self, dtype: Any, address: int) -> None:
        self.dtype, self._address = dtype, address

    def data_ptr(self) -> int:
        return self._address


def map_leaves(tree: Tree, change: Callable[[Leaf], Any]) -> Any:
    if isinstance(tree, Leaf):
        return change(tree)
    return tuple_like(tree, [map_leaves(each, change) for each in tree])


def tuple_like(model: tuple[Any, ...], items: Sequence[Any]) -> tuple[Any, ...]:
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def stand_in(what: str, value: Any, before: Tree = None) -> Any:
    """Return a value as Triton takes it. An integer in a pointer's place is a raw address."""
    if isinstance(value, tuple):
        earlier = before if type(before) is not Leaf and len(before or ()) == len(value) else ()
        items = [stand_in(what, v, earlier[i] if earlier else None) for i, v in enumerate(value)]
        return tuple_like(value, items)
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is int:
        if not -(2**63) <= value < 2**64:
            raise RangeError(f"{what} can have at most 64 bits, but got {brief(value)}.")
        if isinstance(before, Leaf) and before.type.startswith("*"):
            return _Array(_dtype_named(before.type.lstrip("*k")), value)
    if hasattr(value, "data_ptr"):
        return value
    if type(value).__name__ == "TensorDescriptor":
        raise ArgumentTypeError(
            f"{what} is a TensorDescriptor, whose bytes hide an address. Pass the tensor, and call "
            "tl.make_tensor_descriptor in the kernel."
        )
    buffer = describe(value, what)
    if buffer is None:
        return value
    return _Array(buffer.dtype.name, buffer.address)


def _dtype_named(spelling: str) -> Any:
    import triton.language as tl

    return tl.str_to_ty(spelling, None)


def tree_of(specialization: Any, value: Any) -> Tree:
    """Join the two trees that Triton's binder gives for one argument."""
    types, assumptions = specialization
    if isinstance(types, tuple):
        parts = zip(zip(types, assumptions, strict=True), value, strict=True)
        return tuple_like(value, [tree_of(*each) for each in parts])
    return Leaf(types, value if types == "constexpr" else assumptions or "")


def specs_of_code(source: Any, names: Sequence[str]) -> ArgumentSpecs:
    """Return the specs that Triton has compiled an `ASTSource` for."""

    def tree(path: tuple[int, ...], types: Any) -> Tree:
        if isinstance(types, tuple):
            return tuple_like(types, [tree((*path, i), each) for i, each in enumerate(types)])
        if types == "constexpr":
            return Leaf(types, source.constants[path])
        return Leaf(types, "D" if source.attrs.get(path) else "")

    places = source.fn.arg_names
    return tuple((name, tree((places.index(name),), source.signature[name])) for name in names)


def multiples_in(specs: ArgumentSpecs) -> frozenset[str]:
    """Label what is taken to be a multiple of 16. A tuple's constants are not counted."""
    found, waiting = set(), list(specs)
    while waiting:
        label, tree = waiting.pop()
        if not isinstance(tree, Leaf):
            kept = (t for t in tree if not (isinstance(t, Leaf) and t.type == "constexpr"))
            waiting += [(f"{label}[{index}]", item) for index, item in enumerate(kept)]
        elif tree.type != "constexpr" and tree.assumption == "D":
            found.add(label)
    return frozenset(found)


def _ctype(leaf: Leaf) -> CType:
    spelling = leaf.type
    if spelling == "constexpr":
        plain = isinstance(leaf.assumption, int | float | str | None)
        return Folded(spelling, 0, leaf.assumption if plain else str(leaf.assumption))
    if spelling.startswith("*"):
        const = spelling.startswith("*k")
        return Pointer(spelling, 8, _ctype(Leaf(spelling[1 + const :], "")), const)
    if spelling.startswith("fp8"):
        return CType(spelling, 1)
    prefix = spelling.rstrip("0123456789")
    if prefix not in _KINDS:
        raise ArgumentTypeError(f"An argument of Triton's type {spelling} cannot be described.")
    bits = int(spelling[len(prefix) :])
    return Scalar(spelling, max(bits // 8, 1), "bool" if bits == 1 else _KINDS[prefix])


def signature_of(specs: ArgumentSpecs) -> tuple[Signature, tuple[tuple[int, int], ...]]:
    """Return the packet's layout, and the slots that the driver sees. Tuples are flat there."""
    slots: list[tuple[int, int]] = []

    def place(tree: Tree) -> tuple[CType, int]:
        end = sum(slots[-1]) if slots else 0
        if isinstance(tree, Leaf):
            ctype = _ctype(tree)
            if ctype.size:
                slots.append((round_up(end, ctype.size), ctype.size))
            return ctype, slots[-1][0] if ctype.size else end
        parts = [place(each) for each in tree]
        start = parts[0][1] if parts else end
        members = tuple(Member(f"[{i}]", part, at - start) for i, (part, at) in enumerate(parts))
        name = f"({', '.join(part.name for part, _ in parts)})"
        size = parts[-1][1] + parts[-1][0].size - start if parts else 0
        return Struct(name, size, members, vector=True), start

    layout = [Parameter(name, *place(tree)) for name, tree in specs]
    layout += [Parameter(name, *place(Leaf("*i8", "")), "scratch") for name in _SCRATCH]
    return Signature(tuple(layout)), tuple(slots)
