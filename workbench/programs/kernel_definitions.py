"""Turns the linker name of one of a program's kernels into a kernel that our tools can use."""

from __future__ import annotations

import re

from workbench.devices.compiling.symbols import plain_name, readable_names
from workbench.devices.interfaces.device import Device
from workbench.errors import CompileError, WorkbenchError, collecting_warnings
from workbench.languages.definition import Definition
from workbench.languages.language import KernelOptions, language_of
from workbench.model.launch.config import Config
from workbench.programs.sources import Sources


def kernel_name(symbol: str) -> str:
    """Return the name as `wb.kernel` takes it, such as "sum<float, 4>"."""
    name, declaration = plain_name(symbol), readable_names(symbol)[1]
    declaration = declaration.replace("(anonymous namespace)::", "")
    if not (start := re.search(rf"\b{re.escape(name)}<", declaration)):
        return name
    depth = 0
    for position in range(start.end() - 1, len(declaration)):
        depth += {"<": 1, ">": -1}.get(declaration[position], 0)
        if not depth:
            break
    return declaration[start.start() : position + 1]


def define(sources: Sources, file: int, symbol: str, device: Device) -> Definition:
    """Compile a kernel, and do not register it. Raises `CompileError`."""
    given, name = sources.files[file].given, kernel_name(symbol)
    if "{lambda" in name or re.search(r"\$_\d|\bmain(?:\(.*\))?::", name):
        raise CompileError(
            f"Kernel '{plain_name(symbol)}' is launched with a lambda, or a type that is local to "
            "a host function. Use a struct with a __device__ operator(), outside the function."
        )
    options = [each for each in sources.options if each.startswith(("-I", "-D", "-U"))]
    options += [each for each in sources.options if re.fullmatch(r"--?std=c\+\+2\d", each)]
    chosen = KernelOptions(name, options=options, config_macros=frozenset())
    definition = language_of(given).define(given, chosen)
    try:
        with collecting_warnings():
            definition.build(device, Config(), adjoint=False)
    except WorkbenchError as error:
        if "address of overloaded function" in str(error):
            raise CompileError(
                f"Kernel '{name}' is overloaded, in your code or by one of CUDA's functions, such "
                "as max or norm. Give it a name of its own."
            ) from None
        raise CompileError(str(error)) from None
    return definition
