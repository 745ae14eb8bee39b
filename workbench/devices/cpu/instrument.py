"""Rewrites one function of GPU IR so that nothing it does can harm the host.

Each memory access is checked, each loop can be interrupted, and arithmetic that would trap or be
undefined on a CPU is given a result. An instruction that is not known here is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count
from typing import NamedTuple, NoReturn

from workbench.devices.cpu import ir
from workbench.devices.cpu.abi import Status
from workbench.devices.symbols import plain_name

BUILTINS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
LIBM_PREFIX = "__wb_libm_"

_HARMLESS = re.compile(
    "f?add|f?sub|f?mul|fdiv|fneg|and|or|xor|[if]cmp|select|phi|(fp)?trunc|[sz]ext|fpext|[su]itofp"
    "|bitcast|ptrtoint|inttoptr|getelementptr|(extract|insert)value|freeze|fence|br|switch|ret"
)
_INTRINSICS = re.compile(
    r"llvm\.(fabs|sqrt|copysign|ctpop|ctlz|cttz|bitreverse|bswap|abs|[su](min|max)|fsh[lr]|expect"
    r"|is\.fpclass|[su](add|sub|mul)\.with\.overflow)\."
)
_BUILTIN_AXIS = re.compile(
    r"(?:getelementptr \(%struct\.\w+, ptr )?addrspacecast \(ptr addrspace\(1\) "
    rf"@({'|'.join(BUILTINS)}) to ptr\)(?:, i32 0, i32 ([012])\))?"
)
_DROPPED = re.compile(r"llvm\.(lifetime|assume|experimental\.noalias|invariant)")
_SPECIAL_REGISTERS = {
    "laneid": "__wb_lane",
    "cluster_ctarank": "__wb_cluster_rank",
    "cluster_nctarank": "__wb_cluster_size",
}


class Site(NamedTuple):
    """A place in the source, and the local variable accessed there, if any."""

    file: str
    line: int
    variable: str = ""


class Unsupported(Exception):
    def __init__(self, what: str, site: Site) -> None:
        super().__init__(what)
        self.site = site


class Access(NamedTuple):
    """A pointer that an instruction reads or writes through, as its operand number `operand`."""

    operand: int
    pointer: str
    size: str
    alignment: int
    write: bool


def size_of(kind: str) -> str:
    """Spell a type's size as a constant, which leaves layout to LLVM."""
    return f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"


def by_value_type(parameter: str) -> str | None:
    start = parameter.find("byval(")
    return parameter[start + 6 : ir.closing(parameter, start + 5) - 1] if start >= 0 else None


def _pointer(operand: str) -> tuple[str, int]:
    """Return the value in 'ptr align 4 %p', and that alignment."""
    match = re.fullmatch(r"(?:volatile )?ptr (?:byval\(.*?\) )?(?:align (\d+) )?(.*)", operand)
    if match is None:
        raise ValueError(operand)
    return match[2], int(match[1] or 1)


def _call_parts(text: str) -> tuple[str, str, list[str]] | None:
    """Split a direct call into what precedes the callee, its name, and its arguments."""
    match = re.fullmatch(rf'([^@"]*?)@({ir.NAME})\((.*)\)', text)
    return (match[1], match[2], ir.split(match[3])) if match else None


def _dissect(instruction: ir.Instruction) -> tuple[list[str], list[Access]]:
    """Return an instruction's operands, and the accesses among them."""
    opcode = instruction.opcode
    if opcode == "call":
        _, callee, operands = _call_parts(instruction.text) or ("", "", [instruction.text])
        sizes = {}
        if callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
            size = ir.typed(operands[2])[1]
            sizes = {0: (size, True)} if "memset" in callee else {1: (size, False), 0: (size, True)}
        for index, operand in enumerate(operands if callee else ()):
            if kind := by_value_type(operand):
                sizes[index] = size_of(kind), False
        return operands, [
            Access(index, _pointer(operands[index])[0], size, _pointer(operands[index])[1], write)
            for index, (size, write) in sizes.items()
        ]
    operands = ir.split(instruction.text)
    if opcode not in ("load", "store", "atomicrmw", "cmpxchg"):
        return operands, []
    at, value = (1, 0) if opcode in ("load", "store") else (0, 1)
    kind = ir.typed(re.sub(r"^(?:atomic |volatile )+", "", operands[value]))[0]
    pointer = operands[at][operands[at].index("ptr ") :]
    pointer = re.sub(r" (?:unordered|monotonic|acquire|release|seq_cst)$", "", pointer)
    alignment = int(operands[-1].removeprefix("align "))
    return operands, [Access(at, _pointer(pointer)[0], size_of(kind), alignment, opcode != "load")]


