"""A tuned CUDA C++ kernel as a Python module that needs only CuPy, or as a C++ header."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from workbench.devices.compiling.headers import STANDARD_HEADERS, Headers, yielding_to
from workbench.devices.cuda.compiling import targets
from workbench.errors import ArgumentValueError
from workbench.languages.cuda_cpp.program import CudaCppProgram
from workbench.languages.standalone import (
    ExportedCase,
    ExportPlan,
    comment,
    python_entry,
    python_rule,
    python_tuple,
)
from workbench.model.launch.config import Config
from workbench.model.launch.signature import Parameter
from workbench.model.launch.types import NARROW_FLOATS, CType, Pointer, Scalar

ProgramOf = Callable[[Config], CudaCppProgram]

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"].*$', re.M)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once.*$", re.M)
_DEFINED = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.M)
_UINT = "typedef unsigned int uint;\n"
_OVERLOADED = (
    "abs atomicAdd atomicCAS atomicMax atomicMin ceil cos exp expf fabs fabsf floor fma fmaf fmax "
    "fmaxf fmin fminf log make_float2 make_float3 make_float4 max min pow rsqrt sin sqrt tanh"
)
_STATIC_SHARED_LIMIT = 48 << 10
# A header is compiled with PyTorch's own types, which these files of ours stand in for.
_TORCH_STAND_INS = frozenset({"torch_types.h", "torch_float8.h"})
_TORCH_HEADERS = ("ATen/AccumulateType.h", "ATen/OpMathType.h")

_PYTHON_KERNEL = '''
@functools.cache
def kernel(name, macros, options, device):
    """Compile one config, once for each GPU."""
    defines = "".join(f"#define {macro} {value}\\n" for macro, value in macros)
    module = cupy.RawModule(code=defines + SOURCE, options=options, name_expressions=[name])
    return module.get_function(name)
'''
_PYTHON_SPECIFIC_KERNEL = '''
@functools.cache
def kernel(name, macros, options, device):
    """Compile one config for a target such as sm_90a, which cupy.RawModule cannot do."""
    from cuda import pathfinder
    from cupy_backends.cuda.libs import nvrtc

    capability = cupy.cuda.Device(device).compute_capability
    flags = [f"-arch=sm_{capability}{'a' if int(capability) >= 90 else ''}", *options]
    folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl", "nvcc"))
    flags += [f"-I{folder}" for folder in folders if folder]
    defines = "".join(f"#define {macro} {value}\\n" for macro, value in macros)
    program = nvrtc.createProgram(defines + SOURCE, "kernel.cu", [], [])
    try:
        nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, flags)
        cubin, symbol = nvrtc.getCUBIN(program), nvrtc.getLoweredName(program, name)
    except nvrtc.NVRTCError as error:
        raise RuntimeError(nvrtc.getProgramLog(program)) from error
    finally:
        nvrtc.destroyProgram(program)
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/kernel.cubin", "wb") as file:
            # CuPy takes the last byte for the end of a string, and drops it.
            file.write(cubin + bytes(1))
        function = cupy.RawModule(path=file.name).get_function(symbol)
        function.compile()
    return function
'''
_PYTHON_POINTER = '''
def pointer(array, dtype):
    """Take a contiguous array of any library that is on the GPU."""
    array = cupy.asarray(array) if hasattr(array, "__cuda_array_interface__") else array
    if not (isinstance(array, cupy.ndarray) and array.flags.c_contiguous):
        raise TypeError("Each array must be contiguous, and on the GPU.")
    if dtype and array.dtype.name != dtype:
        raise TypeError(f"An array must be of {dtype}, but is of {array.dtype}.")
    return array
'''
_PYTHON_COOPERATIVE = '''
def launch_cooperatively(function, grid, block, arguments, shared_mem):
    """CuPy would cut a grid that is too large, and so leave work undone."""
    ask = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
    most = ask(function.kernel.ptr, int(numpy.prod(block)), shared_mem)
    most *= cupy.cuda.Device().attributes["MultiProcessorCount"]
    if numpy.prod(grid) > most:
        raise ValueError(f"This GPU holds {most} blocks at once, but the grid is {grid}.")
    function.kernel(grid, block, arguments, shared_mem, enable_cooperative_groups=True)
'''
_CPP_HELPERS = """
inline long long cdiv(long long a, long long b) { return (a + b - 1) / b; }
inline long long next_power_of_2(long long a) {
    return a < 2 ? 1 : 2 * next_power_of_2(cdiv(a, 2));
}

