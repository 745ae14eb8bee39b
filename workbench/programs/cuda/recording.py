"""Answers wrappers.c: copies each launch of a program on a GPU into this process."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.symbols import variable_names
from workbench.devices.interfaces.device import Device
from workbench.errors import CompileError, WorkbenchError
from workbench.model.launch.config import Config
from workbench.model.launch.types import pointer_depth
from workbench.programs.connection import Connection, Request
from workbench.programs.cuda.regions import regions_of
from workbench.programs.kernel_definitions import define, kernel_name
from workbench.programs.recording import (
    STORED_POINTERS,
    Bytes,
    LaunchRecorder,
    PointerArgument,
    ProgramLaunch,
    read_packet,
    size_request,
)
from workbench.programs.sources import Sources
from workbench.runtime.arguments.binder import pointers_in
from workbench.runtime.launch.specialization import Specialization

_IN_GRAPHS = "On a GPU, the kernels that graphs run are not in the log."


class _LeftOutError(Exception):
    """A launch cannot be recorded, for this reason."""


class GpuRecorder:
    """The program leaves the bytes that it is asked for in the file `copies`."""

    host: Connection

    def __init__(self, sources: Sources, device: Device, recorder: LaunchRecorder) -> None:
        self._sources, self._device, self._recorder = sources, device, recorder
        self.copies = os.memfd_create("workbench-copies")
        self.warnings: set[str] = set()
        # By stub, each kernel's module and symbol, and its code or why it has none.
        self._kernels: dict[int, tuple[int, str]] = {}
        self._code: dict[int, Specialization | str] = {}
        # By module and name, each variable's address in host code and its size.
        self._variables: dict[tuple[int, str], tuple[int, int]] = {}

    def close(self) -> None:
        os.close(self.copies)

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(kernel_name(symbol) for _, symbol in self._kernels.values())

    def answer(self, request: Request) -> int:
        handlers: dict[str, Callable[..., Any]] = {
            "start": self._start,
            "kernel": self._add_kernel,
            "variable": self._add_variable,
            "launch": self._launch,
            "launch with attributes": self._launch_with_attributes,
            "graph": lambda _: self.warnings.add(_IN_GRAPHS),
        }
        handlers[request.name](*request.words)
        return 0

    def _start(self, *addresses: int) -> None:
        self._answer, self._find_allocation, self._find_variable, self._download = addresses

    def _add_kernel(self, module: int, stub: int, symbol: int, length: int) -> None:
        self._kernels[stub] = module, self.host.read(symbol, length).decode()

    def _add_variable(self, module: int, shadow: int, symbol: int, length: int, size: int) -> None:
        name = self.host.read(symbol, length).decode()
        self._variables[module, variable_names([name])[name]] = shadow, size

    def _name(self, stub: int) -> str:
        return kernel_name(self._kernels[stub][1]) if stub in self._kernels else "A kernel"

    def _launch_with_attributes(self, stub: int) -> None:
        self._recorder.leave_out(self._name(stub), "On a GPU, cudaLaunchKernelEx is not recorded.")

    def _launch(self, stub: int, *words: int) -> None:
        *words_of_launch, captures = words
        if captures:
            self.warnings.add(_IN_GRAPHS)
            return
        try:
            self._record(stub, *words_of_launch)
        except (_LeftOutError, WorkbenchError) as reason:
            self._recorder.leave_out(self._name(stub), str(reason).partition("\n")[0])

    def _compiled(self, stub: int) -> Specialization:
        if stub not in self._kernels:
            raise _LeftOutError("It is not in the program's sources.")
        if stub not in self._code:
            module, symbol = self._kernels[stub]
            in_file = [name for other, name in self._kernels.values() if other == module]
            self._code[stub] = self._compile(BuiltKernel.of(symbol, in_file))
        if isinstance(code := self._code[stub], str):
            raise _LeftOutError(code)
        return code

    def _compile(self, kernel: BuiltKernel) -> Specialization | str:
        found, reason = [], ""
        for number, file in enumerate(self._sources.files):
            try:
                if file.suffix == ".cu":
                    found.append(define(self._sources, number, kernel, self._device))
            except CompileError as error:
                reason = f"It cannot be compiled again from the program's files: {error}"
        if len(found) != 1:
            return "Several files have a kernel of that name." if found else reason
        return Specialization(found[0], found[0].build(self._device, Config(), adjoint=False))

    def _ask(self, function: int, *arguments: int) -> tuple[int, int] | None:
        """Return the address and the size that one of wrappers.c's functions finds."""
        self.host.call(function, *arguments)
        error, address, size = self.host.unpack("3Q", self._answer)
        return None if error else (address, size)

    def _allocation_at(self, address: int) -> range | None:
        found = self._ask(self._find_allocation, address)
        return range(found[0], sum(found)) if found else None

    def _bytes(self, parts: Sequence[range]) -> Bytes:
        """Return those from the first part to the last, with zeros between."""
        data = np.zeros(parts[-1].stop - parts[0].start, np.uint8)
        for each in parts:
            os.ftruncate(self.copies, len(each))
            if not self._ask(self._download, each.start, len(each)):
                raise _LeftOutError(
                    "Its memory could not be read. An earlier kernel may have faulted."
                )
            with mmap.mmap(self.copies, len(each)) as mapped:
                data[each.start - parts[0].start :][: len(each)] = np.frombuffer(mapped, np.uint8)
        return data

    def _record(
        self, stub: int, grid: int, block: int, values: int, shared: int, cooperative: int
    ) -> None:
        code, host = self._compiled(stub), self.host
        packet = read_packet(host, code.build.signature, values)
        pointers, regions = self._placed(code, packet)
        request = size_request(
            host.unpack("3I", grid), host.unpack("3I", block), shared, cooperative
        )
        launch = ProgramLaunch(code, request, packet, pointers)
        if self._recorder.admits(code.definition, sum(map(len, regions))):
            memory = {region.start: self._bytes(parts) for region, parts in regions.items()}
            self._recorder.add(launch, memory, self._variables_of(stub, code))

    def _placed(
        self, code: Specialization, packet: bytes
    ) -> tuple[list[PointerArgument], dict[range, list[range]]]:
        """Return a launch's pointers, and the regions that they lead into."""
        slots, addresses, own = {}, {}, {}
        for parameter in code.build.signature:
            if "Object_t" in parameter.type.name:
                raise _LeftOutError("On a GPU, launches with textures are not recorded.")
            for label, ctype, offset, _ in pointers_in(
                parameter.name, parameter.type, parameter.offset, True
            ):
                if not (address := ctype.decode(packet[offset : offset + 8])):
                    continue
                if pointer_depth(ctype) > 1:
                    raise _LeftOutError(STORED_POINTERS)
                if not (found := self._allocation_at(address) or self._allocation_at(address - 1)):
                    raise _LeftOutError(f"Its argument '{label}' is not inside device memory.")
                slots[label], addresses[label], own[label] = (offset, ctype), address, found
        regions = regions_of(addresses, own, self._allocation_at, code.definition.may_end_a_range)
        pointers = []
        for label, address in addresses.items():
            start = next(each.start for each in regions if own[label].start in each)
            size = len(own[label]) if address == own[label].start else None
            pointers.append(
                PointerArgument(label, *slots[label], start, address - start, size=size)
            )
        return pointers, regions

    def _variables_of(self, stub: int, code: Specialization) -> dict[str, Bytes]:
        found = {}
        for name, declared in code.build.function.declarations.items():
            if not (declared.read or declared.written):
                continue
            if pointer_depth(declared.type):
                raise _LeftOutError(STORED_POINTERS)
            shadow, size = self._variables.get((self._kernels[stub][0], name), (0, 0))
            if size != declared.type.size or not (place := self._ask(self._find_variable, shadow)):
                raise _LeftOutError(f"Its variable '{name}' could not be read.")
            found[name] = self._bytes([range(place[0], place[0] + size)])
        return found
