"""CUDA C++ source with everything that decides what it compiles to."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.headers import Headers, standard_headers_digest, yielding_to
from workbench.devices.compiling.logs import shortened, without_library_notes
from workbench.errors import CompileError

ENTRY_FILE = "<kernel name>"

ENTRY_VARIABLE = "__wb_entry"
# The options of nvcc and NVRTC that change a kernel's arithmetic or its registers.
CODE_OPTIONS = r"--?(?:use_fast_math|(?:fmad|ftz|prec-div|prec-sqrt|maxrregcount)=\w+)"
# nvcc gets `uint` from the host's headers, and much published code relies on that.
_PROLOGUE = 'typedef unsigned int uint;\n#line 1 "<macros>"\n'
_READS_A_FILE = re.compile(r"include|-optf\b|-options-file|-use-pch")
_NO_HEADERS = Headers.of("")
_ONLY_AS_BUILT = (
    "is overloaded or takes a lambda, so it can be found only in its whole file, as the program "
    "built it. For a GPU that needs nvcc. No #if may change which lambdas the file has, whether "
    "by a config's macro or by __CUDA_ARCH__."
)
_UNDEFINED = re.compile(
    r"""identifier "(\w+)" is undefined|(?:undeclared identifier|unknown type name) '(\w+)'"""
)


@dataclass(frozen=True)
class Override:
    """The contents of an `ir_override` file."""

    path: str
    image: bytes


class CompilerInput(NamedTuple):
    """A source as the compiler gets it, with the user's line numbers.

    `prologue` goes before it. `headers` are read in place of the files at those paths.
    """

    source: str
    prologue: str = ""
    headers: tuple[tuple[Path, str], ...] = ()


class Diagnosis(NamedTuple):
    """What to tell the user about a compiler's first error, after its log or else `alone`.

    If it `explains_name`, an undefined name is not a macro that a config has yet to give.
    """

    text: str
    alone: bool = False
    explains_name: bool = False


@dataclass(frozen=True)
class Program:
    """One compilation. `entry` is a C++ expression for the kernel, such as `sum<float, 4>`.

    The source is compiled as it is. A language that edits it first overrides `compiler_input` and
    `diagnose`. If it is to be compiled `unedited`, those edits serve only where no compiler takes
    the source `as_written`. `built` is the entry as a whole program launched it.

    The `defines` override the source's own #define of a name, unless it is only `predefined`.
    """

    source: str
    filename: str
    entry: str | None = None
    defines: tuple[tuple[str, str], ...] = ()
    headers: Headers = _NO_HEADERS
    options: tuple[str, ...] = ()
    max_registers: int | None = None
    override: Override | None = None
    unedited: bool = False
    built: BuiltKernel | None = None
    predefined: frozenset[str] = frozenset()

    @property
    def compiler_input(self) -> CompilerInput:
        return CompilerInput(self.source)

    def diagnose(self, error: str, hint: str, library: Sequence[Path]) -> Diagnosis:
        """Explain the first line of an error. The other arguments are `source_error`'s."""
        return Diagnosis(hint)

    def without_unused_code(self) -> Program:
        """Return it without the functions that its entry does not use, if those are known."""
        return self

    def as_written(self, entry: str | None = None) -> Program:
        """Return the source with its host code. With no `entry`, all of its kernels share that."""
        defines = tuple(sorted(self.defines))
        plain = Program(self.source, self.filename, entry, defines, self.headers, self.options)
        return replace(plain, built=self.built if entry else None, predefined=self.predefined)

    @property
    def overriding(self) -> set[str]:
        return {name for name, _ in self.defines} - self.predefined

    @property
    def text_with_entry(self) -> str:
        """The `text`, and a variable whose value shows the entry's linker name."""
        variable = f"__device__ void* {ENTRY_VARIABLE} = (void*)&{self.entry};\n"
        return f'{self.text}#line 1 "{ENTRY_FILE}"\n{variable}' if self.entry else self.text

    @property
    def text(self) -> str:
        """What the compiler reads. Its line numbers are the user's own."""
        source, prologue, _ = self.compiler_input
        macros = "".join(f"#define {name} {value}\n" for name, value in self.defines)
        source = yielding_to(self.overriding, source)
        return f'{prologue}{_PROLOGUE}{macros}#line 1 "{self.filename}"\n{source}\n'

    def include_options(self) -> AbstractContextManager[list[str]]:
        return self.headers.include_options(self.overriding, self.compiler_input.headers)

    @cached_property
    def digest(self) -> str | None:
        """A hash of every input, or None if one cannot be known."""
        if not self.headers.complete or any(map(_READS_A_FILE.search, self.options)):
            return None
        headers = (*self.headers.files, *self.compiler_input.headers)
        search = self.headers.search_order, standard_headers_digest()
        whole = self.unedited and (self.built, self.source)
        inputs = (self.text, self.entry, self.options, self.max_registers, headers, search)
        return hashlib.sha256(repr((inputs, whole, sorted(self.predefined))).encode()).hexdigest()


