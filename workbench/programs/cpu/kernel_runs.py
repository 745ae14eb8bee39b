"""Runs one of a program's launches on its memory, records it, and explains its fault."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.debug.checking import check
from workbench.devices.cpu import abi
from workbench.devices.cpu.emulator import distinct_arrays
from workbench.devices.interfaces.function import Call
from workbench.errors import KernelFaultError, WorkbenchError
from workbench.model.launch.buffer import Buffer, Reference
from workbench.model.launch.texture import ImageArray
from workbench.model.launch.types import CType, Pointer, Scalar, pointer_depth
from workbench.model.results.findings import Finding
from workbench.programs.cpu.errors import Code
from workbench.programs.cpu.kernels import Loaded, ProgramKernel
from workbench.programs.cpu.memory import ARENA_BYTES, Allocation, Bytes
from workbench.programs.cpu.progress import launch_progress
from workbench.programs.cpu.session import Session
from workbench.programs.recording import STORED_POINTERS, PointerArgument, ProgramLaunch
from workbench.runtime.arguments.binder import pointers_in
from workbench.runtime.launch.geometry import SizeRequest
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.specialization import Specialization
from workbench.support.numbers import round_up
from workbench.support.printed_text import PrintedText

_STDOUT, _STDERR = 1, 2
_MAX_PRINTED = 2 << 20
_HOST_ADDRESSES, _FURTHEST_INDEX = range(1 << 36, 1 << 47), 1 << 35
_CODES = {
    "out_of_bounds": Code.IllegalAddress,
    "host_pointer": Code.IllegalAddress,
    "use_after_free": Code.IllegalAddress,
    "misaligned": Code.MisalignedAddress,
    "assertion": Code.Assert,
}
_NULL_ADVICE = (
    "Check that cudaMalloc succeeded, and that it set this very pointer, and not a function's copy."
)
# A kernel with these may share memory with the host on purpose.
_WORKS_WITH_HOST = re.compile(r"_system\b|\bcuda::(?:std::)?atomic")


class Image(NamedTuple):
    """A texture or surface object, whose array starts at `address`."""

    value: ImageArray
    address: int


class StrayPointer(NamedTuple):
    """An argument that is in no live device memory. It is a mistake only if it is followed."""

    label: str
    address: int
    freed: Allocation | None


class KernelRun:
    """A launch, which a graph may run many times. Raises `InvalidLaunchError` for its sizes."""

    def __init__(
        self,
        session: Session,
        kernel: ProgramKernel,
        loaded: Loaded,
        request: SizeRequest,
        packet: bytes,
    ) -> None:
        self._session, self._memory, self._device = session, session.memory, session.kernels.device
        self._kernel, self._loaded, self._backtrace = kernel, loaded, session.here
        self._launch = ProgramLaunch(Specialization(*loaded[:2]), request, packet, ())
        self._bind()

    # Arguments.

    def _bind(self) -> None:
        """Find the allocation behind each pointer."""
        found: list[PointerArgument] = []
        self._strays: list[StrayPointer] = []
        # Host pointers that were taken to be made from registered memory, since they are near it.
        self._guessed: list[StrayPointer] = []
        self._arrays: dict[int, Allocation] = {}
        self._integers: list[int] = []
        for parameter in self._loaded.build.signature:
            name, ctype, offset = parameter.name, parameter.type, parameter.offset
            if isinstance(ctype, Scalar) and ctype.size == 8 and ctype.kind != "float":
                self._integers.append(self._word(offset))
                image = self._session.find(self._word(offset))
                if isinstance(image, Image) and "Object_t" in ctype.name:
                    found += self._pointer(name, offset, None, image.address, image.value)
            for label, pointer, place, _ in pointers_in(name, ctype, offset, True):
                found += self._pointer(label, place, pointer, self._word(place))
        self._launch = self._launch._replace(pointers=found)
        buffers = {address: self._buffer(each) for address, each in self._arrays.items()}
        call = self._launch.state_on(self._device, buffers).call
        self._call = call._replace(function=self._loaded.function)

    def _word(self, offset: int) -> int:
        return int.from_bytes(self._launch.packet[offset : offset + 8], "little")

    def _pointer(
        self,
        label: str,
        offset: int,
        ctype: Pointer | None,
        address: int,
        image: ImageArray | None = None,
    ) -> list[PointerArgument]:
        if mirror := self._session.mirror_near(address):
            if not 0 <= address - mirror.mirror <= mirror.size:
                self._guessed.append(StrayPointer(label, address, None))
            address += mirror.address - mirror.mirror
        allocation = self._memory.find_near(address)
        if allocation is None or allocation.freed:
            if address:
                self._strays.append(StrayPointer(label, address, allocation))
            return []
        self._arrays[allocation.address] = allocation
        start = address - allocation.address
        return [PointerArgument(label, offset, ctype, allocation.address, start, image)]

    def _buffer(self, allocation: Allocation) -> Buffer:
        data = self._memory.bytes_of(allocation)
        return Buffer.of_bytes(data, self._device.name, allocation.address, allocation.size)

    def _variables(self) -> dict[str, Allocation]:
        """Return those that the kernel uses."""
        declared, every = self._loaded.function.declarations, self._session.kernels.variables
        return {n: every[self._kernel.file, n] for n, d in declared.items() if d.read or d.written}

    # Pointers that are stored in memory.

    def _holders(self, variables: dict[str, Allocation]) -> list[Allocation]:
        """Return the memory whose type lets it hold pointers."""
        declared = self._loaded.function.declarations
        found = [each for name, each in variables.items() if pointer_depth(declared[name].type)]
        for each in self._launch.pointers:
            if each.type and (pointer_depth(each.type) > 1 or type(each.type.target) is CType):
                found.append(self._arrays[each.allocation])
        return found

    def _reached(self, holders: list[Allocation]) -> list[Allocation]:
        """Follow the pointers in memory, and those that are passed as integers."""
        found: dict[Allocation, None] = {}
        pending = [self._integers, *map(self._addresses_in, holders)]
        while pending:
            for allocation in filter(None, map(self._memory.find_near, pending.pop())):
                if not allocation.freed and allocation not in found:
                    found[allocation] = None
                    pending.append(self._addresses_in(allocation))
        return list(found)

    def _words(self, allocation: Allocation) -> np.ndarray:
        return self._memory.bytes_at(allocation.address, allocation.size // 8 * 8).view(np.uint64)

    def _addresses_in(self, allocation: Allocation) -> list[int]:
        words = self._words(allocation)
        inside = words[words - np.uint64(self._memory.base) < ARENA_BYTES]
        found: list[int] = np.unique(inside).tolist()
        return found

    def _with_arrays(self, reached: list[Allocation]) -> Call:
        """Add these to the launch's arrays, since a stored pointer can lead only into those."""
        extra = [each for each in reached if each.address not in self._arrays]
        if len(extra) + len(self._arrays) >= abi.PAGE_SIZE:
            # There are too many to tell apart, so each kind of memory becomes one array.
            kinds = ([e for e in extra if e.is_on_host == kind] for kind in (False, True))
            spans = [(min(e.address for e in k), max(e.end for e in k)) for k in kinds if k]
            extra = [Allocation("device", start, end - start, ()) for start, end in spans]
        packet, references = self._call.packet, list(self._call.references)
        for each in extra:
            label = f"memory at {each.address:#x}"
            references.append(Reference(label, len(packet), each.address, self._buffer(each), True))
            packet += bytes(8)
        return self._call._replace(packet=packet, references=tuple(references))

    def _restore_addresses(self, call: Call, holders: Iterable[Allocation]) -> None:
        """A pointer that the kernel stored names a slot of this launch, and must outlast that."""
        arrays = [each.buffer for each in distinct_arrays(call) if each.buffer]
        first = abi.origin(abi.PageEntry.ARGUMENTS, 0)
        for words in map(self._words, holders):
            candidates = np.flatnonzero(
                (words >> np.uint64(48)) - np.uint64(first >> 48) < len(arrays)
            )
            slots = (words[candidates] >> np.uint64(48)) - np.uint64(first >> 48)
            for slot in np.unique(slots).tolist():
                array, places = arrays[slot], candidates[slots == slot]
                origin = abi.origin(abi.PageEntry.ARGUMENTS, slot) + array.address % 256
                first_allocation = self._memory.find(array.address)
                margin = first_allocation.margin if first_allocation else 0
                offsets = words[places] - np.uint64(origin - margin)
                near = offsets <= array.nbytes + 2 * margin
                words[places[near]] = offsets[near] + np.uint64(array.address - margin)

    # Running.

    def run(self) -> None:
        session, self._is_explained = self._session, False
        if any(each.freed for each in self._arrays.values()):
            self._bind()
        variables = self._variables()
        used = [*self._arrays.values(), *variables.values()]
        mirrored = [each for each in dict.fromkeys(used) if each.mirror]
        for each in mirrored:
            session.host.copy(each.address, each.mirror, each.size)
        reached = self._reached(holders := self._holders(variables))
        call = self._with_arrays(reached)
        with session.as_overhead():
            position = self._record(variables, bool(reached))
            before = self._shared_with_host(reached)
        self._execute(call, position)
        self._restore_addresses(call, dict.fromkeys([*holders, *reached]))
        read_only = {each.allocation for each in self._launch.pointers}
        read_only -= {each.allocation for each in self._launch.pointers if each.is_written}
        for each in (m for m in mirrored if m.kind == "variable" or m.address not in read_only):
            session.host.copy(each.mirror, each.address, each.size)
        for allocation, data in before.items():
            self._hold_changes(allocation, data)
        for pointer in self._launch.pointers:
            if pointer.type and isinstance(pointer.type.target, Scalar):
                self._arrays[pointer.allocation].element_size = pointer.type.target.size

    def _record(self, variables: dict[str, Allocation], follows_pointers: bool) -> int | None:
        """Log the launch, check it if that is wanted, and return its position in the log."""
        recorder = self._session.recorder
        if follows_pointers:
            unchecked = " So it was not checked." if recorder.checks else ""
            recorder.leave_out(self._kernel.name, STORED_POINTERS + unchecked)
            return None
        memory = {address: self._memory.bytes_of(each) for address, each in self._arrays.items()}
        values = {name: self._memory.bytes_of(each) for name, each in variables.items()}
        size = sum(map(len, [*memory.values(), *values.values()]))
        is_kept = recorder.admits(self._loaded.definition, size)
        position = len(recorder.log) if is_kept else None
        if is_kept or recorder.checks:
            copy = (recorder.add if is_kept else recorder.copy)(self._launch, memory, values)
            if recorder.checks:
                self._check(copy, position)
        return position

    def _check(self, copy: Launch, position: int | None) -> None:
        mistakes, name = self._session.mistakes, self._kernel.name
        try:
            with PrintedText(0).collecting(from_c=False):
                report = check(copy)
        except WorkbenchError as error:
            mistakes.note(f"'{name}' was not checked. {error}")
            return
        for finding in report.findings:
            mistakes.add_finding(self._explained(finding), self._backtrace, position)
        for warning in report.warnings:
            mistakes.note(f"In the check of '{name}': {warning}")
        self._is_explained = bool(report.findings)

    def _execute(self, call: Call, position: int | None) -> None:
        session, printed, fault = self._session, PrintedText(_MAX_PRINTED), None
        # As on a GPU, a launch prints what earlier ones have left.
        session.print_kernels_output()
        try:
            # The bar takes standard output before that is redirected, or it would be the kernel's.
            with (
                launch_progress(self._kernel.name, session.host.process),
                printed.collecting(from_c=False),
            ):
                self._device.executor.bind(call, None)(call.packet)
        except KernelFaultError as error:
            fault = error
        if printed.text:
            session.unprinted.append((_STDOUT, printed.text, self._backtrace))
        if fault is None:
            return
        unknown = Finding("fault", str(fault), "", ())
        finding = self._explained(getattr(fault.args[0], "finding", unknown))
        session.fault = _CODES.get(finding.kind, Code.LaunchFailure)
        if finding.kind == "assertion":
            session.unprinted.append((_STDERR, f"{fault}\n", self._backtrace))
        # A check has counted it already.
        finding = replace(finding, count=0) if self._is_explained else finding
        session.mistakes.add_finding(finding, self._backtrace, position)

    def _explained(self, finding: Finding) -> Finding:
        """Blame the launch, and not the kernel, for a pointer to host memory or to freed memory."""
        mistakes, name = self._session.mistakes, self._kernel.name
        line = mistakes.line(self._backtrace)
        message = finding.message.replace("with shared_mem=", "as the third value in <<<>>>")
        plain = replace(finding, message=f"In '{name}', launched at {line}: {message}")
        if "through a null pointer" in message and not finding.advice:
            return replace(plain, advice=_NULL_ADVICE)
        stray = next((each for each in self._guessed if each.label == finding.name), None)
        if stray and finding.kind == "out_of_bounds":
            address = stray.address
        elif not finding.name and (wild := re.search(r"\b0x[0-9a-f]+", finding.message)):
            address = int(wild[0], 16)
            near = [each for each in self._strays if abs(each.address - address) < _FURTHEST_INDEX]
            stray = min(near, key=lambda each: abs(each.address - address), default=None)
        else:
            return plain
        allocation = stray.freed if stray else self._memory.find_near(address)
        if allocation and allocation.freed:
            kind, what = "use_after_free", mistakes.describe_freed(allocation)
            advice = "Free memory after its last use."
        elif stray and (symbol := self._session.kernels.symbol_at(stray.address)):
            kind, what = "host_pointer", f"the address that '{symbol.name}' has in host code"
            advice = "Name the variable in the kernel, or pass what cudaGetSymbolAddress gives."
        elif stray or (address in _HOST_ADDRESSES and not self._memory.holds(address)):
            kind, what = "host_pointer", "a pointer that is not to device memory"
            advice = "A kernel cannot use host memory. Get its arrays from cudaMalloc."
        else:
            return plain
        given = f"as '{stray.label}'" if stray else "through memory"
        used = "".join(f" The kernel uses it at line {each}." for each in finding.lines[:1])
        message = f"At {line}, '{name}' was given, {given}, {what}.{used}"
        label = stray.label if stray else None
        return replace(finding, kind=kind, message=message, advice=advice, name=label)

    # Reading results without waiting for them.

    def _shared_with_host(self, reached: list[Allocation]) -> dict[Allocation, Bytes]:
        """Return copies of the managed and pinned memory that the kernel may write."""
        written = (self._arrays[e.allocation] for e in self._launch.pointers if e.is_written)
        shared = [each for each in (*written, *reached[:64]) if each.is_on_host]
        if not shared or _WORKS_WITH_HOST.search(self._loaded.definition.source):
            return {}
        return {each: self._memory.bytes_of(each).copy() for each in shared}

    def _hold_changes(self, allocation: Allocation, before: Bytes) -> None:
        differs = self._memory.bytes_of(allocation) != before
        if differs.any():
            first, end = int(differs.argmax()), allocation.size - int(differs[::-1].argmax())
            # A store of a small number changes only some bytes of its word.
            first, end = first - first % 4, min(round_up(end, 4), allocation.size)
            # It may have stored the same values again at either end. A longer part is the host's.
            margin = min(max(allocation.size // 32, 16), end - first)
            first = 0 if first <= margin else first
            end = allocation.size if allocation.size - end <= margin else end
            written = range(allocation.address + first, allocation.address + end)
            self._session.hold(written, f"'{self._kernel.name}'", self._backtrace)
