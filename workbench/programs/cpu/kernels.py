"""A program's kernels and variables. Each kernel is compiled when it is first used."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.symbols import variable_names
from workbench.devices.cpu.function import CpuFunction
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Function, Linking
from workbench.errors import CompileError, DeviceError
from workbench.languages.build import Build
from workbench.languages.definition import Definition
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.config import Config
from workbench.model.launch.limits import DEFAULT_SHARED_MEM
from workbench.model.launch.types import pointer_depth
from workbench.programs.cpu.errors import ApiError, Code
from workbench.programs.cpu.memory import Allocation, DeviceMemory
from workbench.programs.kernel_definitions import define, kernel_name
from workbench.programs.sources import Sources


class Loaded(NamedTuple):
    """The program's launches run `function`, which is the build's with the program's variables."""

    definition: Definition
    build: Build
    function: Function


@dataclass(eq=False)
class ProgramKernel:
    """`dynamic_shared_limit` is what cudaFuncSetAttribute has allowed, if it was called."""

    file: int
    symbol: str
    loaded: Loaded | None = None
    dynamic_shared_limit: int | None = None

    @cached_property
    def name(self) -> str:
        return kernel_name(self.symbol)

    @property
    def max_dynamic_shared(self) -> int:
        assert self.loaded
        if self.dynamic_shared_limit is not None:
            return self.dynamic_shared_limit
        return DEFAULT_SHARED_MEM - self.loaded.function.static_shared_mem


class Symbol(NamedTuple):
    file: int
    name: str
    size: int


@dataclass(eq=False)
class Kernels:
    """`by_stub` and `symbols` are by the addresses that stand for them in host code."""

    sources: Sources
    device: Device
    memory: DeviceMemory
    by_stub: dict[int, ProgramKernel] = field(default_factory=dict)
    symbols: dict[int, Symbol] = field(default_factory=dict)
    variables: dict[tuple[int, str], Allocation] = field(default_factory=dict)

    def add_symbol(self, file: int, address: int, symbol: str, size: int) -> None:
        self.symbols[address] = Symbol(file, variable_names([symbol])[symbol], size)

    def symbol_at(self, address: int) -> Symbol | None:
        """Return the variable that this address stands for in host code, or one of its elements."""
        return next((s for at, s in self.symbols.items() if 0 <= address - at < s.size), None)

    def get(self, stub: int) -> tuple[ProgramKernel, Loaded]:
        """Raises `CompileError` for a kernel that the CPU device cannot run."""
        if (kernel := self.by_stub.get(stub)) is None:
            reason = "its function is not a kernel, or is used before main() has started."
            raise ApiError(Code.InvalidResourceHandle, reason)
        kernel.loaded = kernel.loaded or self._load(kernel)
        return kernel, kernel.loaded

    def _load(self, kernel: ProgramKernel) -> Loaded:
        in_file = [each.symbol for each in self.by_stub.values() if each.file == kernel.file]
        built = BuiltKernel.of(kernel.symbol, in_file)
        definition = define(self.sources, kernel.file, built, self.device)
        build = definition.build(self.device, Config(), adjoint=False)
        function = cast(CpuFunction, build.function)
        if not function.variables:
            return Loaded(definition, build, function)
        self._require_same_addresses(kernel, function)
        homes = {}
        for name, initial in function.variables.items():
            if (kernel.file, name) not in self.variables:
                made = self._allocate(kernel.file, name, initial.nbytes)
                if function.declarations[name].initialized:
                    self.memory.bytes_of(made)[:] = self.device.memory.as_bytes(initial)
            home = self.variables[kernel.file, name]
            owner = self.memory.bytes_of(home)
            homes[name] = Buffer.of_bytes(owner, self.device.name, home.address, home.size)
        code = self.device.compiler.compile(function.program)
        linked = self.device.executor.load(function.program, code, Linking(homes, None))
        return Loaded(definition, build, linked)

    def _require_same_addresses(self, kernel: ProgramKernel, function: Function) -> None:
        """A variable that points to another holds that one's address in some kernel's code."""
        if not any(pointer_depth(each.type) for each in function.declarations.values()):
            return
        others = (k.loaded for k in self.by_stub.values() if k.loaded and k.file == kernel.file)
        theirs = {n: d for each in others for n, d in each.function.declarations.items()}
        for name, ours in function.declarations.items():
            if theirs.get(name, ours).virtual_address != ours.virtual_address:
                raise CompileError(
                    f"The CPU device cannot share '{name}' between '{kernel.name}' and other "
                    "kernels, since the file has variables that are pointers. Use an argument."
                )

    def _allocate(self, file: int, name: str, size: int) -> Allocation:
        if (made := self.memory.allocate("variable", size, ())) is None:
            raise DeviceError(f"The CPU device has no memory for the {size:,} bytes of '{name}'.")
        self.variables[file, name] = made
        return made

    def variable(self, address: int) -> Allocation:
        if (symbol := self.symbols.get(address)) is None:
            raise ApiError(
                Code.InvalidSymbol,
                "its symbol is not a __device__ or __constant__ variable. Pass the variable "
                "itself, with no & or quotes.",
            )
        key = symbol.file, symbol.name
        # Its initial value is in the kernels' code.
        for stub, kernel in self.by_stub.items():
            if kernel.file == symbol.file and key not in self.variables:
                with suppress(CompileError):
                    self.get(stub)
        return self.variables.get(key) or self._allocate(*symbol)