class Assembly(NamedTuple):
    """What a GPU's compiler makes of a kernel. Sizes are in bytes, and None is unknown.

    `earlier` has the text of each stage before the PTX, by its files' suffix. `shared_mem` is the
    dynamic shared memory, where the compiler decides it.
    """

    arch: str
    ptx: str | None
    registers: int | None
    spills: int | None
    static_shared_mem: int
    earlier: tuple[tuple[str, str], ...] = ()
    shared_mem: int | None = None

    @property
    def stages(self) -> dict[str, str]:
        return dict(self.earlier) | ({"ptx": self.ptx} if self.ptx else {})


class MachineCode(NamedTuple):
    """A cubin with line information, which refers to `source` by its `filename`.

    With no name, that is the file in which the kernel starts. Unless it is `exact`, line
    information changed the instructions, and they are not those that a launch runs. The `ptx` is
    given where only its comments tell which line called an inlined function.
    """

    image: bytes
    symbol: str
    source: str
    filename: str = ""
    exact: bool = True
    ptx: str = ""


class SourceError(CompileError):
    """A compiler's error log, with what its first error is about."""

    undefined: str | None = None
    # Whether other errors on its line come before the one about the `undefined` name.
    after_other_errors = False
    about_entry = False
    from_directive = False


def source_error(
    program: Program, log: str, hint: str = "", *, library: Sequence[Path]
) -> SourceError:
    """Turn either compiler's log into an error that quotes the user's first bad line.

    `library` has the folders of the compiler's own headers.
    """
    first = next((line for line in log.splitlines() if re.search(r"\berror\b", line)), "")
    about_entry = first.startswith((ENTRY_FILE, "__nv_name_map"))
    if about_entry and program.built:
        return SourceError(f"'{program.entry}' {_ONLY_AS_BUILT}")
    diagnosis = program.diagnose(first, hint, library)
    if diagnosis.alone:
        return SourceError(diagnosis.text)
    place = re.match(re.escape(program.filename) + r"[(:](\d+)", first)
    # An error inside a header is followed by the line that called for it.
    place = place or re.search(
        re.escape(program.filename) + r":(\d+):\d+: note: .*(?:requested|from) here", log
    )
    lines = program.source.split("\n")
    heading = (
        f"'{program.entry}' did not compile" if program.entry else "The source did not compile"
    )
    if place and 0 < int(place[1]) <= len(lines):
        heading += f", at line {place[1]}:\n    {lines[int(place[1]) - 1].strip()[:200]}"
    else:
        heading += ":"
    report = shortened(without_library_notes(log, library))
    error = SourceError(f"{heading}\n\n{report}\n\n{diagnosis.text}".strip())
    # For an undefined type among the parameters, NVRTC first finds fault with the rest of the line.
    where = re.match(r".*?\(\d+\):", first)
    same_line = [each for each in log.splitlines() if where and each.startswith(where[0])]
    if (
        missing := _UNDEFINED.search("\n".join([first, *same_line]))
    ) and not diagnosis.explains_name:
        error.undefined = missing[1] or missing[2]
        error.after_other_errors = not _UNDEFINED.search(first)
    error.about_entry = about_entry
    error.from_directive = bool(re.search(r"#\s*error", heading))
    return error
