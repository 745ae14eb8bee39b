"""Turns one kernel of GPU IR, with all that it reaches, into IR for the host."""

from __future__ import annotations

import re
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from workbench.devices.compiling.symbols import is_local, plain_name, variable_names
from workbench.devices.cpu.abi import MAX_LOCAL_BYTES, MAX_SITES, PAGE_SIZE, PageEntry, origin
from workbench.devices.cpu.compiling import ir
from workbench.devices.cpu.compiling.accesses import by_value_type, size_of
from workbench.devices.cpu.compiling.indirect_calls import (
    code_address,
    is_vtable,
    with_direct_calls,
)
from workbench.devices.cpu.compiling.instrument import (
    BUILTINS,
    CONSTANT_SPACE,
    GLOBAL_SPACE,
    LIBM_PREFIX,
    SHARED_SPACE,
    AccessSite,
    Instrumenter,
    Unsupported,
)
from workbench.devices.cpu.compiling.ptx.lowering import with_ptx_lowered
from workbench.devices.cpu.compiling.sanitizer_hooks import Watcher, Watching
from workbench.devices.cpu.compiling.variable_use import read_and_written
from workbench.errors import CompileError
from workbench.model.launch.bounds import dim3

_GLOBAL_USE = re.compile(
    rf"addrspacecast \(ptr addrspace\(\d+\) @({ir.NAME}) to ptr\)|@({ir.NAME})"
)
_RUNTIME = {"__wb_printf": "i32 @__wb_printf(ptr, ptr)"}


class Translation(NamedTuple):
    """`facts` is what the loader needs to know beside the library, as JSON values."""

    ir: str
    libm_names: list[str]
    facts: dict[str, Any]