inline cudaError_t launch(const void* kernel, dim3 grid, dim3 block, int shared_mem,
                          cudaStream_t stream, void** arguments, bool cooperative = false) {
    if (shared_mem > 0) {
        auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
        if (cudaError_t error = cudaFuncSetAttribute(kernel, attribute, shared_mem)) return error;
    }
    if (cooperative)
        return cudaLaunchCooperativeKernel(kernel, grid, block, arguments, shared_mem, stream);
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_mem, stream);
}
"""


def python_module(program_of: ProgramOf, plan: ExportPlan) -> str:
    programs = [program_of(_placeholders(each)) for each in plan.cases]
    source = _flattened(programs, with_standard_headers=True)
    bounds = ['numpy.array(chosen["bounds"], "i8").view(f"V{8 * len(chosen[\'bounds\'])}")']
    passed = [
        *bounds * bool(plan.signature.bounds),
        *(_python_argument(plan, x) for x in plan.signature),
    ]
    entry = [
        *python_entry(
            plan, "Launch the config that is tuned for this size, on the current stream."
        ),
        '    function = kernel(*chosen["code"], cupy.cuda.Device().id)',
        f'    if chosen["shared_mem"] + function.shared_size_bytes > {_STATIC_SHARED_LIMIT}:',
        '        function.max_dynamic_shared_size_bytes = chosen["shared_mem"]',
        "    arguments = (",
        *(f"        {each}," for each in passed),
        "    )",
    ]
    call = 'chosen["grid"], chosen["block"], arguments, shared_mem=chosen["shared_mem"]'
    is_specific = any(map(targets.asks_for_specific, programs))
    helpers = [_PYTHON_SPECIFIC_KERNEL if is_specific else _PYTHON_KERNEL, _PYTHON_POINTER]
    imports = "import functools\nimport tempfile" if is_specific else "import functools"
    if any(each.cooperative for each in plan.cases):
        entry += [
            '    if chosen.get("cooperative"):',
            f"        return launch_cooperatively(function, {call})",
        ]
        helpers.append(_PYTHON_COOPERATIVE)
    entry.append(f"    function({call})")
    by_case = dict(zip(map(id, plan.cases), programs, strict=True))
    parts = [
        f"{comment(plan.about, '#')}\n\n{imports}\n\nimport cupy\nimport numpy",
        python_rule(plan, lambda case: _python_choice(plan, case, by_case[id(case)])),
        "\n".join(entry),
        *helpers,
        'SOURCE = """\n' + source.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') + '\n"""',
    ]
    return "\n\n\n".join(each.strip("\n") for each in parts) + "\n"


def _placeholders(case: ExportedCase) -> Config:
    """A setting that follows the size stands in the program as its own name, marked."""
    return case.config.replace(
        **{x: f"@{x}@" for x in case.sized if x not in ("num_warps", "num_ctas")}
    )


def _python_choice(plan: ExportPlan, case: ExportedCase, program: CudaCppProgram) -> str:
    names = plan.axis_names

    def spelt(text: str) -> str:
        parts = (
            re.split("@(" + "|".join(map(re.escape, case.sized)) + ")@", text)
            if case.sized
            else [text]
        )
        return " + ".join(
            f"str(int({case.sized[part].code(names, True)}))" if n % 2 else repr(part)
            for n, part in enumerate(parts)
            if part or len(parts) == 1
        )

    macros = "".join(f"({name!r}, {spelt(value)}), " for name, value in program.defines)
    options = (
        *program.options,
        *[f"--maxrregcount={program.max_registers}"] * bool(program.max_registers),
    )
    options += (
        () if any(each.lstrip("-").startswith("std") for each in options) else ("--std=c++17",)
    )
    fields = {
        "code": f"({spelt(program.entry or '')}, ({macros}), {options!r})",
        "grid": python_tuple(case.grid, names),
        "block": python_tuple(case.block, names),
        "shared_mem": case.shared_mem.code(names, True),
    }
    if case.cooperative:
        fields["cooperative"] = "True"
    if case.work:
        fields["bounds"] = f"({', '.join(_bounds(case, names, True))})"
    return (
        "dict(\n"
        + "".join(f"            {x}={code},\n" for x, code in fields.items())
        + "        )"
    )


def _bounds(case: ExportedCase, names: dict[str, str], in_python: bool) -> list[str]:
    shape = [each.code(names, in_python) for each in case.work]
    return [*shape, " * ".join(shape if in_python else ["1LL", *shape])]


