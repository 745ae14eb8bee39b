"""CUDA C++: how a config becomes macros, template arguments and compiler settings."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType

from workbench.devices.compiling.headers import (
    read_file,
)
from workbench.devices.compiling.program import (
    Assembly,
    MachineCode,
    Override,
    Program,
    SourceError,
)
from workbench.devices.cuda import packages
from workbench.devices.interfaces.compiler import Code, Compiler
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Function
from workbench.devices.selection import get_device
from workbench.errors import (
    ArgumentValueError,
    CompileError,
    DeviceError,
    NoEffectWarning,
    UnknownNameError,
    warn,
)
from workbench.languages.build import Build
from workbench.languages.cuda_cpp import serialization, standalone
from workbench.languages.cuda_cpp.host_code.variable_writes import set_by_host_code
from workbench.languages.cuda_cpp.kernel_names import require_only_macros_missing
from workbench.languages.cuda_cpp.parameter_roles import mark_adjoint, mark_bounds
from workbench.languages.cuda_cpp.program import CudaCppProgram, macro_text, users_headers
from workbench.languages.cuda_cpp.source import identifiers, without_comments
from workbench.languages.definition import Definition
from workbench.languages.standalone import ExportPlan
from workbench.model.launch.config import Config
from workbench.support.json_fields import Record
from workbench.support.text import suggestion

FILE_TAG = "cuda-c++"
_MAKES_POINTERS = re.compile(
    r"\*\s*+(?:const\s*+|__restrict__\s*+)*+[)>]|\b(?:typedef|using|define)\b[^;\n*]*+\*"
    r"|\b(?:union|memcpy|bit_cast|reinterpret_cast|decltype|asm|__asm__)\b"
)
_BUILTIN_MACROS = {"WB_GRID_STRIDE", "NDEBUG"}


@dataclass(eq=False, repr=False, kw_only=True)
class CudaCppDefinition(Definition):
    language = "CUDA C++"
    lexer = "cuda"
    inspectable = True

    program: CudaCppProgram
    # As in `KernelOptions`.
    config_macros: frozenset[str] | None = None

    @cached_property
    def device_code(self) -> str:
        """The source, the user's headers and the macros' values, without comments or host code."""
        base = self.program
        source, files = base.configurable()
        headers = users_headers(files.items()).values()
        values = [value for _, value in base.defines]
        return without_comments("\n".join([source, *headers, *values]))

    @cached_property
    def mentioned(self) -> set[str]:
        return identifiers(self.device_code)

    @cached_property
    def grid_axes(self) -> Collection[str]:
        return self.program.grid_axes(self.name)

    @cached_property
    def macros(self) -> Collection[str]:
        own = re.findall(
            r"(?m)^[ \t]*#[ \t]*(?:define[ \t]+(\w+)|(?:el)?if\w*(.*))", self.device_code
        )
        return identifiers(" ".join(map(" ".join, own))) - {"defined"}

    @property
    def may_print(self) -> bool:
        return "printf" in self.mentioned

    def may_use(self, name: str) -> bool:
        """Pasted tokens, or a header that we could not follow, may use a name out of sight."""
        if name in self.mentioned or self.program.digest is None:
            return True
        starts = tuple(word for word in self.mentioned if len(word) > 1)
        return "##" in self.device_code and name.startswith(starts)

    def _refuse_misspelt_defines(self) -> None:
        """The kernel would run with the default of the macro that was meant."""
        base = self.program
        given = dict(base.defines)
        # Names with an underscore in front are for the toolkit's headers.
        own = (name for name in given if name not in _BUILTIN_MACROS and name[:1] != "_")
        if not (unused := {name for name in own if not self.may_use(name)}):
            return
        texts = users_headers(base.headers.files).values()
        known = identifiers("\n".join([base.source, self.name, self.adjoint or "", *texts]))
        for name in sorted(unused - known):
            if advice := suggestion(name, sorted(set(self.macros).difference(given))):
                raise UnknownNameError(
                    f"Kernel '{self.name}': the macro '{name}' is given, but the source does not "
                    f"use it.{advice}"
                )

    def validate(self, device: Device) -> None:
        self._refuse_misspelt_defines()
        try:
            self._compile_now(device, adjoint=False)
            if self.adjoint:
                self._compile_now(device, adjoint=True)
        except SourceError as error:
            # The user's line is in the message. Our own frames would only bury it.
            raise CompileError(str(error)) from None

    def _compile_now(self, device: Device, adjoint: bool) -> None:
        entry = self._entry(adjoint)
        try:
            build = self.build(device, Config(), adjoint)
        except SourceError as error:
            if self._program(entry, Config())[0].compiles_unedited(error, device.compiler.compile):
                self.program = replace(self.program, unedited=True)
                self._compile_now(device, adjoint)
                return
            program = replace(self.program, entry=entry)
            require_only_macros_missing(device, program, error, self.config_macros)
        else:
            for setting, reason in build.ignored.items():
                warn(f"Kernel '{entry}': {setting} has no effect: {reason}.", NoEffectWarning)

    def to_record(self) -> Record:
        if not self.fully_known:
            raise ArgumentValueError(
                f"Kernel '{self.name}' cannot be saved, since one of its includes cannot be "
                "followed: a macro, an absolute path or --pre-include. Include it by a relative "
                "name."
            )
        return self.common_record(FILE_TAG) | serialization.program_record(self.program)

    def standalone(self, kind: str, plan: ExportPlan) -> str:
        if self.program.unedited:
            self._require_no_host_code(plan)
        write = standalone.header if kind == "header" else standalone.python_module
        return write(lambda config: self._program(self.name, config)[0], plan)

    def _require_no_host_code(self, plan: ExportPlan) -> None:
        program = self._program(self.name, plan.cases[0].config)[0]
        try:
            get_device().compiler.kernel_symbols(replace(program, unedited=False))
        except SourceError:
            raise ArgumentValueError(
                "It compiles only together with its file's host code, which an export leaves out. "
                "Move the kernel to a file of its own."
            ) from None

    def may_make_pointers(self) -> bool:
        return _MAKES_POINTERS.search(self.device_code) is not None

    def may_end_a_range(self, pointer: str) -> bool:
        """It does not if it only ever dereferences that pointer, indexes it or adds to it."""
        if pointer not in self.mentioned:
            return True
        compared = rf"(?:[<>-]|[<>=!]=)[\s(]*+(?:{pointer}\s*+\+|&\s*+{pointer}\b)"
        plain = rf"(?:\*|\b__restrict__|\bconst)\s*+\b{pointer}\b|\b{pointer}\s*+(?:\[|->|\+)"
        others = re.sub(plain, "", self.device_code)
        return bool(re.search(compared, self.device_code) or re.search(rf"\b{pointer}\b", others))

    def fingerprint(self) -> str:
        base = self.program
        headers = [*(text for _, text in base.headers.files), *base.headers.present]
        inputs = (base.source, base.defines, base.options, headers, *(base.built or ()))
        return hashlib.sha256(repr((self.name, self.adjoint, inputs)).encode()).hexdigest()

    @property
    def fully_known(self) -> bool:
        return self.program.digest is not None

    @contextmanager
    def parallel_compiler(
        self, compiler: Compiler, adjoint: bool
    ) -> Iterator[Callable[[Config], Code]]:
        with compiler.in_parallel() as compile_program:

            def code_for(config: Config) -> dict[str, Code]:
                entries = [self.name, self._entry(adjoint)] if adjoint else [self.name]
                return {e: compile_program(self._program(e, config)[0]) for e in entries}

            yield code_for

    def cross_compile(self, arch: str, config: Config, adjoint: bool) -> Assembly:
        nvrtc = _nvrtc()
        program = self._program(self._entry(adjoint), config)[0]
        if program.override:
            raise DeviceError("An ir_override file is compiled only by the GPU that runs it.")
        made: Assembly = self.builds.compiled(
            (arch, program), lambda: nvrtc.assemble(program, arch)
        )
        return made

    def machine_code(self, arch: str, config: Config, adjoint: bool) -> MachineCode:
        made: MachineCode = _nvrtc().machine_code(
            self._program(self._entry(adjoint), config)[0], arch
        )
        return made

    @property
    def filename(self) -> str:
        return self.program.filename

    @cached_property
    def _set_by_host_code(self) -> set[str]:
        macros = "".join(f"#define {name} {value}\n" for name, value in self.program.defines)
        headers = users_headers(self.program.headers.files).values()
        return set_by_host_code([macros, *headers, self.program.source])

    def _awaits_host(self, variable: str) -> bool:
        name = "::" + variable.partition("@")[0]
        return any(name.endswith(f"::{each}") for each in self._set_by_host_code)

    @property
    def source_key(self) -> Hashable:
        return self.program.source, self.program.filename, self.program.headers.files

    def code_key(self, config: Config) -> Hashable:
        return tuple(self._program(n, config)[0] for n in (self.name, self.adjoint) if n)

    def _entry(self, adjoint: bool) -> str:
        if adjoint and self.adjoint is None:
            raise ArgumentValueError(
                f"Kernel '{self.name}' has no backward kernel. "
                "Name one with wb.kernel(..., adjoint='name')."
            )
        return self.adjoint if adjoint and self.adjoint else self.name

    def build(self, device: Device, config: Config, adjoint: bool, code: Code = None) -> Build:
        # An override's file is read every time, since it may have been edited.
        if config.ir_override is not None:
            return self._new_build(device, config, adjoint, code)
        key = (device.name, config.replace(pre_hook=None) if config.pre_hook else config, adjoint)
        return self.builds.get(key, lambda: self._new_build(device, config, adjoint, code))

    def _new_build(self, device: Device, config: Config, adjoint: bool, code: Code) -> Build:
        entry = self._entry(adjoint)
        program, consumed, ignored = self._program(entry, config)
        load = partial(self._load, device, program, code[entry] if code else None)
        function = self.builds.get((device.name, program), load)
        signature = mark_bounds(entry, function.signature)
        if adjoint:
            forward = self.build(device, config.replace(ir_override=None), False, code)
            signature = mark_adjoint(entry, forward.signature, signature)
        elif self.known_signature is None:
            self.known_signature = signature
        ignored |= function.ignored
        uses = self.variable_set.uses(entry, function, self._awaits_host)
        return Build(function, signature, frozenset(consumed - set(ignored)), ignored, uses=uses)

    def _program(
        self, entry: str, config: Config
    ) -> tuple[CudaCppProgram, set[str], dict[str, str]]:
        settings = config.settings()
        macros = dict(self.program.defines)
        consumed, ignored = settings.keys() & {"maxnreg", "ir_override"}, {}

        # A template argument must not also be a macro, or `template <int N>` would not parse.
        in_names = identifiers(
            " ".join(n.partition("<")[2] for n in (self.name, self.adjoint or ""))
        )
        for name, value in config.kwargs.items():
            if name in in_names or self.may_use(name):
                macros[name] = macro_text(name, value)
                consumed.add(name)
        if "NUM_STAGES" in self.mentioned | in_names:
            own = "NUM_STAGES" in macros or re.search(
                r"#\s*define\s+NUM_STAGES\b", self.device_code
            )
            if "num_stages" in settings or not own:
                macros["NUM_STAGES"] = str(config.num_stages)
                consumed.add("num_stages")
        arguments = {name: macros.pop(name) for name in in_names & macros.keys()}
        head, bracket, tail = entry.partition("<")
        tail = re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), tail)

        override = None
        if config.ir_override is not None:
            path = Path(config.ir_override).expanduser()
            if path.suffix.lower() in (".ptx", ".cubin"):
                override = Override(config.ir_override, read_file(path, "ir_override"))
            else:
                ignored["ir_override"] = f"CUDA C++ takes a .ptx or .cubin file, not '{path.name}'"
        program = replace(
            self.program,
            entry=head + bracket + tail,
            defines=tuple(sorted(macros.items())),
            predefined=self.program.predefined.difference(config.kwargs),
            max_registers=config.maxnreg,
            override=override,
        )
        return program, consumed, ignored

    def _load(self, device: Device, program: Program, code: Code) -> Function:
        try:
            code = code or device.compiler.compile(program)
        except SourceError as error:
            name, declared = error.undefined or "", self.config_macros
            if name.isupper() if declared is None else name in declared:
                error.args = (
                    f"{error}\n\nIf {name} is a macro, set it with "
                    f"config=wb.Config({{'{name}': ...}}) or wb.kernel's defines.",
                )
            raise
        load = partial(device.executor.load, program, code)
        function = self.variable_set.load(device, replace(program, entry=None), load)
        if function.signature.size > device.limits.max_packet_size:
            raise CompileError(
                f"The parameters of '{program.entry}' take {function.signature.size:,} bytes, but "
                f"the limit is {device.limits.max_packet_size:,}. Pass large data by pointer."
            )
        return function


def _nvrtc() -> ModuleType:
    try:
        from workbench.devices.cuda.compiling import nvrtc
    except ImportError:
        raise DeviceError(
            "PTX, SASS and register counts need NVRTC, which works without a GPU. "
            f"Run: {packages.parts_command(packages.COMPILER)}"
        ) from None
    return nvrtc