def translate(
    module: ir.IrModule, kernel: ir.IrFunction, export: str, watching: Watching
) -> Translation:
    """`export` is the attribute that makes a symbol visible outside the library."""
    module = with_direct_calls(module)
    module = with_ptx_lowered(module, _reach(module, [kernel.name]))
    reached = _reach(module, [kernel.name])
    if "__wb_bad_call" in reached:
        # Another kernel may have made the object of a virtual call.
        reached |= _reach(module, list(filter(is_vtable, module.variables)))
    read, written = read_and_written(
        module, (module.functions[n] for n in reached if n in module.functions)
    )
    # The source's variables are all there, and before those that an instance may add. So a
    # pointer to one means the same to all of its kernels.
    users = (name for name, each in module.variables.items() if _is_the_users(each))
    own = variable_names(sorted(users, key=is_local))
    data = [name for name in _reach(module, list(own)) if name in module.variables]
    reached = dict.fromkeys(data) | reached
    functions = [module.functions[name] for name in reached if name in module.functions]
    variables = [module.variables[name] for name in reached if name in module.variables]
    start = AccessSite(*module.place(kernel.subprogram))
    if len(variables) > PAGE_SIZE:
        raise Unsupported(f"more than {PAGE_SIZE:,} variables and strings", start)
    addresses = {
        each.name: origin(
            PageEntry.SHARED if each.space == SHARED_SPACE else PageEntry.GLOBALS, slot
        )
        for slot, each in enumerate(variables)
    }

    vtables = [(code_address(n), addresses.pop(n)) for n in list(addresses) if is_vtable(n)]

    def rename(text: str) -> str:
        def pointer(use: re.Match[str]) -> str:
            name = use[1] or use[2]
            return f"inttoptr (i64 {addresses.get(name) or code_address(name)} to ptr)"

        return _GLOBAL_USE.sub(pointer, text)

    # Site 0 stands for the kernel's end.
    sites = {start._replace(variable="}"): 0}
    lines = [
        *module.types,
        (Path(__file__).parents[1] / "runtime" / "checks.ll").read_text("utf-8"),
    ]
    frames: list[str] = []
    # Only contexts tell which lanes are together.
    watched = watching.purpose != "run" or "__wb_active_mask" in reached
    for function in functions:
        given = module, function, rename, lambda site: sites.setdefault(site, len(sites))
        rewriter = Watcher(*given, watching) if watched else Instrumenter(*given)
        lines += rewriter.rewrite(
            recursive=function.name in _reach(module, sorted(function.callees))
        )
        frames += rewriter.locals.values()
    # The loader checks the exact size, but first values for a huge array would fill the library.
    if (longest := max((prod(_shape(each)) for each in frames), default=0)) > MAX_LOCAL_BYTES:
        raise CompileError(
            f"'{plain_name(kernel.name)}' has an array of {longest:,} elements among its local "
            f"variables, but the limit is {MAX_LOCAL_BYTES:,} bytes."
        )
    if len(sites) > MAX_SITES:
        raise Unsupported(f"more than {MAX_SITES:,} lines of code", start)

    declared = {n: module.declarations[n] for n in reached if n in module.declarations}
    libm = {n: text.replace(LIBM_PREFIX, "") for n, text in declared.items() if LIBM_PREFIX in n}
    runtime = {n: text for n, text in declared.items() if n.startswith("__wb_") and n not in libm}
    runtime.pop("__wb_yield", None)
    lines += [f"declare {text} nobuiltin" for text in libm.values()]
    lines += [f"declare hidden {text}" for text in (_RUNTIME | runtime).values()]
    lines += [f"@wb_{name} = external hidden global [3 x i32]" for name in BUILTINS]
    lines += _entry(kernel)
    words = [f"i64 {word}" for pair in (*vtables, (0, 0)) for word in pair]
    lines.append(f"@wb_vtables = hidden constant [{len(words)} x i64] [{', '.join(words)}]")

    # Sizes are left to LLVM, so the loader reads them from this table: first that of all local
    # variables together, then an address and a size for each other variable.
    table = [f"i64 {size_of('{' + ', '.join(frames) + '}')}"]
    for variable in variables:
        address = "null"
        if variable.name in BUILTINS:
            address = f"@wb_{variable.name}"
        elif variable.space != SHARED_SPACE:
            if variable.initializer is None:
                raise Unsupported(f"'{plain_name(variable.name)}', which is never defined", start)
            address = f"@user.{variable.name}"
            value = re.sub(r"(?<![^ ])(?:undef|poison)\b", "zeroinitializer", variable.initializer)
            value = rename(value)
            lines.append(f"{address} = internal global {variable.type} {value}, align 16")
        table += [f"i64 ptrtoint (ptr {address} to i64)", f"i64 {size_of(variable.type)}"]
    lines.append(f"@wb_table = {export} global [{len(table)} x i64] [{', '.join(table)}]")

    facts = {
        "symbol": kernel.name,
        "alignments": [_alignment(parameter) for parameter in kernel.parameters],
        "max_threads": _max_threads(module, kernel),
        "cluster": _cluster(module, kernel),
        "sites": list(sites),
        "frame_count": len(frames),
        "granule": watching.granule,
        "variables": [
            (
                _source_name(module, v),
                own.get(v.name, ""),
                _kind(v),
                v.alignment,
                _shape(v.type),
            )
            for v in variables
        ],
        "declarations": {
            name: (
                v.name,
                v.type,
                v.initializer != "zeroinitializer",
                v.name in read,
                v.name in written,
            )
            for v in variables
            if (name := own.get(v.name))
        },
    }
    return Translation("\n".join(lines), [name.removeprefix(LIBM_PREFIX) for name in libm], facts)


def without_body(module: ir.IrModule, kernel: ir.IrFunction) -> tuple[ir.IrModule, ir.IrFunction]:
    """Return a kernel that does nothing, but has this one's parameters and shared memory."""
    reached = (module.variables.get(name) for name in _reach(module, [kernel.name]))
    shared = [each.name for each in reached if each and each.space == SHARED_SPACE]
    cast = "ptr addrspacecast (ptr addrspace(3) @{} to ptr) to i64".format
    body = [ir.Instruction(f"%s{n}", "ptrtoint", cast(v), None) for n, v in enumerate(shared)]
    blocks = {next(iter(kernel.blocks)): [*body, ir.Instruction(None, "ret", "void", None)]}
    empty = replace(kernel, blocks=blocks, variables={})
    return replace(module, functions=module.functions | {kernel.name: empty}), empty