def _python_argument(plan: ExportPlan, parameter: Parameter) -> str:
    if parameter.name in plan.absent:
        return "numpy.uintp(0)"
    name, ctype = plan.arguments[parameter.name], _plain(parameter)
    if isinstance(ctype, Scalar):
        return f"numpy.dtype({ctype.dtype_name!r}).type({name})"
    dtype = target.dtype_name if (target := _number(ctype.target)) else None
    return f"pointer({name}, {dtype!r})"


def _number(target: CType) -> Scalar | None:
    """Return the type that an array must have. CuPy holds float8 as bytes, so that has none."""
    return target if isinstance(target, Scalar) and target.kind not in ("e4m3", "e5m2") else None


def _plain(parameter: Parameter) -> Scalar | Pointer:
    if (
        not isinstance(ctype := parameter.type, Scalar | Pointer)
        or getattr(ctype, "kind", "") in NARROW_FLOATS
    ):
        raise ArgumentValueError(
            f"Its parameter '{parameter.name}' is a {ctype.name}. Only pointers and plain numbers "
            "can be passed."
        )
    return ctype


def header(program_of: ProgramOf, plan: ExportPlan) -> str:
    """Each config has a copy of the source, in a namespace of its own."""
    programs = [program_of(_placeholders(each)) for each in plan.cases]
    for program in programs:
        if marked := re.search(r"@(\w+)@", f"{program.entry}{program.defines}"):
            raise ArgumentValueError(
                f"Its {marked[1]} follows the size, and a header is compiled before that is known. "
                "Put it in the space."
            )
    distinct, space = list(dict.fromkeys(programs)), f"{plan.function}_configs"
    source = _flattened(programs, with_standard_headers=False)
    includes = dict.fromkeys(match[2] for match in _INCLUDE.finditer(source))
    source = _INCLUDE.sub("", source).replace('extern "C"', 'extern "C++"')
    flags = [
        *programs[0].options,
        *{f"-maxrregcount={x.max_registers}" for x in programs if x.max_registers},
    ]
    lines = [
        comment(plan.about + (f" It was compiled with {' '.join(flags)}." if flags else ""), "//")
    ]
    if any(map(targets.asks_for_specific, programs)):
        lines.append("// It needs a specific target, as in -gencode arch=compute_90a,code=sm_90a.")
    lines += [
        "#pragma once",
        "",
        "#include <algorithm>",
        "#include <cstdint>",
        "#include <cuda_runtime.h>",
    ]
    for each in includes:
        if each in _TORCH_STAND_INS:
            lines += (f"#include <{name}>" for name in _TORCH_HEADERS)
        else:
            lines.append(f"#if __has_include(<{each}>)\n#include <{each}>\n#endif")
    lines += ["", f"namespace {{\nnamespace {space} {{", _CPP_HELPERS]
    for number, program in enumerate(distinct):
        lines += _copy(program, number, source)
    lines += [f"}}  // namespace {space}\n}}  // namespace", ""]
    lines += _launcher(plan, space, [distinct.index(each) for each in programs])
    return "\n".join(lines) + "\n"


def _copy(program: CudaCppProgram, number: int, source: str) -> Iterator[str]:
    """The macros of the program that includes the header are put back afterwards."""
    macros = sorted({*dict(program.defines), *_DEFINED.findall(source)})
    yield f"namespace config_{number} {{"
    yield from (f'#pragma push_macro("{each}")\n#undef {each}' for each in macros)
    yield from (f"#define {name} {value}" for name, value in program.defines)
    # A function of the source's own would hide the built-in ones of its name.
    yield from (f"using ::{x};" for x in _OVERLOADED.split() if re.search(rf"\b{x}\s*\(", source))
    yield source
    yield f"inline const void* workbench_entry() {{ return (const void*){program.entry}; }}"
    yield from (f'#undef {each}\n#pragma pop_macro("{each}")' for each in macros)
    yield f"}}  // namespace config_{number}\n"


