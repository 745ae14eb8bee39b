"""A user's CUDA C++ file as a `Program`: with its macros and headers, and without its host code."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.devices.compiling.headers import STANDARD_HEADERS, Headers, with_found_pre_includes
from workbench.devices.compiling.program import CompilerInput, Diagnosis, Program, SourceError
from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.languages.cuda_cpp.host_code import hints
from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.device_code import (
    DeviceCode,
    code_for_configs,
    device_code,
)
from workbench.languages.cuda_cpp.host_code.grid_axes import grid_axes
from workbench.languages.cuda_cpp.host_code.macros import DEVICE_WORDS
from workbench.languages.cuda_cpp.host_code.missing import UNSET
from workbench.languages.cuda_cpp.host_code.survey import Survey, survey
from workbench.languages.cuda_cpp.source import Source
from workbench.support.text import brief

HEADERS = Path(__file__).parent / "include"
OUR_FOLDERS = tuple(Path(os.path.abspath(each)) for each in (HEADERS, STANDARD_HEADERS))


@dataclass(frozen=True)
class CudaCppProgram(Program):
    """A program whose source may have host code, which is blanked in `device_code`.

    That is made at once, since the machine that compiles may keep our headers elsewhere. With
    `only_entry`, so is the device code that the entry does not use.
    """

    only_entry: bool = False
    device_code: DeviceCode = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "device_code", self._without_host_code())

    @property
    def _all_device_code(self) -> bool:
        return any(re.fullmatch(r"-default-device|--device-as-default.*", o) for o in self.options)

    @property
    def _has_code_in_host_functions(self) -> bool:
        return bool(self.built and self.built.lambdas)

    def _survey(self) -> Survey:
        spaces = (
            f"#define {n} {v}\n" for n, v in self.defines if any(w in v for w in DEVICE_WORDS)
        )
        return survey(self.source, self.filename, self.headers, "".join(sorted(spaces)))

    def _with_macro_values(self, entry: str) -> str:
        return " ".join([entry, *(value for _, value in self.defines)])

    def _without_host_code(self) -> DeviceCode:
        if self._all_device_code:
            return DeviceCode(self.source)
        wanted = re.findall(r"\w+", self._with_macro_values(self.entry or ""))
        return device_code(self._survey(), set(wanted), self.only_entry)

    def compiles_unedited(self, error: SourceError, attempt: Callable[[Program], object]) -> bool:
        """Tell whether the `attempt` raised the error only because host code was left out."""
        awaits_macro = error.from_directive or (error.undefined or "").isupper()
        is_edited = not (self.unedited or self._all_device_code) and self._survey().whole
        if awaits_macro or not is_edited:
            return False
        try:
            attempt(replace(self, unedited=True))
        except SourceError:
            return False
        return True

    def without_unused_code(self) -> Program:
        return replace(self, only_entry=True)

    def kernel_declarations(self, name: str) -> list[Declaration]:
        """Return the kernels with this bare name, also those that an #if may leave out."""
        named = self._survey().declared.get(name, ())
        return [each for each in named if each.kind == "function" and "__global__" in each.uses]

    def configurable(self) -> tuple[str, dict[Path, str]]:
        """Return the source and the headers, with only the code that a config may change."""
        if self._all_device_code or self._has_code_in_host_functions:
            return self.source, dict(self.headers.files)
        return code_for_configs(self._survey(), self.headers)

    def grid_axes(self, kernel: str) -> set[str]:
        """Return those of "x", "y" and "z" along which a kernel may tell its blocks apart."""
        if self._has_code_in_host_functions:
            return set("xyz")
        return grid_axes(self._survey(), self._with_macro_values(kernel), HEADERS)

    @property
    def unset(self) -> list[str]:
        """The macros that the options say are not defined."""
        return re.findall(r"(?:^| )(?:-U ?|--undefine-macro[= ])(\w+)", " ".join(self.options))

    @property
    def compiler_input(self) -> CompilerInput:
        code, unset = self.device_code, "".join(f"#define {UNSET}{name}\n" for name in self.unset)
        return CompilerInput(code.source, code.prologue + unset, code.headers)

    def diagnose(self, error: str, hint: str, library: Sequence[Path]) -> Diagnosis:
        code = self.device_code
        if missing := hints.about_missing_header(code, error, [*dict(self.defines), *self.unset]):
            return Diagnosis(missing, alone=True)
        if not self._all_device_code and (host := hints.about_host_code(self._survey(), error)):
            return Diagnosis(host, explains_name=True)
        headers, lacks_own = hints.about_headers(code, error, library)
        texts = [code.prologue, self.source, *users_headers(self.headers.files).values()]
        if not lacks_own and (forgotten := hints.about_forgotten_header(error, texts)):
            return Diagnosis(forgotten, explains_name=True)
        return Diagnosis(f"{headers}\n\n{hint}".strip(), explains_name=lacks_own)


def users_headers(files: Iterable[tuple[Path, str]]) -> dict[Path, str]:
    return {path: text for path, text in files if path.parent not in OUR_FOLDERS}


def macro_text(name: str, value: Any) -> str:
    """Spell a Python value in C++."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and not math.isfinite(value):
        raise ArgumentValueError(f"Macro '{name}' must be finite, but got {value}.")
    if not isinstance(value, int | float | str):
        raise ArgumentTypeError(
            f"Macro '{name}' must be a number, a bool or C++ text, but got {brief(value)}."
        )
    if re.search(r"[\r\n\0]|\\$", str(value)):
        raise ArgumentValueError(f"Macro '{name}' must be one line of C++, but got {value!r}.")
    return str(value)


def base_program(
    source: Source, defines: Mapping[str, Any], options: Iterable[str], grid_stride: bool
) -> CudaCppProgram:
    """Sort the options into macros, include folders and the rest, which only NVRTC knows."""
    macros = {"WB_GRID_STRIDE": str(int(grid_stride))}
    folders, others = [source.folder], []
    words = iter(options)
    for option in words:
        match = re.fullmatch(r"(-[IDU]|--include-path|--(?:un)?define-macro)[= ]?(.*)", option)
        if match is None:
            others.append(option)
            continue
        value = match[2] or next(words, "")
        if match[1] in ("-I", "--include-path"):
            folders.append(Path(value).expanduser().absolute())
        elif match[1] in ("-U", "--undefine-macro"):
            macros.pop(value, None)
            others.append(f"-U{value}")
        else:
            name, equals, text = value.partition("=")
            macros[name] = macro_text(name, text) if equals else "1"
    macros |= {name: macro_text(name, value) for name, value in defines.items()}
    return CudaCppProgram(
        source.text,
        source.filename,
        defines=tuple(macros.items()),
        headers=Headers.of(source.text, (*folders, HEADERS)),
        options=with_found_pre_includes(others, folders),
    )
