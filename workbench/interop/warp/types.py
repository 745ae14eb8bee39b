"""Tells apart the types of Warp's kernel parameters, and opens up its values."""

from __future__ import annotations

from typing import Any, NamedTuple

from workbench.interop.versions import require_tested


class TypeInfo(NamedTuple):
    """A struct has the types of its `members`, and an array has its `array_class`."""

    name: str
    members: dict[str, Any] | None = None
    array_class: type | None = None
    is_scalar: bool = False


def type_info(kind: Any) -> TypeInfo:
    import warp

    require_tested("warp")
    codegen, types = warp._src.codegen, warp._src.types
    if isinstance(kind, codegen.Struct):
        return TypeInfo(str(kind.key), {label: each.type for label, each in kind.vars.items()})
    name = str(types.type_repr(kind))
    if types.is_array(kind):
        return TypeInfo(name, array_class=types.concrete_array_type(kind))
    return TypeInfo(name, is_scalar=kind in types.scalar_and_bool_types)


def struct_members(value: Any) -> dict[str, Any] | None:
    """Return the members of an instance of a `wp.struct`, and None for any other value."""
    if not hasattr(value, "_cls"):
        return None
    return {name: getattr(value, name) for name in value._cls.vars}


def held_descriptor(array: Any) -> Any:
    """Return the `array_t` of an array that a launch will hold, or None if it is not Warp's."""
    descriptor = array.__ctype__() if hasattr(array, "__ctype__") else None
    if descriptor and "release" in vars(array):
        # warp.fem frees a temporary even if it is still held. This one goes with its last holder.
        array.release = lambda: None
    return descriptor
