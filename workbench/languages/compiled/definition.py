"""A kernel whose code is fixed: a cubin, or a function that another library has loaded."""

from __future__ import annotations

import base64
import ctypes
import hashlib
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NoReturn

from workbench.devices.arrays import describe
from workbench.devices.compiling.program import Assembly, MachineCode
from workbench.devices.interfaces.compiler import Code
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Binary, Function
from workbench.errors import ArgumentValueError, CompileError, DeviceError
from workbench.languages.build import Build
from workbench.languages.definition import Definition
from workbench.model.launch.bounds import Bounds, Dim3, axes, dim3
from workbench.model.launch.config import Config, Meta
from workbench.model.launch.types import CType, Pointer
from workbench.support.json_fields import Record, field, optional
from workbench.support.text import extents

FILE_TAG = "cubin"
ALIGNMENT = 16
_MOST_REGISTERS = 255
_FOR_THE_COMPILER = "maxnreg", "num_stages", "ir_override"
_FIXED = "the code is compiled already"


@dataclass(eq=False, repr=False, kw_only=True)
class CompiledDefinition(Definition):
    """`source` is only to be read, and is empty for most. A graph's node has a `borrowed` function.

    The code may rely on the addresses and integers in `multiples`, by label, being multiples of 16.
    It is `self_contained` once it has run in a process that had only its arguments' memory.
    `fixed_block` and `fixed_grid` are sizes that the code, or an argument, was made for.
    """

    language = "cubin"
    lexer = "python"

    full_name: str
    arch: str
    registers: int | None
    static_shared_mem: int
    binary: Binary | None = None
    borrowed: Function | None = None
    multiples: frozenset[str] = frozenset()
    self_contained: bool = False
    fixed_block: Dim3 | None = None
    fixed_grid: Dim3 | None = None

    @property
    def runs_on(self) -> str:
        return self.arch

    @property
    def declaration(self) -> str:
        return self.full_name

    @property
    def is_borrowed(self) -> bool:
        return self.binary is None

    def _refuse_borrowed(self, kind: type[Exception] = ArgumentValueError) -> NoReturn:
        raise kind(
            f"The code of '{self.name}' belongs to the library that launched it. "
            f"wb.lift(graph, '{self.name}') gives a launch that has its own."
        )

    # Code.

    def build(self, device: Device, config: Config, adjoint: bool, code: Code = None) -> Build:
        if adjoint:
            raise ArgumentValueError(f"Kernel '{self.name}' has no backward kernel.")
        function = self.builds.get(device.name, lambda: self._load(device))
        ignored = {name: _FIXED for name in config.settings() if name in _FOR_THE_COMPILER}
        return self.completed(Build(function, self.signature, ignored=ignored))

    def completed(self, build: Build) -> Build:
        if self.binary and max(map(sum, self.binary.slots), default=0) > build.signature.size:
            raise ValueError(f"the parameters of '{self.name}' are not those of its cubin")
        names = frozenset(label.partition(".")[0].partition("[")[0] for label in self.multiples)
        build.function.registers = self.registers
        return replace(build, specialized=names)

    def _load(self, device: Device) -> Function:
        if self.borrowed:
            return replace(self.borrowed, signature=self.signature)
        assert self.binary
        limit = f"Kernel '{self.name}' is machine code for {self.arch} GPUs, and"
        if device.emulated:
            raise DeviceError(f"{limit} the CPU device cannot run that. It can only be inspected.")
        try:
            return device.executor.load_binary(self.binary, self.signature)
        except CompileError:
            if device.arch == self.arch:
                raise
            raise DeviceError(f"{limit} {device.name} is {device.arch}. Lift it there.") from None

    def assembly(self, device: Device, arch: str, config: Config, adjoint: bool) -> Assembly:
        return self.cross_compile(arch, config, adjoint)

    def cross_compile(self, arch: str, config: Config, adjoint: bool) -> Assembly:
        if arch != self.arch:
            raise DeviceError(f"The code is for {self.arch}, and cannot be compiled for {arch}.")
        return Assembly(arch, None, self.registers, None, self.static_shared_mem)

    def machine_code(self, arch: str, config: Config, adjoint: bool) -> MachineCode:
        if self.binary is None:
            self._refuse_borrowed(DeviceError)
        return MachineCode(self.binary.image, self.binary.symbol, self.source)

    def code_key(self, config: Config) -> Hashable:
        return None

    def fingerprint(self) -> str:
        image = self.binary.image if self.binary else b""
        return hashlib.sha256(self.full_name.encode() + image).hexdigest()

    def portable(self) -> Definition:
        if self.binary is None:
            self._refuse_borrowed()
        return super().portable()

    # Arguments.

    def variant(self, values: Meta) -> Definition:
        for label, value in labelled(values):
            array = describe(value, f"Argument '{label}'") if label in self.multiples else None
            number = array.address if array else value if isinstance(value, Integral) else 0
            if label in self.multiples and int(number) % ALIGNMENT:
                what = "an array whose address is" if array else "an integer that is"
                raise ArgumentValueError(
                    f"Kernel '{self.name}': argument '{label}' needs {what} a multiple of "
                    f"{ALIGNMENT}, as it was when this code was compiled or chosen for it."
                )
        return self

    def to_bindable(self, what: str, ctype: CType, value: Any, adjoint: bool) -> Any:
        """A pointer into the middle of an array is shown as its address, so it is taken as one."""
        return (
            ctypes.c_void_p(value) if isinstance(ctype, Pointer) and type(value) is int else value
        )

    def why_not(self, bounds: Bounds) -> str:
        if self.fixed_block and bounds.block != self.fixed_block:
            return f"its code is compiled for a block of {extents(self.fixed_block)} threads."
        if self.fixed_grid and (bounds.knows_work or bounds.grid != self.fixed_grid):
            return (
                f"its arguments were made for a grid of {extents(self.fixed_grid)}, so it "
                "takes no other grid, and no dim."
            )
        return ""

    def may_make_pointers(self) -> bool:
        return not self.self_contained

    # Files.

    def to_record(self) -> Record:
        if self.binary is None:
            self._refuse_borrowed()
        return self.common_record(FILE_TAG) | {
            "full_name": self.full_name,
            "arch": self.arch,
            "registers": self.registers,
            "static_shared_mem": self.static_shared_mem,
            "symbol": self.binary.symbol,
            "slots": self.binary.slots,
            "cooperative": self.binary.cooperative,
            "multiples": sorted(self.multiples),
            "self_contained": self.self_contained,
            "fixed_block": self.fixed_block,
            "fixed_grid": self.fixed_grid,
            "cubin": base64.b64encode(self.binary.image).decode(),
        }

    @classmethod
    def from_record(cls, record: Record) -> CompiledDefinition:
        from workbench.devices.cuda.compiling.cubin import require_kernel

        image = base64.b64decode(field(record, "cubin", str), validate=True)
        slots = tuple((int(offset), int(size)) for offset, size in field(record, "slots", list))
        symbol, cooperative = field(record, "symbol", str), field(record, "cooperative", bool)
        registers = optional(record, "registers", int)
        block, grid = (optional(record, name, list) for name in ("fixed_block", "fixed_grid"))
        require_kernel(image, symbol)
        if not 0 <= (registers or 0) <= _MOST_REGISTERS:
            raise ValueError(f"a thread cannot have {registers:,} registers")
        return cls.of_record(
            record,
            full_name=field(record, "full_name", str),
            arch=field(record, "arch", str),
            registers=registers,
            static_shared_mem=field(record, "static_shared_mem", int),
            binary=Binary(image, symbol, slots, None, cooperative),
            multiples=frozenset(map(str, field(record, "multiples", list))),
            self_contained=field(record, "self_contained", bool),
            fixed_block=dim3(axes("fixed_block", block)) if block else None,
            fixed_grid=dim3(axes("fixed_grid", grid)) if grid else None,
        )


def labelled(value: Any, label: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each argument, member and item that has no parts, with its label."""
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from labelled(member, f"{label}.{name}" if label else name)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from labelled(item, f"{label}[{index}]")
    else:
        yield label, value