class Instrumenter:
    """`rename` maps the globals in a piece of IR to their host forms; `site` numbers a place."""

    def __init__(
        self,
        module: ir.Module,
        function: ir.Function,
        rename: Callable[[str], str],
        site: Callable[[Site], int],
    ) -> None:
        self.module, self.function, self.rename, self.number = module, function, rename, site
        self.lines: list[str] = []
        self.site = Site(*module.place(function.subprogram))
        self._names = (f"%wb-{number}" for number in count())
        # Local variables: their types, and the variable that each derived pointer points into.
        self.locals: dict[str, str] = {}
        self.roots: dict[str, str] = {}
        self.escaped: set[str] = set()

    def rewrite(self, recursive: bool) -> list[str]:
        self._find_locals()
        function = self.function
        parameters = [self._real_name(parameter) for parameter in function.parameters]
        head = f"{function.returns} @user.{function.name}({', '.join(parameters)})"
        # Runaway recursion must overflow the stack, and not be turned into an endless loop.
        attributes = '"no-builtins" "no-stack-arg-probe" "disable-tail-calls"="true"'
        self.lines.append(f"define internal {head} {attributes} {{")
        seen: set[str] = set()
        for label, block in function.blocks.items():
            self.lines.append(f"{label}:")
            if not seen:
                self._enter(recursive)
            seen.add("%" + label)
            for instruction in block:
                self._locate(instruction)
                self._instruction(instruction, seen)
        return [*self.lines, "}"]

    def _locate(self, instruction: ir.Instruction) -> None:
        file, line = self.module.place(instruction.location)
        if line:
            self.site = Site(file, line)

    def _refuse(self, what: str) -> NoReturn:
        raise Unsupported(what, self.site)

    def _emit(self, line: str) -> None:
        self.lines.append("  " + line)

    def _value(self, expression: str) -> str:
        name = next(self._names)
        self._emit(f"{name} = {expression}")
        return name

    def _mark_site(self) -> None:
        self._emit(f"store i32 {self.number(self.site)}, ptr @wb_site")

    # Local variables. One whose address is only ever indexed and accessed keeps a real pointer,
    # and can stay in registers. Any other is registered, and gets a checked pointer.

    def _find_locals(self) -> None:
        for parameter in self.function.parameters:
            if kind := by_value_type(parameter):
                self.locals[parameter.split()[-1]] = kind
        self.roots = {name: name for name in self.locals}
        uses: list[str] = []
        for instruction in self.function.instructions:
            self._locate(instruction)
            try:
                operands, accesses = _dissect(instruction)
            except ValueError:
                self._refuse("a pointer to an explicit address space")
            safe = {access.operand for access in accesses}
            result = instruction.result or ""
            if instruction.opcode == "alloca":
                if len(operands) > 2:
                    self._refuse("an array whose size is not a constant")
                self.locals[result], self.roots[result] = operands[0], result
            elif instruction.opcode == "getelementptr" and (
                root := self.roots.get(ir.typed(operands[1])[1])
            ):
                self.roots[result] = root
                safe.add(1)
            if not (instruction.opcode == "call" and _DROPPED.search(instruction.text)):
                uses += [text for index, text in enumerate(operands) if index not in safe]
        mentioned = set(ir.LOCAL.findall(" ".join(uses)))
        self.escaped = {self.roots[name] for name in mentioned & self.roots.keys()}
        self.site = Site(*self.module.place(self.function.subprogram))

    def _real_name(self, text: str) -> str:
        """If `text` ends in an escaped variable, rename it. Its checked pointer gets the name."""
        head, _, name = text.rpartition("%")
        return f"{head}%real-{name}" if "%" + name in self.escaped else text

    def _enter(self, recursive: bool) -> None:
        for instruction in self.function.instructions:
            if instruction.opcode == "alloca" and instruction.result:
                name = self._real_name(instruction.result)
                self._emit(f"{name} = alloca {self.locals[instruction.result]}, align 16")
        if recursive:
            self._emit(f"call void @wb.recurse(i32 {self.number(self.site)})")
        if self.escaped:
            self._mark_site()
            self._emit("%wb-locals = call i32 @wb_local_count()")
        for name in filter(self.escaped.__contains__, self.locals):
            size = size_of(self.locals[name])
            self._emit(
                f"{name} = call ptr @wb_register_local(ptr {self._real_name(name)}, i64 {size})"
            )

    def _checked(self, access: Access) -> str:
        """Emit the check for an access, and return the real pointer to use."""
        pointer, root = access.pointer, self.roots.get(access.pointer)
        if root:
            extent = size_of(self.locals[root])
            if pointer == root and access.size == extent:
                return self._real_name(root)
            if root not in self.escaped:
                variable = self.function.variables.get(root, (None,))[0]
                name = self.module.attribute(variable, "name") or ""
                site = self.number(self.site._replace(variable=name))
                where = f"ptr {pointer}, i64 {access.size}, ptr {root}, i64 {extent}"
                self._emit(f"call void @wb.local({where}, i32 {site})")
                return pointer
        builtin = _BUILTIN_AXIS.fullmatch(pointer)
        if builtin and not access.write and access.size == size_of("i32"):
            return f"getelementptr (i32, ptr @wb_{builtin[1]}, i32 {builtin[2] or 0})"
        what = f"ptr {self.rename(pointer)}, i64 {access.size}, i64 {min(access.alignment, 16)}"
        site = self.number(self.site)
        return self._value(f"call ptr @wb.access({what}, i32 {int(access.write)}, i32 {site})")

    def _instruction(self, instruction: ir.Instruction, seen: set[str]) -> None:
        opcode, result = instruction.opcode, instruction.result
        assign = f"{result} = " if result else ""
        if opcode == "alloca":
            return
        if opcode in ("load", "store", "atomicrmw", "cmpxchg"):
            self._memory(instruction, assign)
        elif opcode == "call":
            self._call(instruction, assign)
        elif opcode in ("sdiv", "udiv", "srem", "urem", "shl", "lshr", "ashr"):
            self._arithmetic(instruction, assign)
        elif opcode in ("fptosi", "fptoui"):
            # A GPU saturates where a CPU's result is undefined.
            operand, _, kind = instruction.text.rpartition(" to ")
            source = {"float": "f32", "double": "f64"}.get(operand.split()[0])
            if source is None or kind == "i128":
                self._refuse(f"a conversion from {operand.split()[0]} to {kind}")
            wide = kind if kind == "i64" else "i32"
            value = self._value(f"call {wide} @llvm.{opcode}.sat.{wide}.{source}({operand})")
            self._emit(f"{assign}{'bitcast' if kind == wide else 'trunc'} {wide} {value} to {kind}")
        elif opcode == "unreachable":
            self._trap()
            self._emit("unreachable")
        elif _HARMLESS.fullmatch(opcode):
            if opcode == "ret" and self.escaped:
                self._emit("call void @wb_drop_locals(i32 %wb-locals)")
            if seen.intersection(re.findall(rf"label (%{ir.NAME})", instruction.text)):
                self._emit(f"call void @wb.poll(i32 {self.number(self.site)})")
            self._emit(self.rename(str(instruction)))
        else:
            self._refuse(f"the LLVM instruction '{opcode}'")

    def _trap(self) -> None:
        self._mark_site()
        self._emit(f"call void @wb_fault(i32 {Status.TRAP}, i64 0, i64 0, i64 0)")

    def _memory(self, instruction: ir.Instruction, assign: str) -> None:
        operands, (access,) = _dissect(instruction)
        if instruction.text.startswith("volatile"):
            # Old code leans on a warp's lanes moving in step through volatile memory.
            self._mark_site()
            self._emit("call void @__wb_yield()")
        before, _, after = operands[access.operand].rpartition(access.pointer)
        operands = [self.rename(operand) for operand in operands]
        operands[access.operand] = before + self._checked(access) + after
        if instruction.opcode in ("load", "store") and not instruction.text.startswith("atomic"):
            operands[-1] = "align 1"
        self._emit(f"{assign}{instruction.opcode} {', '.join(operands)}")

    def _call(self, instruction: ir.Instruction, assign: str) -> None:
        parts = _call_parts(instruction.text)
        if parts is None:
            register = re.fullmatch(
                r'i32 asm (?:sideeffect )?"\s*mov\.[usb]32\s+\$0,\s*%(\w+);?\s*", "=r"\(\)',
                instruction.text,
            )
            if register and register[1] in _SPECIAL_REGISTERS:
                self._emit(f"{assign}call i32 @{_SPECIAL_REGISTERS[register[1]]}()")
                return
            is_asm = " asm " in instruction.text
            self._refuse("this inline PTX" if is_asm else "a call through a function pointer")
        head, callee, _ = parts
        if _DROPPED.match(callee):
            return
        if callee == "llvm.trap":
            self._trap()
            return
        operands, accesses = _dissect(instruction)
        operands = [self.rename(operand) for operand in operands]
        for access in accesses:
            kind = by_value_type(operands[access.operand])
            attributes = f"byval({kind}) align {access.alignment} " if kind else ""
            operands[access.operand] = f"ptr {attributes}{self._checked(access)}"

        if callee in self.module.functions:
            callee = "user." + callee
        elif callee.startswith(LIBM_PREFIX):
            callee = callee.removeprefix(LIBM_PREFIX)
        elif callee.startswith("__wb_") or callee == "vprintf":
            callee = "__wb_printf" if callee == "vprintf" else callee
            self._mark_site()
        elif not (callee.startswith("llvm.") and (accesses or _INTRINSICS.match(callee))):
            self._refuse(f"a call of '{plain_name(callee)}', which has no body")
        self._emit(f"{assign}call {head}@{callee}({', '.join(operands)})")

    def _arithmetic(self, instruction: ir.Instruction, assign: str) -> None:
        opcode = instruction.opcode
        first, b = ir.split(self.rename(instruction.text))
        kind, a = ir.typed(first)
        if not re.fullmatch(r"i\d+", kind) or (int(kind[1:]) > 64 and opcode[1:] in ("div", "rem")):
            self._refuse(f"'{opcode}' on values of type {kind}")
        if opcode in ("shl", "lshr", "ashr"):
            # A GPU shifts every bit out when the count is too large.
            top = int(kind[1:]) - 1
            bad = self._value(f"icmp ugt {kind} {b}, {top}")
            fallback = self._value(f"ashr {kind} {a}, {top}") if opcode == "ashr" else "0"
            good = self._value(f"{opcode} {kind} {a}, {b}")
        else:
            # A GPU does not trap: dividing by zero sets every bit, and INT_MIN / -1 wraps.
            bad, fallback = self._value(f"icmp eq {kind} {b}, 0"), "-1"
            if opcode[0] == "s":
                negates = self._value(f"icmp eq {kind} {b}, -1")
                exact = self._value(f"sub {kind} 0, {a}") if opcode == "sdiv" else "0"
                fallback = self._value(f"select i1 {negates}, {kind} {exact}, {kind} -1")
                bad = self._value(f"or i1 {bad}, {negates}")
            divisor = self._value(f"select i1 {bad}, {kind} 1, {kind} {b}")
            good = self._value(f"{opcode} {kind} {a}, {divisor}")
        self._emit(f"{assign}select i1 {bad}, {kind} {fallback}, {kind} {good}")
