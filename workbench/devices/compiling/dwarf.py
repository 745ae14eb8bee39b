"""Reads signatures and variables' types from debug information, for both devices' compilers."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from workbench.devices.compiling.symbols import plain_name
from workbench.errors import CompileError
from workbench.model.launch.signature import Parameter, Signature
from workbench.model.launch.types import (
    FUNCTION,
    Array,
    CType,
    Enum,
    Member,
    Pointer,
    Scalar,
    ScalarKind,
    Struct,
    alignment_of,
)
from workbench.support.numbers import round_up

Die = Any

# On sm_90 a packet starts this far into its constant bank, and alignment counts from the bank.
# That shows only for a type aligned past 16 bytes. On a GPU, the driver has the last word.
_PACKET_START = 0x210

_VOID = CType("void", 0)
# Keys are DW_ATE encodings.
_KINDS: dict[int, ScalarKind] = {
    2: "bool", 4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint", 16: "uint",
}  # fmt: skip
_NARROW_FLOATS: dict[str, tuple[int, ScalarKind]] = {
    "__half": (2, "float"), "__nv_bfloat16": (2, "bfloat"),
    "__nv_fp8_e4m3": (1, "e4m3"), "__nv_fp8_e5m2": (1, "e5m2"),
}  # fmt: skip
# NVRTC does not give their namespace, so they are also known by their one member, `x`.
_TORCH_FLOATS: dict[tuple[str, int], ScalarKind] = {
    ("Half", 2): "float", ("BFloat16", 2): "bfloat",
    ("Float8_e4m3fn", 1): "e4m3", ("Float8_e5m2", 1): "e5m2",
}  # fmt: skip
_VECTOR = re.compile(
    r"(u?(char|short|int|long|longlong)|float|double)[1-4](_16a|_32a)?|dim3|__half2|__nv_bfloat162"
)
_QUALIFIERS = {"const_type": "const", "volatile_type": "volatile", "restrict_type": ""}


def read_signature(elf: bytes, symbol: str, alignments: Sequence[int], relocate: bool) -> Signature:
    """Return the signature of `symbol`, laid out with one alignment for each parameter.

    An object file needs `relocate`. A cubin does not, and pyelftools could not do it.
    """
    info = ELFFile(io.BytesIO(elf)).get_dwarf_info(relocate_dwarf_sections=relocate)
    for unit in info.iter_CUs():
        for die in unit.iter_DIEs():
            if _tag(die) == "subprogram" and _symbol(die) == symbol:
                formals = list(_formal_parameters(die))
                if len(formals) == len(alignments):
                    return _lay_out(formals, alignments)
    raise CompileError(f"The debug information does not describe kernel '{plain_name(symbol)}'.")


def read_variables(elf: bytes, relocate: bool) -> dict[str, CType | None]:
    """Return the types of the variables outside any function by linker name, or None if `const`."""
    info = ELFFile(io.BytesIO(elf)).get_dwarf_info(relocate_dwarf_sections=relocate)
    pending, found = [unit.get_top_DIE() for unit in info.iter_CUs()], {}
    for scope in pending:
        for die in scope.iter_children():
            if _tag(die) == "namespace":
                pending.append(die)
            elif _tag(die) == "variable" and (target := _target(die)):
                found[_symbol(die)] = None if _is_const(target) else _read_type(target, ())
    return found


def _lay_out(formals: list[Die], alignments: Sequence[int]) -> Signature:
    parameters: list[Parameter] = []
    end = 0
    for index, (formal, alignment) in enumerate(zip(formals, alignments, strict=True)):
        # The elements of a parameter pack share one name.
        name = _name(formal) or f"arg{index}"
        while any(name == each.name for each in parameters):
            name += f"_{index}"
        ctype = _read_type(_target(formal), ())
        offset = round_up(_PACKET_START + end, alignment) - _PACKET_START
        parameters.append(Parameter(name, ctype, offset))
        end = parameters[-1].end
    return Signature(tuple(parameters))


def _formal_parameters(die: Die) -> Iterator[Die]:
    for child in die.iter_children():
        if _tag(child) == "formal_parameter":
            origin = "DW_AT_abstract_origin"
            yield child.get_DIE_from_attribute(origin) if origin in child.attributes else child


def _tag(die: Die) -> str:
    return str(die.tag).removeprefix("DW_TAG_")


def _value(die: Die, attribute: str, default: Any = None) -> Any:
    found = die.attributes.get("DW_AT_" + attribute)
    return default if found is None else found.value


def _name(die: Die) -> str:
    return plain_name(_value(die, "name", b"").decode(errors="replace"))


def _symbol(die: Die) -> str:
    found = _value(die, "linkage_name") or _value(die, "MIPS_linkage_name") or _value(die, "name")
    return found.decode(errors="replace") if found else ""


def _target(die: Die) -> Die | None:
    return die.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in die.attributes else None


def _is_const(die: Die | None) -> bool:
    while die is not None and _tag(die) in (*_QUALIFIERS, "typedef", "array_type"):
        if _tag(die) == "const_type":
            return True
        die = _target(die)
    return False


def _read_type(die: Die | None, enclosing: tuple[int, ...]) -> CType:
    """`enclosing` has the structs being read, so that a pointer back to one ends the walk."""
    if die is None:
        return _VOID
    tag, name, size = _tag(die), _name(die), _value(die, "byte_size", 0)
    if tag == "base_type":
        kind = _KINDS.get(_value(die, "encoding"))
        return (
            Scalar(name, size, kind)
            if kind and (kind, size) != ("float", 16)
            else CType(name, size)
        )
    if tag == "enumeration_type":
        values = [
            (_name(child).rpartition("::")[2], _value(child, "const_value"))
            for child in die.iter_children()
        ]
        return Enum(name, size, tuple(values))
    if tag in ("structure_type", "class_type", "union_type"):
        if name in _NARROW_FLOATS:
            return Scalar(name, *_NARROW_FLOATS[name])
        members = (_name(each) for each in die.iter_children() if _tag(each) == "member")
        if (name, size) in _TORCH_FLOATS and list(members) == ["x"]:
            return Scalar(f"at::{name}", size, _TORCH_FLOATS[name, size])
        # NVRTC leaves a struct empty when the code only ever points to it.
        if die.offset in enclosing or not size:
            return CType(name, size)
        return _read_struct(die, (*enclosing, die.offset))
    if tag == "subroutine_type":
        return FUNCTION

    inner = _read_type(_target(die), enclosing)
    if tag == "typedef" and inner is FUNCTION:
        return inner
    if tag == "typedef":
        return replace(inner, name=name)
    if tag in _QUALIFIERS:
        # A qualifier on a pointer itself, unlike one on its target, says nothing to the caller.
        spelt = inner.name if isinstance(inner, Pointer) else f"{_QUALIFIERS[tag]} {inner.name}"
        return replace(inner, name=spelt.strip())
    if tag in ("pointer_type", "reference_type", "rvalue_reference_type"):
        sign = "*" if tag == "pointer_type" else "&"
        return Pointer(inner.name + sign, 8, inner, _is_const(_target(die)))
    if tag == "array_type":
        element, suffix = inner.name, ""
        for axis in reversed(list(die.iter_children())):
            length = _value(axis, "count", _value(axis, "upper_bound", -1) + 1)
            suffix = f"[{length}]{suffix}"
            inner = Array(element + suffix, inner.size * length, inner, length)
        return inner
    return CType(name or "void", size)


def _read_struct(die: Die, enclosing: tuple[int, ...]) -> Struct:
    members: list[Member] = []
    for child in die.iter_children():
        if _tag(child) not in ("member", "inheritance") or _value(child, "declaration"):
            continue
        name, ctype = _name(child), _read_type(_target(child), enclosing)
        offset, bits = _place(child, ctype)
        # NVRTC writes a base class as a member named __b_...
        if isinstance(ctype, Struct) and (not name or name.startswith("__b_")):
            members += [replace(each, offset=offset + each.offset) for each in ctype.members]
        elif name:
            members.append(Member(name, ctype, offset, bits))

    name, size = _name(die), _value(die, "byte_size", 0)
    vector = bool(_VECTOR.fullmatch(name))
    if vector and len(members) != 3:
        alignment = min(size, 16)
    else:
        # A packed struct shows itself by members at odd offsets, or by an odd size.
        needs = [(alignment_of(each.type), each.offset) for each in members]
        packed = any(offset % need or size % need for need, offset in needs)
        alignment = 1 if packed else max((need for need, _ in needs), default=1)
    # nvcc gives a lambda's type only its linker name, and clang none.
    name = "" if name.startswith("_Z") else name
    tag = name.partition("<")[0]
    return Struct(name or "struct", size, tuple(members), tag, vector, alignment)


def _place(member: Die, ctype: CType) -> tuple[int, tuple[int, int] | None]:
    """Return a member's byte offset and, for a bit-field, its first bit and width."""
    offset = _value(member, "data_member_location", 0)
    if isinstance(offset, list):
        offset = DWARFExprParser(member.cu.structs).parse_expr(offset)[0].args[0]
    width = _value(member, "bit_size")
    if width is None:
        return offset, None
    first = _value(member, "data_bit_offset")
    if first is None:
        # DWARF 2 counts from the top bit of the storage unit.
        unit = 8 * _value(member, "byte_size", ctype.size)
        first = 8 * offset + unit - _value(member, "bit_offset") - width
    return first // 8, (first % 8, width)