def _launcher(plan: ExportPlan, space: str, numbers: list[int]) -> Iterator[str]:
    names, arguments = plan.axis_names, plan.arguments
    parameters = [
        f"{_cpp_type(x)} {arguments[x.name]}" for x in plan.signature if x.name in arguments
    ]
    parameters += [f"long long {name}" for axis, name in names.items() if axis not in plan.sources]
    wide = {
        axis: f"(long long){name}" if name in arguments.values() else name
        for axis, name in names.items()
    }
    yield "// Launches the config that is tuned for this size. For a size at which none was"
    yield "// checked, it returns cudaErrorInvalidValue."
    parameters.append("cudaStream_t stream = 0")
    yield f"static inline cudaError_t {plan.function}({', '.join(parameters)}) {{"
    yield f"    using {space}::cdiv;\n    using {space}::next_power_of_2;"
    if plan.absent:
        yield "    void* workbench_null = nullptr;"
    for axis, (argument, multiple) in plan.sources.items():
        if names[axis] != arguments[argument]:
            yield f"    const long long {names[axis]} = {arguments[argument]} / {multiple};"
    for case, number in zip(plan.cases, numbers, strict=True):
        tests = plan.conditions(case.case, _cpp_value, False) + plan.integer_checks(
            case.case, False
        )
        passed = ["workbench_bounds"] * bool(case.work)
        passed += (f"&{arguments.get(x.name, 'workbench_null')}" for x in plan.signature)
        grid, block = (
            ", ".join(x.code(wide, False) for x in each) for each in (case.grid, case.block)
        )
        yield f"    if ({' && '.join(tests) or 'true'}) {{"
        if case.work:
            bounds = ", ".join(_bounds(case, wide, False))
            yield f"        long long workbench_bounds[] = {{{bounds}}};"
        yield f"        void* arguments[] = {{{', '.join(passed) or 'nullptr'}}};"
        yield f"        return {space}::launch({space}::config_{number}::workbench_entry(),"
        shared_mem = case.shared_mem.code(wide, False)
        last = "arguments, /*cooperative=*/true" if case.cooperative else "arguments"
        yield f"            dim3({grid}), dim3({block}), {shared_mem}, stream, {last});"
        yield "    }"
    yield "    return cudaErrorInvalidValue;\n}"


def _cpp_value(value: object) -> str:
    if not isinstance(value, int):
        raise ArgumentValueError(
            f"An axis has the value {value!r}, and a header takes only integers."
        )
    return str(int(value))


def _cpp_type(parameter: Parameter) -> str:
    """A type that the source defines is another in each config's namespace."""
    ctype = _plain(parameter)
    if isinstance(ctype, Scalar):
        return _cpp_scalar(ctype)
    target = _cpp_scalar(number) if (number := _number(ctype.target)) else "void"
    return f"{'const ' * ctype.const}{target}*"


def _cpp_scalar(ctype: Scalar) -> str:
    floats = {
        "float16": "__half",
        "bfloat16": "__nv_bfloat16",
        "float32": "float",
        "float64": "double",
    }
    if ctype.kind in ("int", "uint"):
        return ctype.name if ctype.name.endswith(("char", "long long")) else f"{ctype.dtype_name}_t"
    return floats.get(ctype.dtype_name, ctype.dtype_name)


def _flattened(programs: list[CudaCppProgram], with_standard_headers: bool) -> str:
    """Return the device code as one text. Its own definitions yield to any config's macros."""
    program = programs[0]
    if program.digest is None or any(x.device_code != program.device_code for x in programs):
        raise ArgumentValueError("One of its includes cannot be followed, or differs by config.")
    code = program.compiler_input
    files = dict((*Headers.of(code.prologue).files, *program.headers.files, *code.headers))
    macros = set.intersection(*(each.overriding for each in programs))
    if clash := {x for each in programs for x in each.overriding} - macros & set(
        _DEFINED.findall(code.source)
    ):
        raise ArgumentValueError(f"Only some of its configs set {min(clash)}. Give it in each.")

    def inlined(text: str, within: tuple[Path, ...]) -> str:
        return _INCLUDE.sub(partial(contents, within), yielding_to(macros, text))

    def contents(within: tuple[Path, ...], include: re.Match[str]) -> str:
        folders = (*(each.parent for each in within[-1:]), *program.headers.folders)
        places = (Path(os.path.abspath(each / include[2])) for each in folders)
        path = next((each for each in places if each in files), None)
        is_standard = path and path.parent == STANDARD_HEADERS and path not in dict(code.headers)
        if path is None or (is_standard and not with_standard_headers):
            return include[0]
        if path in within:
            return ""
        text, is_once = _ONCE.subn("", inlined(files[path], (*within, path)))
        guard = f"WORKBENCH_INCLUDED_{list(files).index(path)}"
        return f"#ifndef {guard}\n#define {guard}\n{text}\n#endif" if is_once else text

    prologue = code.prologue + _UINT if with_standard_headers or code.prologue else ""
    text = inlined(prologue + code.source, ())
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?<!\\)[ \t]+$", "", text, flags=re.M)).strip()
