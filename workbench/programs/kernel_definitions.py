"""Turns the linker name of one of a program's kernels into a kernel that our tools can use."""

from __future__ import annotations

import re
from dataclasses import replace

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.program import CODE_OPTIONS
from workbench.devices.compiling.symbols import plain_name, readable_names
from workbench.devices.interfaces.device import Device
from workbench.errors import CompileError, WorkbenchError, collecting_warnings
from workbench.languages.cuda_cpp.definition import CudaCppDefinition
from workbench.languages.cuda_cpp.program import CudaCppProgram, base_program
from workbench.languages.definition import Definition
from workbench.model.launch.config import Config
from workbench.programs.sources import Sources

_FOR_KERNELS = re.compile(rf"-[IDU].*|--?std=c\+\+2\d|{CODE_OPTIONS}")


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


def program_of(sources: Sources, file: int) -> CudaCppProgram:
    """A config's macro overrides the source's own #define of it, but a program's -D does not."""
    options = [each for each in sources.options if _FOR_KERNELS.fullmatch(each)]
    program = base_program(sources.files[file].source, {}, options, grid_stride=False)
    # The prelude includes <assert.h>.
    early = ("-DNDEBUG",) if "NDEBUG" in dict(program.defines) else ()
    predefined = frozenset(dict(program.defines))
    return replace(program, options=program.options + early, unedited=True, predefined=predefined)


def define(sources: Sources, file: int, kernel: BuiltKernel, device: Device) -> Definition:
    """Compile a kernel, and do not register it. Raises `CompileError`."""
    name, program = kernel_name(kernel.symbol), replace(program_of(sources, file), built=kernel)
    definition = CudaCppDefinition(
        name=name, source=program.source, program=program, config_macros=frozenset()
    )
    try:
        with collecting_warnings():
            definition.build(device, Config(), adjoint=False)
    except WorkbenchError as error:
        raise CompileError(str(error)) from None
    return definition
