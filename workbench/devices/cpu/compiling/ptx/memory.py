"""Writes the C++ for loads, stores, atomics and asynchronous copies."""

from __future__ import annotations

import re

from workbench.devices.cpu.compiling.ptx.conversions import packed
from workbench.devices.cpu.compiling.ptx.registers import Registers, bits_of, value_of, width
from workbench.devices.cpu.compiling.ptx.syntax import Instruction, vector

# Modifiers, as regular expressions. There are no caches to give hints to.
SPACE = "global|shared(::cta|::cluster)?|local|const"
HINT = r"nc|ca|cg|cs|lu|cv|wb|wt|L[12]::\w+"
SCOPE = "cta|cluster|gpu|sys"
ORDER = "relaxed|acquire|release|acq_rel"
VECTOR = "v2|v4|v8"

# Each updates the T at p with a, or for cas with a and b, and gives its old value.
ATOMICS = {
    "add": "atomic_add(p, a)",
    "min": "__atomic_fetch_min(p, a, __ATOMIC_RELAXED)",
    "max": "__atomic_fetch_max(p, a, __ATOMIC_RELAXED)",
    "and": "__atomic_fetch_and(p, a, __ATOMIC_RELAXED)",
    "or": "__atomic_fetch_or(p, a, __ATOMIC_RELAXED)",
    "xor": "__atomic_fetch_xor(p, a, __ATOMIC_RELAXED)",
    "exch": "__atomic_exchange_n(p, a, __ATOMIC_RELAXED)",
    "cas": "__sync_val_compare_and_swap(p, a, b)",
    "inc": "atomicInc(p, a)",
    "dec": "atomicDec(p, a)",
}


def pointer(space: str, address: str) -> str:
    """Return the generic pointer for an address in a state space."""
    if space.startswith("shared"):
        return f"__cvta_shared_to_generic({address})"
    return f"in_global_memory({address})" if space == "global" else f"(void*){address}"


def _pointer(instruction: Instruction, registers: Registers, operand: str) -> str:
    return pointer(instruction.modifier(SPACE), registers.address(operand))


def _operands(instruction: Instruction, count: int) -> list[str]:
    """A cache hint comes with one more operand, which is dropped."""
    return instruction.expect(count + ("L2::cache_hint" in instruction.modifiers))[:count]


def _elements(instruction: Instruction, operand: str) -> tuple[list[str], str, int]:
    """Return the registers that it moves, their type, and the bits in all."""
    parts, (kind,) = vector(operand), instruction.types
    if len(parts) != int(instruction.modifier(VECTOR)[1:] or 1):
        raise instruction.refusal(f"with the operand '{operand}'")
    if len(parts) * width(kind) > 128:
        raise instruction.refusal("on sm_90, which moves at most 16 bytes at once")
    return parts, kind, len(parts) * width(kind)


def _ordering(instruction: Instruction) -> str:
    """An order that releases is a fence, as it is for cuda::atomic."""
    scope = instruction.modifier(SCOPE)
    fence = f"__wb_fence({int(scope not in ('cta', 'cluster'))});"
    releases = instruction.modifier("release|acq_rel")
    return (fence if releases else "") + ("__wb_block_scope();" if scope == "cta" else "")


def _access(instruction: Instruction, registers: Registers, address: str, bits: int) -> str:
    volatile = "volatile " if "volatile" in instruction.modifiers else ""
    return f"({volatile}u{bits}*){_pointer(instruction, registers, address)}"


def load(instruction: Instruction, registers: Registers) -> str:
    target, address = _operands(instruction, 2)
    parts, kind, bits = _elements(instruction, target)
    at, each = _access(instruction, registers, address, bits), width(kind)
    if not instruction.modifier(ORDER):
        lines = [f"const u{bits} whole = *{at};"]
    elif bits <= 64:
        lines = [
            _ordering(instruction),
            f"u{bits} whole = __atomic_load_n({at}, __ATOMIC_RELAXED);",
        ]
    else:
        lines = [f"const u128 whole = *(volatile u128*){at};"]
    part = kind if kind.startswith("s") else f"u{each}"
    lines += [registers.write(r, f"({part})(whole >> {n * each})") for n, r in enumerate(parts)]
    return " ".join(lines)