def debug_stub(module: ir.IrModule, kernel: ir.IrFunction) -> str:
    """Return IR with the kernel's parameters and their debug information, but none of its code."""
    lines = [f"define void @{kernel.name}() !dbg !{kernel.subprogram} {{"]
    for number, (variable, location) in enumerate(kernel.variables.values()):
        scope = module.attribute(variable, "scope")
        if module.attribute(variable, "arg") and scope == kernel.subprogram:
            lines.append(f"%p{number} = alloca i8")
            lines.append(f"#dbg_declare(ptr %p{number}, !{variable}, !DIExpression(), !{location})")
    lines += [f"ret void, !dbg !DILocation(line: 1, scope: !{kernel.subprogram})", "}"]
    for key, node in module.metadata.items():
        lines.append(f"!{key} = " + re.sub(r"value: (?:ptr |%).*\)$", "value: ptr null)", node))
    return "\n".join(lines)


def _is_the_users(variable: ir.IrVariable) -> bool:
    in_memory = variable.space in (GLOBAL_SPACE, CONSTANT_SPACE) and variable.initializer
    return bool(in_memory and variable.debug and not variable.name.startswith("__wb_"))


def _reach(module: ir.IrModule, names: list[str]) -> dict[str, None]:
    """Return the names, and all that they call or use at any remove, in a fixed order.

    To take a function's address does not reach it.
    """
    reached, pending = dict[str, None](), list(reversed(names))
    while pending:
        name = pending.pop()
        if name in reached:
            continue
        reached[name] = None
        mentions, callees = list[str](), set[str]()
        if function := module.functions.get(name):
            mentions, callees = function.mentions[::-1], function.callees
        elif name in module.variables:
            mentions = ir.GLOBAL.findall(module.variables[name].initializer or "")
        pending += [each for each in mentions if each in callees or each in module.variables]
    return reached


def _entry(kernel: ir.IrFunction) -> list[str]:
    """Define wb_entry, which takes a pointer to each parameter as cuLaunchKernel does."""
    lines, arguments = ["define hidden void @wb_entry(ptr %all) {"], []
    for n, parameter in enumerate(kernel.parameters):
        lines.append(f"%cell{n} = getelementptr ptr, ptr %all, i64 {n}")
        lines.append(f"%at{n} = load ptr, ptr %cell{n}")
        declared = parameter.rpartition(" ")[0]
        if by_value_type(parameter):
            arguments.append(f"{declared} %at{n}")
        else:
            lines.append(f"%value{n} = load {ir.typed(parameter)[0]}, ptr %at{n}, align 1")
            arguments.append(f"{declared} %value{n}")
    return [*lines, f"call void @user.{kernel.name}({', '.join(arguments)})", "ret void", "}"]


def _alignment(parameter: str) -> int:
    if by_value_type(parameter) and (stated := re.search(r"\balign (\d+)", parameter)):
        return int(stated[1])
    kind = ir.typed(parameter)[0]
    if re.fullmatch(r"i\d+", kind):
        return max(1, int(kind[1:]) // 8)
    return {"half": 2, "bfloat": 2, "float": 4}.get(kind, 8)


def _max_threads(module: ir.IrModule, kernel: ir.IrFunction) -> int:
    match = re.search(r'"nvvm.maxntid"="(\d+)', module.attributes.get(kernel.attributes or "", ""))
    return min(int(match[1]), 1024) if match else 1024


def _cluster(module: ir.IrModule, kernel: ir.IrFunction) -> tuple[int, int, int] | None:
    annotations = module.variables.get("llvm.global.annotations")
    for entry in ir.split((annotations.initializer or "")[1:-1]) if annotations else ():
        names = ir.GLOBAL.findall(entry)
        label = module.variables[names[1]].initializer or ""
        if names[0] == kernel.name and label.startswith('c"wb\\2Ecluster') and len(names) == 4:
            sizes = re.findall(r"i\d+ (\d+)", module.variables[names[3]].initializer or "")
            return dim3([int(size) for size in sizes])
    return None


def _kind(variable: ir.IrVariable) -> str:
    if variable.space == SHARED_SPACE:
        return "shared" if variable.initializer else "dynamic shared"
    fixed = variable.constant or variable.space == CONSTANT_SPACE or variable.name in BUILTINS
    return "constant" if fixed else "global"


def _shape(kind: str) -> list[int]:
    axes = re.match(r"(?:\[\d+ x )*", kind)
    return [int(size) for size in re.findall(r"\d+", axes[0])] if axes else []


def _source_name(module: ir.IrModule, variable: ir.IrVariable) -> str:
    described = module.attribute(module.attribute(variable.debug, "var"), "name")
    return described or plain_name(variable.name)
