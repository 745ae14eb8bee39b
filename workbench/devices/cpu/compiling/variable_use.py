"""Which of the source's variables a kernel's IR may read and write."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from workbench.devices.compiling.data_flow import DataFlow
from workbench.devices.cpu.compiling import ir

_VALUE = re.compile(rf"[%@]{ir.NAME}")
_CALL = re.compile(rf"@({ir.NAME})\(")


def read_and_written(
    module: ir.IrModule, functions: Iterable[ir.IrFunction]
) -> tuple[set[Hashable], set[Hashable]]:
    """`functions` are all that the kernel reaches. A variable is there by its linker name."""
    flow = DataFlow()
    for function in functions:
        _follow(flow, module, function)
    return flow.origins(flow.read), flow.origins(flow.written)


def _follow(flow: DataFlow, module: ir.IrModule, function: ir.IrFunction) -> None:
    def values(text: str) -> list[Hashable]:
        return [n[1:] if n[0] == "@" else (function.name, n) for n in _VALUE.findall(text)]

    # Unoptimized code keeps each pointer in a local variable, which here stands for what it holds.
    local = {each.result for each in function.instructions if each.opcode == "alloca"}
    for each in function.instructions:
        operands, result = ir.split(each.text), flow.sources[function.name, each.result]
        accesses = each.opcode in ("load", "store")
        place = operands[1].split()[1] if accesses else None
        # Once a local variable's address is passed on, there is no following what it holds.
        for name in local.intersection(_VALUE.findall(each.text)) - {place}:
            flow.escape([(function.name, name)])
        if each.opcode == "load":
            (result if place in local else flow.read).update(values(operands[1]))
        elif each.opcode == "store" and place in local:
            flow.sources[function.name, place].update(values(operands[0]))
        elif each.opcode == "store":
            flow.written.update(values(operands[1]))
            flow.escape(values(operands[0]))
        elif each.opcode == "call" and (call := _CALL.search(each.text)):
            arguments = ir.split(each.text[call.end() : ir.closing(each.text, call.end() - 1) - 1])
            if callee := module.functions.get(call[1]):
                for parameter, argument in zip(callee.parameters, arguments, strict=False):
                    flow.sources[callee.name, parameter.split()[-1]].update(values(argument))
                result.add((callee.name, "ret"))
            elif call[1].startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
                flow.written.update(values(arguments[0]))
                flow.read.update(values(arguments[1]))
            else:
                flow.escape(values(" ".join(arguments)))
        elif each.opcode == "ret":
            flow.sources[function.name, "ret"].update(values(each.text))
        elif each.opcode in ("call", "atomicrmw", "cmpxchg"):
            flow.escape(values(each.text))
        elif each.opcode != "icmp":
            result.update(values(each.text))
