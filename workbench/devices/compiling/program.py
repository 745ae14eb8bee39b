"""CUDA C++ source with everything that decides what it compiles to."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.headers import Headers, standard_headers_digest, yielding_to
from workbench.devices.host_code.device_code import DeviceCode, code_for_configs, device_code
from workbench.devices.host_code.grid_axes import grid_axes
from workbench.devices.host_code.hints import about_headers, about_host_code, about_missing_header
from workbench.devices.host_code.macros import DEVICE_WORDS
from workbench.devices.host_code.missing import UNSET
from workbench.devices.host_code.survey import Survey, survey
from workbench.errors import CompileError

ENTRY_FILE = "<kernel name>"
LONGEST_REPORT = 4000

# nvcc gets `uint` from the host's headers, and much published code leans on that.
_PROLOGUE = 'typedef unsigned int uint;\n#line 1 "<macros>"\n'
_READS_A_FILE = re.compile(r"include|-optf\b|-options-file|-use-pch")
_NO_HEADERS = Headers.of("")
_UNDEFINED = re.compile(
    r"""identifier "(\w+)" is undefined|(?:undeclared identifier|unknown type name) '(\w+)'"""
)


@dataclass(frozen=True)
class Override:
    """The contents of an `ir_override` file."""

    path: str
    image: bytes


@dataclass(frozen=True)
class Program:
    """One compilation. `entry` is a C++ expression for the kernel, such as `sum<float, 4>`.

    `device_code` is the source and its headers without their host code. It is made at once, since
    the machine that compiles may keep our headers elsewhere.
    """

    source: str
    filename: str
    entry: str | None = None
    defines: tuple[tuple[str, str], ...] = ()
    headers: Headers = _NO_HEADERS
    options: tuple[str, ...] = ()
    max_registers: int | None = None
    override: Override | None = None
    device_code: DeviceCode = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "device_code", self._without_host_code())

    @property
    def _all_device_code(self) -> bool:
        return any(re.fullmatch(r"-default-device|--device-as-default.*", o) for o in self.options)

    def _survey(self) -> Survey:
        spaces = (name for name, value in self.defines if any(w in value for w in DEVICE_WORDS))
        return survey(self.source, self.filename, self.headers, frozenset(spaces))

    def _without_host_code(self) -> DeviceCode:
        if self._all_device_code:
            return DeviceCode(self.source)
        outside = " ".join([self.entry or "", *(value for _, value in self.defines)])
        wanted = set(re.findall(r"\w+", outside))
        return device_code(self._survey(), wanted)

    def configurable(self) -> tuple[str, dict[Path, str]]:
        """Return the source and the headers, with only the code that a config may change."""
        if self._all_device_code:
            return self.source, dict(self.headers.files)
        return code_for_configs(self._survey(), self.headers)

    def grid_axes(self, kernel: str, flat_headers: Path) -> set[str]:
        """Return those of "x", "y" and "z" along which a kernel may tell its blocks apart."""
        start = " ".join([kernel, *(value for _, value in self.defines)])
        return grid_axes(self._survey(), start, flat_headers)

    @property
    def unset(self) -> list[str]:
        """The macros that the options say are not defined."""
        return re.findall(r"(?:^| )(?:-U ?|--undefine-macro[= ])(\w+)", " ".join(self.options))

    @property
    def text(self) -> str:
        """What the compiler reads. Its line numbers are the user's own."""
        macros = "".join(f"#define {name} {value}\n" for name, value in self.defines)
        macros += "".join(f"#define {UNSET}{name}\n" for name in self.unset)
        source = yielding_to(dict(self.defines), self.device_code.source)
        return (
            f'{self.device_code.prologue}{_PROLOGUE}{macros}#line 1 "{self.filename}"\n{source}\n'
        )

    def include_options(self) -> AbstractContextManager[list[str]]:
        return self.headers.include_options(dict(self.defines), self.device_code.headers)

    @cached_property
    def digest(self) -> str | None:
        """A hash of every input, or None if one cannot be known."""
        if not self.headers.complete or any(map(_READS_A_FILE.search, self.options)):
            return None
        headers = (*self.headers.files, *self.device_code.headers)
        search = self.headers.search_order, standard_headers_digest()
        inputs = (self.text, self.entry, self.options, self.max_registers, headers, search)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()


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


class SourceError(CompileError):
    """A compiler's complaint, with what its first error is about."""

    undefined: str | None = None
    about_entry = False
    from_directive = False


def shortened(log: str) -> str:
    """Return as much of a compiler's log as belongs in an error."""
    report = log.strip()
    if len(report) > LONGEST_REPORT:
        return report[:LONGEST_REPORT] + "\n(The rest of the compiler's report is cut.)"
    return report


def source_error(
    program: Program, log: str, hint: str = "", *, library: Sequence[Path]
) -> SourceError:
    """Turn either compiler's log into an error that quotes the user's first bad line.

    `library` has the folders of the compiler's own headers.
    """
    first = next((line for line in log.splitlines() if re.search(r"\berror\b", line)), "")
    given = [*dict(program.defines), *program.unset]
    if missing_header := about_missing_header(program.device_code, first, given):
        return SourceError(missing_header)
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
    host = about_host_code(program.device_code, first)
    headers, lacks_own = about_headers(program.device_code, first, library)
    hint = host or f"{headers}\n\n{hint}".strip()
    error = SourceError(f"{heading}\n\n{shortened(log)}\n\n{hint}".strip())
    # Such a name is no macro that a config has yet to give.
    if (missing := _UNDEFINED.search(first)) and not (host or lacks_own):
        error.undefined = missing[1] or missing[2]
    error.about_entry = first.startswith((ENTRY_FILE, "__nv_name_map"))
    error.from_directive = bool(re.search(r"#\s*error", heading))
    return error
