"""Warp's types as they lie in a packet, and its values as the binder takes them."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from workbench.devices.arrays import describe
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.interop.warp import owners
from workbench.interop.warp.arrays import element_of, scalar_of, shape_of
from workbench.interop.warp.types import held_descriptor, struct_members, type_info
from workbench.model.launch.signature import Half, Parameter, Signature
from workbench.model.launch.types import (
    Array,
    CType,
    Descriptor,
    Member,
    Pointer,
    Scalar,
    ScalarKind,
    Struct,
    alignment_of,
)
from workbench.support.numbers import round_up
from workbench.support.text import brief, count

MAX_AXES = 4
_BYTE = np.dtype(np.uint8)
_KINDS: dict[str, ScalarKind] = {"b": "bool", "i": "int", "u": "uint", "f": "float", "V": "bfloat"}
_INT32, _UINT16 = Scalar("int32", 4, "int"), Scalar("uint16", 2, "uint")
_UINT32, _UINT64 = Scalar("uint32", 4, "uint"), Scalar("uint64", 8, "uint")
_EXTENTS = Array(f"int32[{MAX_AXES}]", 4 * MAX_AXES, _INT32, MAX_AXES)


@dataclass(frozen=True)
class ArrayType(Descriptor):
    """An array of `rank` axes. An element is `inner`, a shape of `dtype`."""

    rank: int = 1
    inner: tuple[int, ...] = ()
    dtype: np.dtype[Any] = _BYTE


def _struct(kind: type[Struct], name: str, types: dict[str, CType], **fields: Any) -> Struct:
    members, end = [], 0
    for label, ctype in types.items():
        members.append(Member(label, ctype, round_up(end, alignment_of(ctype))))
        end = members[-1].offset + ctype.size
    alignment = max(map(alignment_of, types.values()), default=1)
    return kind(name, round_up(end or 1, alignment), tuple(members), alignment=alignment, **fields)


def ctype_of(kind: Any) -> CType:
    import warp

    name, members, array_class, is_scalar = type_info(kind)
    if members is not None:
        types = {label: ctype_of(each) for label, each in members.items()}
        return _struct(Struct, name.rpartition("__")[2], types)
    if array_class in (warp.array, warp.indexedarray):
        return _array(kind, indexed=array_class is warp.indexedarray)
    if array_class is None and shape_of(kind):
        ctype = ctype_of(scalar_of(kind))
        for length in reversed(shape_of(kind)):
            ctype = Array(f"{ctype.name}[{length}]", length * ctype.size, ctype, length)
        return replace(ctype, name=name)
    if is_scalar:
        dtype = element_of(kind)[0]
        return Scalar(name, dtype.itemsize, _KINDS[dtype.kind])
    raise ArgumentTypeError(f"An argument of Warp's type {name} cannot be described.")


def _array(kind: Any, indexed: bool) -> CType:
    element, (dtype, inner) = ctype_of(kind.dtype), element_of(kind.dtype)
    pointer = Pointer(f"{element.name}*", 8, element, const=False)
    spelt = f"array{kind.ndim}d[{element.name}]" if kind.ndim > 1 else f"array[{element.name}]"
    parts = {"data": pointer, "grad": pointer, "shape": _EXTENTS, "strides": _EXTENTS}
    parts |= {"ndim": _UINT16, "flags": _UINT16}
    plain = _struct(ArrayType, spelt, parts, rank=kind.ndim, inner=inner, dtype=dtype)
    if not indexed:
        return plain
    index = Pointer("int32*", 8, _INT32, const=True)
    indices = Array(f"int32*[{MAX_AXES}]", 8 * MAX_AXES, index, MAX_AXES)
    return _struct(
        Descriptor, "indexed" + spelt, {"data": plain, "indices": indices, "shape": _EXTENTS}
    )


def signature_of(kernel: Any, adjoint: bool) -> Signature:
    """The bounds come first, then the forward half, and then an adjoint for each of those."""
    rank = kernel.adj.kernel_dim
    shape = Array(f"uint32[{rank}]", 4 * rank, _UINT32, rank)
    members = {"shape": shape, "size": _UINT64, "coord_mult": _UINT64}
    listed: list[tuple[str, CType, Half]]
    listed = [("dim", _struct(Struct, f"launch_bounds_t<{rank}>", members), "bounds")]
    listed += [(each.label, ctype_of(each.type), "forward") for each in kernel.adj.args]
    for name, kind, _ in listed[1:] if adjoint else ():
        # An indexed array's gradient is a plain array.
        plain = kind.members[0].type if type(kind) is Descriptor else kind
        listed.append((f"adj_{name}", plain, "adjoint"))
    if any(name == "dim" for name, _, _ in listed[1:]):
        listed[0] = ("launch_bounds", *listed[0][1:])
    layout, end = [], 0
    for name, ctype, half in listed:
        layout.append(Parameter(name, ctype, round_up(end, alignment_of(ctype)), half))
        end = layout[-1].end
    return Signature(tuple(layout))


def to_bindable(what: str, ctype: CType, value: Any, adjoint: bool) -> Any:
    """Return a value as the binder takes it. An adjoint that is None is zero."""
    if isinstance(ctype, Descriptor):
        return _members(what, ctype, value)
    if value is None and adjoint and not isinstance(ctype, Pointer):
        return zero(ctype)
    if isinstance(ctype, Struct) and (members := struct_members(value)) is not None:
        return members
    if isinstance(value, ctypes.Array) and shape_of(value):
        return ctype_of(type(value)).decode(bytes(value))
    if isinstance(ctype, Scalar) and type(value).__module__.startswith("warp."):
        value = getattr(value, "value", value)
    if is_id(ctype) and isinstance(value, int | np.uint64) and not adjoint:
        return owners.with_owner(int(value))
    return value


def is_id(ctype: CType) -> bool:
    """Tell whether this is the type as which Warp passes a mesh or the like."""
    return isinstance(ctype, Scalar) and (ctype.kind, ctype.size) == ("uint", 8)


def zero(ctype: CType) -> Any:
    if isinstance(ctype, Descriptor):
        return None
    if isinstance(ctype, Struct):
        return {member.name: zero(member.type) for member in ctype.members}
    return (zero(ctype.element),) * ctype.length if isinstance(ctype, Array) else 0


def _padded(values: Any) -> tuple[Any, ...]:
    return (*values, *[0] * (MAX_AXES - len(values)))


def _members(what: str, ctype: Descriptor, value: Any) -> dict[str, Any]:
    if not isinstance(ctype, ArrayType):
        if value is None:
            return {"data": None, "indices": (None,) * MAX_AXES, "shape": _padded(())}
        if not hasattr(value, "indices") or callable(value.indices):
            raise ArgumentTypeError(f"{what} needs a wp.indexedarray, but got {brief(value)}.")
        return {"data": value.data, "indices": tuple(value.indices), "shape": _padded(value.shape)}
    shape, strides = _extents(what, ctype, value) if value is not None else ((), ())
    own = held_descriptor(value)
    return {
        "data": value,
        "grad": value.grad if own else None,
        "shape": _padded(shape),
        "strides": _padded(own.strides[: len(shape)] if own else strides),
        "ndim": len(shape),
        "flags": own.flags if own else 0,
    }


def _extents(what: str, ctype: ArrayType, value: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the shape and strides of any library's array, without the axes of its elements."""
    buffer = describe(value, what)
    if buffer is None:
        raise ArgumentTypeError(f"{what} needs an array, but got {brief(value)}.")
    shape, rank, size = buffer.shape, ctype.rank, buffer.dtype.itemsize
    if buffer.dtype != ctype.dtype or shape[rank:] != ctype.inner or len(shape) < rank:
        inner = f", and then {ctype.inner} for an element" if ctype.inner else ""
        raise ArgumentTypeError(
            f"{what} needs an array of {ctype.dtype} with {count(rank, 'axis', 'axes')}{inner}, "
            f"but got {buffer}."
        )
    if buffer.readonly:
        raise ArgumentValueError(f"{what} may be written, but the array is read-only. Pass a copy.")
    dense = tuple(size * prod(shape[axis + 1 :]) for axis in range(len(shape)))
    strides = buffer.view.strides if buffer.view else dense
    if strides[rank:] != dense[rank:]:
        raise ArgumentTypeError(f"{what} needs each element's numbers side by side. Pass a copy.")
    return shape[:rank], strides[:rank]