def store(instruction: Instruction, registers: Registers) -> str:
    address, source = _operands(instruction, 2)
    parts, kind, bits = _elements(instruction, source)
    at = _access(instruction, registers, address, bits)
    whole = packed([registers.read(each, kind) for each in parts], width(kind))
    if not instruction.modifier(ORDER):
        return f"*{at} = {whole};"
    if bits <= 64:
        return f"{_ordering(instruction)} __atomic_store_n({at}, {whole}, __ATOMIC_RELAXED);"
    return f"__wb_fence(1); *(volatile u128*){at} = {whole};"


def atomic(instruction: Instruction, registers: Registers) -> str:
    """atom, and red, which gives no result. A vector is updated one element at a time."""
    operation, gives = instruction.modifier("|".join(ATOMICS)), instruction.name == "atom"
    operands = _operands(instruction, 2 + gives + (operation == "cas"))
    address, source, *second = operands[gives:]
    parts, kind, bits = _elements(instruction, source)
    targets = vector(operands[0]) if gives else ["_"] * len(parts)
    narrow = re.fullmatch(r"(b?)f16(x2)?", kind)
    if not operation or len(targets) != len(parts) or ("f" in kind and operation != "add"):
        raise instruction.refusal()
    if operation in ("inc", "dec") and kind != "u32":
        raise instruction.refusal()
    own = f"u{width(kind)}" if narrow else kind
    code = f"atomic_add_narrow(p, a, {8 if narrow[1] else 5})" if narrow else ATOMICS[operation]
    at = f"__wb_not_local(({own}*){_pointer(instruction, registers, address)})"
    lines = [
        f"{own}* p = {at}; __wb_require_alignment(p, {bits // 8});"
        if parts[1:]
        else f"auto p = {at};"
    ]
    for target, part in zip(targets, parts, strict=True):
        given = zip("ab", [part, *second], strict=False)
        values = "".join(f"{own} {n} = {value_of(registers.read(r, kind), own)};" for n, r in given)
        update = registers.write(target, bits_of(code, own)) if gives else f"{code};"
        lines.append(f"{{ {values} {_ordering(instruction)} {update} ++p; }}")
    return " ".join(lines)


def copy(instruction: Instruction, registers: Registers) -> str:
    """cp.async. A fourth operand says how many bytes to read, or is true to read none."""
    hinted = "L2::cache_hint" in instruction.modifiers
    to, source, size, *fourth = _operands(instruction, 3 + (len(instruction.operands) > 3 + hinted))
    bypasses_l1 = "cg" in instruction.modifiers
    sizes = ("16",) if bypasses_l1 else ("4", "8", "16")
    if (size := str(int(size, 0)) if re.fullmatch(r"0x\w\w?|[1-9]\d*", size) else "") not in sizes:
        raise instruction.refusal(f"with a size other than {' or '.join(sizes)}")
    filled = f"(u32){registers.read(fourth[0])}" if fourth else size
    if fourth and registers.is_predicate(fourth[0]):
        filled = f"{filled} ? 0 : {size}"
    target = pointer("shared", registers.address(to))
    origin = pointer("global", registers.address(source))
    return f"__wb_copy({target}, {origin}, {size}, {filled}, {bypasses_l1:d});"


def convert_address(instruction: Instruction, registers: Registers) -> str:
    """cvta. Only addresses in shared memory differ from generic ones."""
    target, source = instruction.expect(2)
    address = registers.read(source)
    if not instruction.modifier(SPACE).startswith("shared"):
        return registers.write(target, address)
    if "to" in instruction.modifiers:
        return registers.write(target, f"__cvta_generic_to_shared((void*){address})")
    return registers.write(target, f"bits_of_pointer(__cvta_shared_to_generic({address}))")
