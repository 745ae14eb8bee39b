"""Finds the kernels in CUDA C++ source, also if it needs a config's macros to compile."""

from __future__ import annotations

from dataclasses import replace

from workbench.devices.compiling.program import Program, SourceError
from workbench.devices.compiling.symbols import plain_name
from workbench.devices.interfaces.device import Device
from workbench.errors import ArgumentValueError, UnknownNameError, warn
from workbench.languages.cuda_cpp.host_code.hints import launched_instances, template_parameters
from workbench.languages.cuda_cpp.program import CudaCppProgram
from workbench.languages.cuda_cpp.source import guess_kernel_names
from workbench.support.text import suggestion

_MAX_PROBED_MACROS = 32


def kernel_names(device: Device, program: CudaCppProgram) -> list[str]:
    symbols_of = device.compiler.kernel_symbols
    try:
        names = sorted(set(map(plain_name, symbols_of(program))))
    except SourceError as error:
        if not (
            _needs_macros(device, program, error) or program.compiles_unedited(error, symbols_of)
        ):
            raise
        names = []
    return names or guess_kernel_names(program.source)


def only_kernel(device: Device, program: CudaCppProgram, adjoint: str | None) -> str:
    names = [name for name in kernel_names(device, program) if name != adjoint]
    if not names:
        raise ArgumentValueError("The source has no kernel. A kernel is a __global__ function.")
    if len(names) > 1:
        raise ArgumentValueError(
            f"The source has {len(names)} kernels: {', '.join(names)}. "
            f"Name one, as in wb.kernel(source, '{names[0]}')."
        )
    return names[0]


def require_only_macros_missing(
    device: Device, program: CudaCppProgram, error: SourceError, declared: frozenset[str] | None
) -> None:
    """Explain why the program's entry did not compile, unless a config's macros may fix that.

    `declared` has the only names that a config will define, if that is known.
    """
    entry = program.entry or ""
    if error.about_entry:
        _require_one_kernel(device, program, error)
    if declared is not None:
        _require_declared(device, program, error, declared)
    elif not _needs_macros(device, program, error):
        raise error
    elif not (error.undefined or "").isupper():
        warn(f"'{entry}' needs a config that defines its macros. Without one: {error}")


def _require_one_kernel(device: Device, program: CudaCppProgram, error: SourceError) -> None:
    """Raise if the entry's fault is in its name, and not in its template arguments."""
    entry = program.entry or ""
    name = entry.partition("<")[0].strip()
    bare, guessed = name.rpartition("::")[2], guess_kernel_names(program.source)
    try:
        names = kernel_names(device, replace(program, entry=None))
    except SourceError:
        names = guessed
    namesakes = [each for each in names if each.rpartition("::")[2] == bare]
    declarations = program.kernel_declarations(bare)
    if not (namesakes or declarations or bare in guessed):
        raise UnknownNameError(
            f"The source has no kernel named '{name}'.{suggestion(name, names)} "
            f"It has: {', '.join(names) or 'no __global__ function'}."
        ) from None
    if "<" in entry:
        return
    template = next((each for each in declarations if each.tokens[0].text == "template"), None)
    if launched := " or ".join(map(repr, launched_instances(program.source, entry))):
        cause = f"It is a template, so name an instance. The source launches {launched}"
    elif template:
        cause = (
            f"It is a template, so name an instance: '{entry}<{template_parameters(template)}>'. "
            "Put a type or a value in each parameter's place, or set those names in a config"
        )
    elif namesakes and name not in namesakes:
        cause = f"Give its full name: {' or '.join(map(repr, namesakes))}"
    elif "overloaded" in str(error):
        cause = "It is overloaded, perhaps by a function of CUDA's. Give it a name of its own"
    else:
        cause = "It is in a namespace, or an #if leaves it out. Give its full name, or the macro"
    raise ArgumentValueError(f"'{entry}' does not name one kernel. {cause}.\n\n{error}") from None


def _require_declared(
    device: Device, program: Program, error: SourceError, declared: frozenset[str]
) -> None:
    """Raise for an undefined name that is not `declared`, also if it comes after one that is."""
    if error.about_entry and error.undefined:
        return
    waits = error.undefined in declared or (error.from_directive and bool(declared))
    if waits:
        stand_ins = ((name, "1") for name in sorted(declared.difference(dict(program.defines))))
        try:
            probe = replace(program, entry=None, defines=(*program.defines, *stand_ins))
            device.compiler.kernel_symbols(probe)
        except SourceError as next_error:
            # Any other error may come from the stand-in value.
            waits = next_error.undefined is None or next_error.after_other_errors
            error = next_error
    if waits:
        return
    if error.undefined or error.from_directive:
        name = error.undefined or "NAME"
        error.args = (
            f"{error}\n\nIf a macro is meant, give it a default with %%cuda -D {name}=..., or "
            f"leave it to a config with %%cuda --macro {name}.",
        )
    raise error


def _needs_macros(device: Device, program: Program, error: SourceError) -> bool:
    """Tell source that awaits a config from source with a mistake.

    An undefined name in capitals is taken for a macro. Any other may be one, as `block_size_x` is,
    only if the source compiles with a number in its place.
    """
    for _ in range(_MAX_PROBED_MACROS):
        name = error.undefined
        if error.from_directive or (name and (name.isupper() or error.about_entry)):
            return True
        if name is None:
            return False
        program = replace(program, entry=None, defines=(*program.defines, (name, "1")))
        try:
            device.compiler.kernel_symbols(program)
        except SourceError as next_error:
            error = next_error
        else:
            return True
    return False
